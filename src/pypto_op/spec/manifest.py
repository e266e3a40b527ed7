"""SPEC.md's front matter: what the operator promises, with no kernel internals."""

import contextlib
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from pypto_op.errors import UserError
from pypto_op.files import shown
from pypto_op.spec.cases import ANY_TENSOR
from pypto_op.spec.chip_families import KNOWN_CHIPS, families_in
from pypto_op.spec.dtypes import dtype_name, item_size
from pypto_op.spec.expressions import evaluate, resolve_shape
from pypto_op.spec.fields import SCHEMA_VERSION, is_comment, read_fields
from pypto_op.spec.front_matter import Document, read_document
from pypto_op.spec.tensors import TensorSpec, read_range, read_signature
from pypto_op.spec.tolerances import Tolerances, read_tolerances

_INNER_KEYS = ("rtol", "atol", "shape", "range", "inplace", "constant", "optional", "valid_shape", "flops", "bytes")


class Roofline(msgspec.Struct, frozen=True):
    flops: str | float
    bytes: str | float


class FrontMatter(msgspec.Struct):
    """The front matter of SPEC.md."""

    schema_version: int = SCHEMA_VERSION
    op_name: str = ""
    description: str = ""
    chips: Any = None
    supported_dtypes: list[str] | str = []
    p0_shapes: Any = None
    tolerance: dict[str, Any] = {}
    dynamic_axes: list[str | int] | str = []
    dynamic_axes_ranges: dict[str, Any] | str = {}
    shape_constraints: Any = None
    default_params: dict[str, Any] | str = {}
    perf_target: Any = None
    inputs: dict[str, Any] | list[dict[str, Any]] = {}
    outputs: dict[str, Any] | list[dict[str, Any]] = {}
    backward: str = ""
    roofline: dict[str, Any] | None = None


@dataclass(frozen=True)
class Manifest:
    """An operator without SPEC.md has the empty manifest."""

    op_name: str = ""
    supported_dtypes: list[str] = field(default_factory=list)
    p0_shapes: Any = None  # as written; `typical_sizes` reads it
    tolerances: Tolerances = field(default_factory=Tolerances)
    dynamic_axes: list[str] = field(default_factory=list)
    dynamic_axes_ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    shape_constraints: list[str] = field(default_factory=list)
    default_params: dict[str, Any] = field(default_factory=dict)
    perf_target: Any = None
    inputs: dict[str, TensorSpec] = field(default_factory=dict)
    outputs: dict[str, TensorSpec] = field(default_factory=dict)
    roofline: Roofline | None = None
    warnings: list[str] = field(default_factory=list)
    chips: tuple[str, ...] = ()
    backward: str = ""  # the name of another operator
    description: str = ""

    @property
    def fixed_dims(self) -> dict[str, int]:
        """The dimensions of the inputs that a constraint such as `N == 128` fixes."""
        axes = " ".join(str(axis) for spec in self.inputs.values() for axis in spec.shape or [])
        equations = (re.fullmatch(r"(\w+)\s*==\s*([0-9]{1,10})", rule) for rule in self.shape_constraints)
        return {found[1]: int(found[2]) for found in equations if found and found[1] in re.findall(r"\w+", axes)}

    @property
    def size_choices(self) -> dict[str, list[int]]:
        """The dimensions that a constraint such as `H in (4096, 5120)` gives a few sizes."""
        lists = (re.fullmatch(r"(\w+)\s+in\s*[(\[{]([\d\s,]+)[)\]}]", rule) for rule in self.shape_constraints)
        return {found[1]: list(map(int, re.findall(r"\d{1,10}", found[2]))) for found in lists if found}

    @property
    def claimed_dtypes(self) -> list[str]:
        """Those that a case's `dtype` may name."""
        listed = next((spec.dtypes for spec in self.inputs.values() if "float" in "".join(spec.dtypes)), ())
        return list(dict.fromkeys([*self.supported_dtypes, *listed]))

    @property
    def relates_dtypes(self) -> bool:
        return any(spec.dtypes or spec.same_as for spec in self.inputs.values())

    def dtype_of(self, name: str, spec: TensorSpec, in_case: Mapping[str, str]) -> str:
        """A case's dtype replaces the operator's main one. An index or a float32 scale beside it keeps its own."""
        default = in_case.get(ANY_TENSOR)
        if name in in_case:
            return in_case[name]
        if spec.same_as:
            return self.dtype_of(spec.same_as, self.inputs[spec.same_as], in_case)
        if spec.dtypes:
            return default if default and default in spec.dtypes else spec.dtypes[0]
        if spec.dtype and self.relates_dtypes and all(each.same_as != name for each in self.inputs.values()):
            return spec.dtype
        stated = [each.dtype for each in self.inputs.values() if each.dtype] or self.supported_dtypes
        supported = [dtype for dtype in stated if dtype in (self.supported_dtypes or stated)]
        if spec.dtype and spec.dtype not in ([dtype for dtype in supported if "float" in dtype][:1] or supported):
            return spec.dtype
        return default or spec.dtype or next(iter(self.claimed_dtypes), "float32")

    def main_dtype(self, in_case: Mapping[str, str]) -> str:
        dtypes = [*(self.dtype_of(*each, in_case) for each in self.inputs.items()), *in_case.values()]
        dtypes = dtypes or self.claimed_dtypes or ["float32"]
        return in_case.get(ANY_TENSOR) or next((dtype for dtype in dtypes if "float" in dtype), dtypes[0])

    def with_room(self, dims: Mapping[str, int]) -> dict[str, int]:
        """`dims`, with the dynamic axis that bounds distinct indices grown until there are enough of them."""
        grown = dict(dims)
        for spec in (spec for spec in self.inputs.values() if spec.kind == "indices" and spec.range):
            free = {*self.dynamic_axes, *self.dynamic_axes_ranges} - set(re.findall(r"\w+", str(spec.shape)))
            axis = next((name for name in re.findall(r"\w+", str(spec.range)) if name in free & dims.keys()), None)
            with contextlib.suppress(UserError):  # making the inputs reports it
                sizes = {**self.default_params, **grown}
                count = math.prod(resolve_shape(list(spec.shape or []), sizes, ""))
                low, high = spec.bounds(sizes) or (0, 0)
                if axis and 0 < high - low + 1 < count:
                    grown[axis] = math.ceil(grown[axis] * count / (high - low + 1)) + 1
        return grown

    def input_bytes(self, dims: Mapping[str, int]) -> int | None:
        """None unless the signature gives the size of every input."""
        sizes, total = {**self.default_params, **dims}, 0
        with contextlib.suppress(UserError):
            for name, spec in self.inputs.items():
                if spec.shape is None:
                    return None
                elements = math.prod(resolve_shape(list(spec.shape), sizes, ""))
                total += elements * item_size(self.dtype_of(name, spec, {}))
            return total if self.inputs else None
        return None

    def typical_sizes(self) -> list[dict[str, int]]:
        """What each of `p0_shapes` gives the dynamic axes."""
        dims = [self._p0_dims(entry) or {} for entry in self._p0_entries()]
        return list(filter(None, ({axis: each[axis] for axis in each if axis in self.dynamic_axes} for each in dims)))

    def impossible_p0_shapes(self) -> list[Any]:
        return [entry for entry in self._p0_entries() if self._p0_dims(entry) is None]

    def _p0_entries(self) -> list[Any]:
        """An entry is a shape of the first input, or a mapping."""
        entries = self.p0_shapes if isinstance(self.p0_shapes, list) else [self.p0_shapes]
        shapes = [spec.shape or [] for spec in self.inputs.values()]
        ranks = [len(entry) if isinstance(entry, list) else None for entry in entries]
        if ranks == list(map(len, shapes)) and any(shape != shapes[0] for shape in shapes):  # a shape for each input
            return [dict(zip(self.inputs, entries, strict=True))]
        return entries

    def _p0_dims(self, entry: Any) -> dict[str, int] | None:
        """None if the signature or a constraint rules the entry out."""
        given = entry if isinstance(entry, dict) else {next(iter(self.inputs), ""): entry}
        listed = {name: shape for name, shape in given.items() if isinstance(shape, list)}
        for name, shape in listed.items():
            stated = self.inputs.get(name, TensorSpec()).shape or shape
            sizes = [pair for pair in zip(stated, shape, strict=False) if all(type(size) is int for size in pair)]
            if len(stated) != len(shape) or any(first != second for first, second in sizes):
                return None
        dims = {**self.dims_of(listed), **{name: size for name, size in given.items() if type(size) is int}}
        return dims if self.admits(dims) else None

    def holds(self, constraint: str, dims: Mapping[str, Any]) -> bool | None:
        """None for a constraint that is prose, or that names something which `dims` lacks."""
        try:
            return bool(evaluate(constraint, {**self.default_params, **dims}, "SPEC.md"))
        except UserError:
            return None

    def dims_of(self, shapes: Mapping[str, Sequence[int | str]]) -> dict[str, int]:
        """A case that gives x as [4, 128] has also given M and N, where SPEC.md says that x is [M, N]."""
        axes = (zip(spec.shape or [], shapes.get(name, []), strict=False) for name, spec in self.inputs.items())
        return {axis: size for pairs in axes for axis, size in pairs if isinstance(axis, str) and isinstance(size, int)}

    def admits(self, dims: Mapping[str, int]) -> bool:
        ranges = self.dynamic_axes_ranges
        in_range = all(low <= dims[axis] <= high for axis, (low, high) in ranges.items() if axis in dims)
        return in_range and all(self.holds(rule, dims) is not False for rule in self.shape_constraints)


def read_manifest(path: Path) -> Manifest:
    if not path.exists():
        return Manifest()
    document = read_document(path, FrontMatter.__struct_fields__)
    raw, at = document.front_matter, document.where
    if raw is None:
        return Manifest(warnings=[f"{shown(path)} has no '---' front matter, so nothing in it is applied"])
    warnings: list[str] = []
    _refuse_misplaced(document, raw)
    for key, value in raw.items():  # one at a time, so that a message has the key's line
        read_fields({key: value}, FrontMatter, at(key), warnings)
    head = read_fields(raw, FrontMatter, shown(path), [])
    ranges = {} if isinstance(head.dynamic_axes_ranges, str) else head.dynamic_axes_ranges
    dtypes = names(head.supported_dtypes)
    inputs = read_signature(head.inputs, f"{at('inputs')}: inputs", warnings)
    outputs = read_signature(head.outputs, f"{at('outputs')}: outputs", warnings, inputs)
    updated = [name for name, spec in inputs.items() if spec.inplace]
    return Manifest(
        op_name=head.op_name,
        supported_dtypes=[dtype_name(name, f"{at('supported_dtypes')}: supported_dtypes") for name in dtypes],
        p0_shapes=head.p0_shapes,
        tolerances=read_tolerances(head.tolerance, [*outputs, *updated], f"{at('tolerance')}: tolerance", warnings),
        dynamic_axes=names(head.dynamic_axes),
        dynamic_axes_ranges={
            axis: read_range(bounds, f"{at('dynamic_axes_ranges')}: dynamic_axes_ranges.{axis}")
            for axis, bounds in ranges.items()
            if not is_comment(axis, bounds)
        },
        shape_constraints=_constraints(head.shape_constraints),
        default_params={} if isinstance(head.default_params, str) else head.default_params,
        perf_target=head.perf_target,
        inputs=inputs,
        outputs=outputs,
        roofline=read_fields(head.roofline, Roofline, f"{at('roofline')}: roofline") if head.roofline else None,
        backward=head.backward.strip(),
        description=head.description,
        warnings=warnings,
        chips=_chips(head.chips or [], at("chips"), warnings),
    )


def _refuse_misplaced(document: Document, raw: dict[str, Any]) -> None:
    """Slips that are valid YAML, and would leave a default in place of what was stated."""
    for key, value in raw.items():
        is_tensor = isinstance(value, dict) and not {"shape", "dtype"}.isdisjoint(value)
        is_inner = str(key).strip().lower() in _INNER_KEYS
        if is_inner or (is_tensor and str(key).lower() not in FrontMatter.__struct_fields__ and str(key)[:1] != "_"):
            raise UserError(f"{document.where(key)}: {key!r} is not read here; indent it under the key that it is for")
    mappings = [(raw, "")]
    for mapping, section in mappings:
        for key, value in ((str(key).strip(), value) for key, value in mapping.items() if str(key)[:1] != "_"):
            is_bound = key.lower() in ("rtol", "atol") and not isinstance(value, dict)
            if is_bound and section.lower() not in ("tolerance", "default_params"):
                hint = " Did you mean 'tolerance'?"
                raise UserError(f"{document.where(section)}: {key} is not read under {section!r}.{hint}")
            if value is None and re.search("[:：=]", str(key)):
                raise UserError(f"{document.where(key)}: {key!r} has no value; write ': ' between a key and its value")
            inner = value if isinstance(value, list) else [value]
            mappings += [(each, section or key) for each in inner if isinstance(each, dict)]


def names(raw: list[Any] | str) -> list[str]:
    """A list of names, also when it is written as "M, N"."""
    return re.findall(r"[^\s,，]+", raw) if isinstance(raw, str) else [str(name).strip() for name in raw]


def _chips(raw: Any, where: str, warnings: list[str]) -> tuple[str, ...]:
    entries = [str(entry) for entry in raw] if isinstance(raw, list) else re.split("[,，、/]", str(raw))
    unknown = [entry.strip() for entry in entries if not families_in(entry)]
    warnings += [f"{where}: chips: {entry!r} is none of {KNOWN_CHIPS}, and is not checked for" for entry in unknown]
    return tuple(dict.fromkeys(families_in(" ".join(entries))))


def _constraints(raw: Any) -> list[str]:
    if isinstance(raw, dict):
        joints = {int: "{} == {}", str: "{1}"}  # a list could be a range or a choice, so it stays prose
        raw = [joints.get(type(rule), "{}: {}").format(name, rule) for name, rule in raw.items()]
    rules = [part for rule in (raw if isinstance(raw, list) else [raw or ""]) for part in re.split("[;；]", str(rule))]
    # "N >= 1 (the row is not empty)" is a rule with a remark, and "N = 128" an equation.
    bare = [re.sub(r"(?<=[\w)}\]])\s*(\s\(|（)[^()（）]*[)）]\s*$", _unless_operand, rule).strip() for rule in rules]
    return [re.sub(r"(?<![=<>!])=(?!=)", "==", rule) for rule in bare if rule]


def _unless_operand(remark: re.Match[str]) -> str:
    return remark[0] if re.search(r"\b(in|and|or|not)$", remark.string[: remark.start()]) else ""
