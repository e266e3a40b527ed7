"""The signature of a user's golden: what is declared, completed by running the golden on likely shapes."""

import functools
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from pypto_op.errors import UserError
from pypto_op.records.signature import GoldenProbe, Inputs
from pypto_op.runtime.backend import run_without_device
from pypto_op.spec.dtypes import dtype_name, find_dtype
from pypto_op.spec.expressions import Shape, read_shape
from pypto_op.spec.folder import Operator
from pypto_op.spec.manifest import TensorSpec
from pypto_op.worker import jobs

DEFAULT_WIDTH = 128
MOST_GUESSES = 4000
TIME_LIMIT = 120
AXIS_SIZES = (5, 7, 11, 13, 17, 19, 23, 29)  # unlike each other and any width, so that a wrong guess cannot broadcast
PER_FEATURE = re.compile(r"weight|gamma|beta|bias|scale|table|^w\d*$|^w_|_w$")
INDEX = re.compile(r"(^|_)(idx|index|indices|ids|labels|positions?)$")


@dataclass(frozen=True)
class InferredSignature:
    inputs: Inputs
    outputs: list[TensorSpec]
    structure: str


def read_input_option(text: str) -> tuple[str, TensorSpec]:
    """`x=M,128` or `x=M,128:int32` or `x=int32`."""
    name, equals, rest = (part.strip() for part in text.partition("="))
    if not equals:
        raise UserError(f"--input {text}: expected NAME=SHAPE[:DTYPE], as in x=M,128:float16")
    shape, _, dtype = ("", "", rest) if find_dtype(rest) else rest.partition(":")
    axes = read_shape(shape, f"--input {name}") if shape else None
    if not all(axis.isidentifier() if isinstance(axis, str) else axis > 0 for axis in axes or []):
        raise UserError(f"--input {text}: an axis is a name (dynamic) or a positive number (fixed)")
    return name, TensorSpec(axes, dtype_name(dtype, f"--input {name}") if dtype else None)


def axes_of(inputs: Mapping[str, TensorSpec]) -> list[str]:
    """The dynamic axes, in order of appearance."""
    named = (axis for tensor in inputs.values() for axis in tensor.shape or [] if isinstance(axis, str))
    return list(dict.fromkeys(name for axis in named for name in re.findall(r"[^\W\d]\w*", axis)))


def guesses(declared: Inputs, dtype: str, widths: Sequence[int]) -> list[Inputs]:
    """Ways to complete what is declared, the likeliest first."""
    known = [list(tensor.shape) for tensor in declared.values() if tensor.shape]
    last = [shape[-1] for shape in known if isinstance(shape[-1], int)]
    leads: list[Shape] = [shape[:-1] for shape in known[:1]] or [["M"], ["M", 8], ["M", 4, 16]]
    layouts = [[*lead, width] for width in dict.fromkeys([*last, *widths]) for lead in leads]
    share = MOST_GUESSES // len(layouts)
    return [guess for layout in layouts for guess in itertools.islice(_completions(declared, dtype, layout), share)]


def discover(
    operator: Operator, file: Path, function: str, scalars: dict[str, Any], tries: list[Inputs]
) -> InferredSignature:
    """Run the golden in a child process, and describe the first guess that it accepts."""
    sized = [(guess, _sizes(axes_of(guess))) for guess in tries]
    probe = functools.partial(jobs.probe_golden, GoldenProbe(operator, file, function, scalars, sized))
    outcome = run_without_device(probe, TIME_LIMIT)
    if failure := outcome.failure:
        if failure.kind == "timeout":
            raise UserError(f"{function} did not finish within {TIME_LIMIT} s on small inputs")
        raise UserError(failure.message if failure.kind == "input" else f"could not run {function}: {failure.headline}")
    reply = outcome.result()
    sizes = _sizes(axes_of(reply.inputs))
    outputs = [
        TensorSpec(_shape([run[index] for run in reply.shapes], sizes), dtype)
        for index, dtype in enumerate(reply.dtypes)
    ]
    return InferredSignature(reply.inputs, outputs, reply.structure)


def _completions(declared: Inputs, dtype: str, layout: Shape) -> Iterator[Inputs]:
    first = next(iter(declared))
    choices = [_choices(name, tensor, dtype, layout, leads=name == first) for name, tensor in declared.items()]
    picks = itertools.islice(itertools.product(*(range(len(options)) for options in choices)), 200_000)
    for pick in sorted(picks, key=sum):
        yield {name: options[index] for name, options, index in zip(declared, choices, pick, strict=True)}


def _choices(name: str, tensor: TensorSpec, dtype: str, layout: Shape, leads: bool) -> list[TensorSpec]:
    rows, width = layout[:-1], int(layout[-1])
    dtype = tensor.dtype or ("int64" if INDEX.search(name) else "bool" if "mask" in name else dtype)
    features: list[Shape] = [[width, width], [width]]
    others: list[Shape] = [rows, [*rows, 1], [*rows, width // 2], [*rows[-1:], width], [*rows[-1:], width // 2]]
    if tensor.shape is not None:
        shapes = [list(tensor.shape)]
    elif INDEX.search(name):
        shapes = [rows, layout, [*rows, 1]]
    elif PER_FEATURE.search(name):
        shapes = [*features, layout, *others]
    else:
        shapes = [layout] if leads else [layout, *features, *others]
    bounds = tensor.range or ((0, AXIS_SIZES[0] - 1) if INDEX.search(name) and "int" in dtype else None)
    distinct = [shape for index, shape in enumerate(shapes) if shape not in shapes[:index]]
    return [replace(tensor, shape=shape, dtype=dtype, range=bounds) for shape in distinct]


def _sizes(axes: list[str]) -> list[dict[str, int]]:
    base = dict(zip(axes, itertools.cycle(AXIS_SIZES)))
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
        result.append(" * ".join([str(factor)] * (factor > 1) + list(moved)) if moved else length)
    return result
