"""In a child process: inspection tensors, which the kernel fills itself, so that they work on a device too."""

import functools
import inspect
from collections.abc import Mapping
from typing import Any

import torch

from pypto_op.errors import UserError, suggestion
from pypto_op.files import shown
from pypto_op.records.cases import CaseRequest
from pypto_op.records.drift import Inspection
from pypto_op.spec.cases import Case
from pypto_op.spec.snapshots import BUFFER_PREFIX
from pypto_op.spec.variations import Variation
from pypto_op.worker import user_code
from pypto_op.worker.device import Device, Execution
from pypto_op.worker.drift.alignment.placement import Operands
from pypto_op.worker.drift.difference import compare_value, per_iteration
from pypto_op.worker.forkserver import announce
from pypto_op.worker.inputs.making import clone
from pypto_op.worker.loaded_operator import LoadedOperator
from pypto_op.worker.numerics.tolerance import Policy, stated_for

_CHUNK_AXIS = 2  # of the customary [batch, head, chunk, ...]


def inspect_case(device: Device, request: CaseRequest, module: int, name: str) -> Inspection | UserError:
    """A mistake in the wiring is returned, so that the caller can tell our own words from an exception's."""
    operator, target, case, variation = request.operator, request.target, request.case, request.variation
    loaded = LoadedOperator(device, operator, target)
    inputs = inputs_of(loaded, case, variation)
    offered, keyword = offered_values(loaded, module, inputs), BUFFER_PREFIX + name
    if offered is None:
        return UserError(f"--inspect needs a function module_{module}_inspect in {shown(target.golden)}")
    if (expected := find(offered, name)) is None:
        return UserError(f"module_{module}_inspect gives no {name!r}.{suggestion(name, map(str, offered))}")
    try:
        inspect.signature(loaded.wrapper).bind_partial(**{keyword: None})
    except TypeError:
        return UserError(f"--inspect needs {target.name}_wrapper to take the keyword {keyword}=None")

    def call(own: dict[str, Any]) -> Any:
        wrapper = functools.partial(loaded.wrapper, **{keyword: own[keyword]})
        return user_code.call_with(wrapper, list(inputs), {**own, **variation.partition})

    announce("kernel")
    dtype = torch.float32 if expected.dtype == torch.float64 else expected.dtype
    execution = device.call(call, {**inputs, keyword: torch.zeros(expected.shape, dtype=dtype)})
    dtypes = frozenset(value.dtype for value in inputs.values() if torch.is_tensor(value))
    policy = Policy(stated_for(operator.manifest, case, variation), dtypes, execution.multiplies_matrices)
    axis, step, order = _slicing(execution, keyword)
    sides = [torch.atleast_1d(side).split(step, axis) for side in (execution.inputs[keyword], expected)]
    per_iter = per_iteration(enumerate(compare_value(policy, Operands(*both)) for both in zip(*sides, strict=True)))
    wrong = {each.iter for each in per_iter if not each.all_close}
    return Inspection(name, per_iter, next((at for at in [*order, *sorted(wrong)] if at in wrong), None))


def inputs_of(loaded: LoadedOperator, case: Case, variation: Variation) -> dict[str, Any]:
    inputs = loaded.varied_inputs(case, variation)
    if inputs is None:
        raise UserError(f"the values of case {variation.case_id(case)} suit none of the inputs")
    return inputs


def offered_values(loaded: LoadedOperator, module: int, inputs: dict[str, Any]) -> Mapping[str, Any] | None:
    """What module_<k>_inspect returns, for each k up to `module`, from the stage's golden or else the operator's."""
    announce("golden")
    files = [user_code.load_module(path) for path in (loaded.target.golden, loaded.operator.golden)]
    offered: dict[str, Any] | None = None
    for name in (f"module_{number}_inspect" for number in range(1, module + 1)):
        if function := next((getattr(file, name) for file in files if hasattr(file, name)), None):
            with torch.no_grad():
                returned = user_code.call_with(function, list(inputs), clone(inputs))
            offered = {**(offered or {}), **(returned if isinstance(returned, Mapping) else {})}
    return offered


def find(offered: Mapping[str, Any], name: str) -> torch.Tensor | None:
    value = offered.get(name, offered.get(BUFFER_PREFIX + name))
    value = torch.stack(list(value)) if isinstance(value, list | tuple) and value else value
    return value if isinstance(value, torch.Tensor) else None


def _slicing(execution: Execution, keyword: str) -> tuple[int, int, list[int]]:
    """The axis of the iterations, the length of one on it, and in cpu mode the order in which they were written."""
    shape = list(execution.inputs[keyword].shape)
    for launch in execution.launches:
        for access in launch.accesses:
            position = access.buffer.argument
            given = None if position is None else execution.input_names.get(launch.arguments[position].address)
            if access.writes and given == keyword and len(access.block) == len(shape):
                walked = [axis for axis, size in enumerate(access.block) if size < shape[axis] or size == 1][:3]
                axis = _CHUNK_AXIS if walked == [0, 1, 2] else next(iter(walked), 0)
                writes = [event for event in launch.events if event.access.buffer is access.buffer]
                return axis, access.block[axis], [event.offsets[axis] // access.block[axis] for event in writes]
    return _CHUNK_AXIS if len(shape) > 3 else 0, 1, []
