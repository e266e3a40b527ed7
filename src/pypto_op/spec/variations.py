"""A derived case, as a change to a declared one. Its id says all that is needed to replay it."""

import copy
import dataclasses
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from pypto_op.errors import UserError, suggestion
from pypto_op.spec.cases import ANY_TENSOR, Case, Tensors
from pypto_op.spec.dtypes import dtype_name, find_dtype

VALUE_PATTERNS = (
    "zeros",
    "tiny",
    "large",
    "positive",
    "negative",
    "offset",
    "negative_offset",
    "opposed_offsets",
    "half_zeros",
)
MASK_PATTERNS = ("mostly_false", "mostly_true")
RERUNS = ("same", "fresh_seed")
CHECKS = ("opcheck", "backward")
LAYOUTS = ("strided", "transposed")
TILE_KEYWORDS = ("vec_tile", "cube_tile")  # how the keywords begin that set tiles, and move no loop's bounds
_WORDS = {"None": None, "True": True, "False": False}
_NUMBER = r"-?\d{1,18}(\.\d{1,18})?(e[-+]?\d{1,2})?"


@dataclass(frozen=True)
class Variation:
    sizes: dict[str, int] = field(default_factory=dict)  # by dimension name, or by "input.axis" for a literal shape
    values: str = ""  # a pattern, or "past:C" for values beyond the kernel's constant C
    rerun: str = ""  # call the wrapper twice in one process
    partition: dict[str, int] = field(default_factory=dict)  # the wrapper's block keywords
    level: int = field(default=3, compare=False)
    dtypes: dict[str, str] = field(default_factory=dict)  # by input, or for ANY_TENSOR
    layouts: dict[str, str] = field(default_factory=dict)  # likewise
    elements: dict[str, tuple[int, ...]] = field(default_factory=dict)  # the first ones of an integer input
    check: str = ""  # of the operator as torch sees it
    scalars: dict[str, float | bool | None] = field(default_factory=dict)  # None leaves out an optional input

    def __bool__(self) -> bool:
        return self != Variation()

    def case_id(self, case: Case) -> str:
        changes: list[tuple[str, object]] = [*self.sizes.items()]
        changes += [("dtype" if name == ANY_TENSOR else name, dtype) for name, dtype in self.dtypes.items()]
        changes += [("layout" if name == ANY_TENSOR else name, layout) for name, layout in self.layouts.items()]
        changes += [(name, "/".join(map(str, numbers))) for name, numbers in self.elements.items()]
        changes += self.scalars.items()
        changes += [(key, value) for key in ("values", "rerun", "check") if (value := getattr(self, key))]
        parts = [f"{key}={value}" for key, value in changes] + [f"{key}:{size}" for key, size in self.partition.items()]
        return f"{case.id}@{','.join(parts)}" if parts else case.id

    def apply(self, case: Case) -> Case:
        if not (self.sizes or self.dtypes):
            return case
        varied = copy.deepcopy(case)
        for key, size in self.sizes.items():
            if key in case.dims:
                varied.dims[key] = varied.plain["shape"][key] = size
            else:
                name, axis = _literal_axes(case)[key]
                varied.inputs.shapes[name][axis] = size
                _set_plain_shape(varied.plain, name, varied.inputs.shapes[name])
        dtypes = dict(self.dtypes)
        if ANY_TENSOR in dtypes and ANY_TENSOR not in case.inputs.dtypes:  # each input has an entry of its own
            main = next((each for each in case.inputs.dtypes.values() if "float" in each), None)
            dtypes |= {name: dtypes[ANY_TENSOR] for name, each in case.inputs.dtypes.items() if each == main}
        for name, dtype in dtypes.items():
            varied.inputs.dtypes[name] = dtype
            _set_plain_dtype(varied.plain, name, dtype)
        return dataclasses.replace(varied, outputs=Tensors())


def find_case(case_id: str, cases: list[Case], op: str, inputs: Collection[str] = ()) -> tuple[Case, Variation]:
    by_id = {case.id: case for case in cases}
    if case_id in by_id:
        return by_id[case_id], Variation()
    base, _, change = case_id.rpartition("@")
    if base not in by_id:
        raise UserError(f"{op} has no case {base or case_id!r}.{suggestion(base or case_id, by_id)}")
    return by_id[base], _parse_variation(change, by_id[base], inputs)


def _parse_variation(text: str, case: Case, inputs: Collection[str]) -> Variation:
    """The inverse of `case_id`, for the part after the @."""
    found = Variation()
    known = {"values": (*VALUE_PATTERNS, *MASK_PATTERNS), "rerun": RERUNS, "layout": LAYOUTS, "check": CHECKS}
    axes = [*case.dims, *_literal_axes(case)]
    for part in text.split(","):
        name, _, value = part.partition("=")
        if block := re.fullmatch(r"(\w+):([1-9]\d{0,8})", part):
            found.partition[block[1]] = int(block[2])
        elif name in axes:
            if not re.fullmatch(r"\d{1,9}", value):
                raise UserError(f"--case: {name} needs a whole number, not {value!r}")
            found.sizes[name] = int(value)
        elif name == "values" and (value in known[name] or re.fullmatch(f"past:{_NUMBER}", value)):
            found = dataclasses.replace(found, values=value)
        elif name == "rerun" and value in RERUNS:
            found = dataclasses.replace(found, rerun=value)
        elif name == "check" and value in CHECKS:
            found = dataclasses.replace(found, check=value)
        elif name in ("layout", *inputs) and value in LAYOUTS:
            found.layouts[ANY_TENSOR if name == "layout" else name] = value
        elif name == "dtype" or (name in inputs and find_dtype(value)):
            found.dtypes[ANY_TENSOR if name == "dtype" else name] = dtype_name(value, "--case")
        elif name in inputs and value in _WORDS:
            found.scalars[name] = _WORDS[value]
        elif name in inputs and re.fullmatch(r"-?\d{1,10}(/-?\d{1,10})*", value):
            found.elements[name] = tuple(map(int, value.split("/")))
        elif name in inputs and re.fullmatch(_NUMBER, value):
            found.scalars[name] = float(value)
        elif name in known:
            raise UserError(f"--case: unknown {name} {value!r}.{suggestion(value, known[name])}")
        elif name in inputs:
            raise UserError(
                f"--case: {name} needs a dtype, a layout, a scalar or numbers such as 0/1/64, not {value!r}"
            )
        else:
            raise UserError(f"--case: {case.id} has no dimension {name!r}.{suggestion(name, [*axes, *known])}")
    return found


def axis_key(name: str, axis: int) -> str:
    return f"{'input' if name == ANY_TENSOR else name}.{axis}"


def _literal_axes(case: Case) -> dict[str, tuple[str, int]]:
    return {
        axis_key(name, axis): (name, axis)
        for name, shape in case.inputs.shapes.items()
        for axis, size in enumerate(shape)
        if isinstance(size, int)
    }


def _key_as_written(given: dict[str, Any], name: str, part: str) -> str:
    """Such as x_shape, whose ending may be in any letter case."""
    return next((key for key in given if re.fullmatch(rf"{re.escape(name)}_(?i:{part})", key)), "")


def _set_plain_shape(plain: dict[str, Any], name: str, shape: list[int | str]) -> None:
    given = plain.get("input") or {}
    places = [(given, "shape"), (plain, "shape")]
    if name != ANY_TENSOR:
        places = [
            (given, _key_as_written(given, name, "shape")),
            (given.get(name), "shape"),
            (plain.get("shape"), name),
        ]
    owner, key = next((owner, key) for owner, key in places if isinstance(owner, dict) and key in owner)
    owner[key] = list(shape)


def _set_plain_dtype(plain: dict[str, Any], name: str, dtype: str) -> None:
    given, stated = plain.get("input") or {}, plain.get("dtype")
    places = [(given, "dtype")]
    if name != ANY_TENSOR:
        places = [(given, _key_as_written(given, name, "dtype")), (given.get(name), "dtype")]
    for owner, key in places:
        if isinstance(owner, dict) and key in owner:
            owner[key] = dtype
    if name == ANY_TENSOR and not isinstance(stated, dict):
        plain["dtype"] = dtype
    else:
        others = {"default": stated} if isinstance(stated, str) else stated or {}
        plain["dtype"] = {**others, "default" if name == ANY_TENSOR else name: dtype}
