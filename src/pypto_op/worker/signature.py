"""Running a user's golden on guessed inputs, to learn what it takes and returns."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from msgspec.structs import replace

from pypto_op.errors import UserError
from pypto_op.records.signature import GoldenBehaviour, GoldenProbe, Inputs
from pypto_op.spec.expressions import resolve_shape
from pypto_op.spec.tensors import TensorSpec
from pypto_op.worker import fake_npu, user_code
from pypto_op.worker.device import Device
from pypto_op.worker.inputs.random_values import random_tensor
from pypto_op.worker.loaded_operator import enter
from pypto_op.worker.numerics.compare import dtype_name
from pypto_op.worker.numerics.leaves import flatten, tensors

MOST_WRAPPER_CALLS = 200
Golden = Callable[..., Any]


def probe(request: GoldenProbe) -> GoldenBehaviour:
    fake_npu.intercept_import()
    fake_npu.install_if_named([request.file])
    user_code.enter(request.operator)
    return next(_accepted(request))[0]


def probe_with_wrapper(device: Device, request: GoldenProbe) -> GoldenBehaviour:
    """No kernel is compiled and no value compared: the guess has only to fit the wrapper and the annotations."""
    enter(device, request.operator, [request.operator.impl])
    accepted = _accepted(request)
    first = next(accepted)
    with contextlib.suppress(Exception), device.adapter.checking_arguments_only():  # `verify` will say what is wrong
        wrapper = user_code.load_function(request.operator.impl, request.wrapper)
        for behaviour, sizes in itertools.islice(itertools.chain([first], accepted), MOST_WRAPPER_CALLS):
            inputs = {name: _tensor(each, sizes) for name, each in behaviour.inputs.items()} | request.scalars
            with contextlib.suppress(Exception):
                results = tensors(user_code.call_with(wrapper, list(inputs), device.upload(inputs)))
                found = [(list(each.shape), dtype_name(each)) for each in results]
                if found in ([], list(zip(behaviour.shapes[0], behaviour.dtypes, strict=True))):
                    return behaviour
    return first[0]


def _accepted(request: GoldenProbe) -> Iterator[tuple[GoldenBehaviour, dict[str, int]]]:
    """What the golden did with each guess that it takes, and the first sizes. Raises UserError after the last."""
    golden = user_code.load_function(request.file, request.function)
    first_failure = ""
    for inputs, sizes in request.guesses:
        try:
            yield _observe(golden, inputs, request.scalars, sizes), sizes[0]
        except Exception as error:
            given = ", ".join(f"{name} {tensor.shape} {tensor.dtype}" for name, tensor in inputs.items())
            first_failure = first_failure or f"on {given}: {type(error).__name__}: {error}".partition("\n")[0]
    raise UserError(f"{request.function} fails {first_failure}. Give its inputs, as in --input x=M,128:float32")


def _observe(golden: Golden, inputs: Inputs, scalars: dict[str, Any], sizes: list[dict[str, int]]) -> GoldenBehaviour:
    def run(inputs: Inputs, size: dict[str, int]) -> tuple[str, list[torch.Tensor], dict[str, torch.Tensor]]:
        torch.manual_seed(0)
        before = {name: _tensor(tensor, size) for name, tensor in inputs.items()}
        after = {name: tensor.clone() for name, tensor in before.items()}
        leaves: list[torch.Tensor] = []
        structure = flatten(golden(**after, **scalars), leaves)
        return structure, leaves, {name: tensor for name, tensor in after.items() if not before[name].equal(tensor)}

    structure, leaves, changed = run(inputs, sizes[0])
    floats = [name for name, tensor in inputs.items() if "float" in str(tensor.dtype) and not tensor.range]
    for proves_little, change in _REMEDIES:
        if proves_little(leaves):
            other = inputs | {name: replace(inputs[name], **change) for name in floats}
            inputs = inputs if proves_little(run(other, sizes[0])[1]) else other
    return GoldenBehaviour(
        inputs={name: replace(tensor, inplace=name in changed) for name, tensor in inputs.items()},
        structure=structure,
        dtypes=list(map(dtype_name, leaves)),
        shapes=[[list(leaf.shape) for leaf in run(inputs, size)[1]] for size in sizes],
        returned_inputs=[next((name for name, each in changed.items() if each is leaf), "") for leaf in leaves],
    )


def _tensor(spec: TensorSpec, size: dict[str, int]) -> torch.Tensor:
    shape = resolve_shape(list(spec.shape or []), size, "input")
    return random_tensor(shape, getattr(torch, str(spec.dtype)), spec, size, "input")


def _has_nan(tensors: list[torch.Tensor]) -> bool:
    return any(tensor.is_floating_point() and bool(tensor.float().isnan().any()) for tensor in tensors)


def _is_one_sided(tensors: list[torch.Tensor]) -> bool:
    shares = (float(tensor.float().mean()) for tensor in tensors if tensor.dtype == torch.bool)
    return any(not 0.01 < share < 0.99 for share in shares)


# Where normal values will not do: for a logarithm or a root, and for a test of equality.
_REMEDIES: tuple[tuple[Callable[[list[torch.Tensor]], bool], dict[str, Any]], ...] = (
    (_has_nan, {"range": (0.1, 2.0)}),
    (_is_one_sided, {"kind": "integers", "range": (-2, 2)}),
)
