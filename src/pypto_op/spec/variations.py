"""A derived case, as a change to a declared one. Its id says all that is needed to replay it."""

import copy
import dataclasses
import re
from dataclasses import dataclass, field
from typing import Any

from pypto_op.errors import UserError, suggestion
from pypto_op.spec.cases import ANY_TENSOR, Case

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
RERUNS = ("same", "fresh_seed")


@dataclass(frozen=True)
class Variation:
    sizes: dict[str, int] = field(default_factory=dict)  # by dimension name, or by "input.axis" for a literal shape
    values: str = ""
    rerun: str = ""  # call the wrapper twice in one process
    partition: dict[str, int] = field(default_factory=dict)  # the wrapper's block keywords
    level: int = field(default=3, compare=False)

    def __bool__(self) -> bool:
        return bool(self.sizes or self.values or self.rerun or self.partition)

    def case_id(self, case: Case) -> str:
        parts = [f"{name}={size}" for name, size in self.sizes.items()]
        parts += [f"{key}={value}" for key, value in (("values", self.values), ("rerun", self.rerun)) if value]
        parts += [f"{name}:{size}" for name, size in self.partition.items()]
        return f"{case.id}@{','.join(parts)}" if parts else case.id

    def apply(self, case: Case) -> Case:
        if not self.sizes:
            return case
        varied = copy.deepcopy(case)
        for key, size in self.sizes.items():
            if key in case.dims:
                varied.dims[key] = varied.plain["shape"][key] = size
            else:
                name, axis = _literal_axes(case)[key]
                varied.inputs.shapes[name][axis] = size
                _set_plain_shape(varied.plain, name, varied.inputs.shapes[name])
        return dataclasses.replace(varied, outputs=type(case.outputs)())


def find_case(case_id: str, cases: list[Case], op: str) -> tuple[Case, Variation]:
    by_id = {case.id: case for case in cases}
    if case_id in by_id:
        return by_id[case_id], Variation()
    base, _, change = case_id.rpartition("@")
    if base not in by_id:
        raise UserError(f"{op} has no case {base or case_id!r}.{suggestion(base or case_id, by_id)}")
    return by_id[base], _parse_variation(change, by_id[base])


def _parse_variation(text: str, case: Case) -> Variation:
    """The inverse of `case_id`, for the part after the @."""
    sizes, partition, choices = {}, {}, {"values": "", "rerun": ""}
    known = {"values": VALUE_PATTERNS, "rerun": RERUNS}
    axes = [*case.dims, *_literal_axes(case)]
    for part in text.split(","):
        name, _, value = part.partition("=")
        if block := re.fullmatch(r"(\w+):([1-9]\d{0,8})", part):
            partition[block[1]] = int(block[2])
        elif name in known and value in known[name]:
            choices[name] = value
        elif name in known:
            raise UserError(f"--case: unknown {name} {value!r}.{suggestion(value, known[name])}")
        elif name not in axes:
            raise UserError(f"--case: {case.id} has no dimension {name!r}.{suggestion(name, [*axes, *known])}")
        elif not re.fullmatch(r"\d{1,9}", value):
            raise UserError(f"--case: {name} needs a whole number, not {value!r}")
        else:
            sizes[name] = int(value)
    return Variation(sizes, choices["values"], choices["rerun"], partition)


def axis_key(name: str, axis: int) -> str:
    return f"{'input' if name == ANY_TENSOR else name}.{axis}"


def _literal_axes(case: Case) -> dict[str, tuple[str, int]]:
    return {
        axis_key(name, axis): (name, axis)
        for name, shape in case.inputs.shapes.items()
        for axis, size in enumerate(shape)
        if isinstance(size, int)
    }


def _set_plain_shape(plain: dict[str, Any], name: str, shape: list[int | str]) -> None:
    given = plain.get("input") or {}
    places = [(given, "shape"), (plain, "shape")]
    if name != ANY_TENSOR:
        places = [(given, f"{name}_shape"), (given.get(name), "shape"), (plain.get("shape"), name)]
    owner, key = next((owner, key) for owner, key in places if isinstance(owner, dict) and key in owner)
    owner[key] = list(shape)
