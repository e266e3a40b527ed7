"""The signature of a user's golden: what is declared, completed by running the golden on likely shapes."""

import functools
import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pypto_op.errors import UserError
from pypto_op.records.signature import GoldenProbe, Inputs
from pypto_op.runtime.backend import Backend, run_without_device
from pypto_op.spec.dtypes import dtype_name, find_dtype
from pypto_op.spec.expressions import Shape, read_shape
from pypto_op.spec.folder import Operator
from pypto_op.spec.manifest import Manifest
from pypto_op.spec.tensors import TensorSpec
from pypto_op.worker import jobs

TIME_LIMIT = 120
AXIS = re.compile(r"([^\W\d]\w*)(?: \+ (\d+))?")
AXIS_SIZES = (5, 7, 11, 13, 17, 19, 23, 29)  # unlike each other and any width, so that a wrong guess cannot broadcast


@dataclass(frozen=True)
class InferredSignature:
    inputs: Inputs
    outputs: list[TensorSpec]
    structure: str
    returned_inputs: list[str]  # for each output, the updated input that it is, or ""


def read_input_option(text: str) -> tuple[str, TensorSpec]:
    """`x=M,128` or `x=M,128:int32` or `x=int32`."""
    name, equals, rest = (part.strip() for part in text.partition("="))
    if not equals:
        raise UserError(f"--input {text}: expected NAME=SHAPE[:DTYPE], as in x=M,128:float16")
    shape, _, dtype = ("", "", rest) if find_dtype(rest) else rest.partition(":")
    axes = read_shape(shape, f"--input {name}") if shape else None
    if not all(AXIS.fullmatch(axis) if isinstance(axis, str) else axis > 0 for axis in axes or []):
        raise UserError(f"--input {text}: an axis is a name (dynamic), such as B or B+1, or a positive number (fixed)")
    return name, TensorSpec(axes, dtype_name(dtype, f"--input {name}") if dtype else None)


def axes_of(inputs: Mapping[str, TensorSpec]) -> list[str]:
    """The dynamic axes, in order of appearance."""
    named = (axis for tensor in inputs.values() for axis in tensor.shape or [] if isinstance(axis, str))
    return list(dict.fromkeys(name for axis in named for name in re.findall(r"[^\W\d]\w*", axis)))


def discover(
    operator: Operator, file: Path, function: str, scalars: dict[str, Any], tries: list[Inputs], wrapper: str = ""
) -> InferredSignature:
    """Describe the first guess that the golden accepts, and that the `wrapper` does too if there is such a guess."""
    probe = GoldenProbe(operator, file, function, scalars, [(guess, _sizes(guess)) for guess in tries], wrapper)
    if wrapper:
        with Backend("sim", jobs=1, seconds=TIME_LIMIT) as backend:
            outcome = backend.run(jobs.probe_operator, probe)
    else:
        outcome = run_without_device(functools.partial(jobs.probe_golden, probe), TIME_LIMIT)
    if failure := outcome.failure:
        if failure.kind == "timeout":
            raise UserError(f"{function} did not finish within {TIME_LIMIT} s on small inputs")
        raise UserError(failure.message if failure.kind == "input" else f"could not run {function}: {failure.headline}")
    reply = outcome.result()
    sizes = _sizes(reply.inputs)
    outputs = [
        TensorSpec(reply.inputs[same].shape if same else _shape([run[index] for run in reply.shapes], sizes), dtype)
        for index, (dtype, same) in enumerate(zip(reply.dtypes, reply.returned_inputs, strict=True))
    ]
    return InferredSignature(reply.inputs, outputs, reply.structure, reply.returned_inputs)


def as_manifest(inputs: Inputs) -> Manifest:
    return Manifest(inputs=inputs, dynamic_axes=axes_of(inputs))


def _sizes(inputs: Inputs) -> list[dict[str, int]]:
    """A base, and then each axis tripled. What holds distinct indices has room for them in all of these."""
    base = dict(zip(axes_of(inputs), itertools.cycle(AXIS_SIZES)))
    tripled = {axis: 3 * size for axis, size in base.items()}
    base |= {axis: size for axis, size in as_manifest(inputs).with_room(tripled).items() if size != tripled[axis]}
    return [base, *({**base, axis: 3 * size} for axis, size in base.items())]


def _shape(seen: list[list[int]], sizes: list[dict[str, int]]) -> Shape | None:
    """An output's shape over the axis names, from how it followed them. None if it did so in no simple way."""
    base, *changed = seen
    if any(len(shape) != len(base) for shape in changed):
        return None
    result: Shape = []
    for index, length in enumerate(base):
        moved = {axis: shape[index] for axis, shape in zip(sizes[0], changed, strict=True) if shape[index] != length}
        factor, remainder = divmod(length, math.prod(sizes[0][axis] for axis in moved))
        if remainder or any(now != 3 * length for now in moved.values()):
            return None
        terms = [str(factor), *moved] if factor > 1 else list(moved)
        result.append(" * ".join(terms) if moved else length)
    return result
