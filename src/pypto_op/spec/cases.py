"""test_cases.json, in both of its forms, as one kind of case."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec

from pypto_op.errors import UserError, closest, suggestion
from pypto_op.files import shown
from pypto_op.spec.dtypes import dtype_name, find_dtype
from pypto_op.spec.expressions import Shape, read_shape, resolve_shape
from pypto_op.spec.fields import SCHEMA_VERSION, Bound, StatedTolerance, fold_keys, read_fields, refuse_typos
from pypto_op.spec.text import read_json

ANY_TENSOR = "*"  # stands for the name in an `input` or `output` that is one bare {shape, dtype}

Seed = Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]


class Cancellation(msgspec.Struct, frozen=True):
    """Ask for inputs that bring the two sides of `expression`, "A - B", within `relative_gap`."""

    expression: str
    target: str | list[str] = []
    relative_gap: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 1e-5
    seed: Seed | None = None


class CaseEntry(msgspec.Struct):
    """One case. Further keys are scalar parameters, such as `eps`."""

    id: str | int
    description: str = ""
    level: int | str | None = None
    seed: Seed = 42
    shape: dict[str, Any] | list[int] = {}
    dtype: str | dict[str, str] = {}
    atol: Bound | None = None
    rtol: Bound | None = None
    reason: str = ""
    tolerance: dict[str, Any] = {}
    input: dict[str, Any] = {}
    output: dict[str, Any] = {}
    params: dict[str, Any] = {}
    cancellation_stress: dict[str, Any] | None = None


class CaseFile(msgspec.Struct):
    """test_cases.json."""

    test_cases: list[Any]
    schema_version: int = SCHEMA_VERSION
    op_name: str = ""
    description: str = ""


@dataclass
class Tensors:
    """What a case says of its inputs, or of its outputs."""

    shapes: dict[str, Shape] = field(default_factory=dict)
    dtypes: dict[str, str] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Case:
    id: str
    level: int
    seed: int
    description: str
    dims: dict[str, int]
    inherited: dict[str, int]  # those of `dims` that the case leaves to SPEC.md
    inputs: Tensors
    outputs: Tensors
    tolerance: StatedTolerance
    cancellation: Cancellation | None
    plain: dict[str, Any]  # what make_inputs receives
    where: str
    warnings: list[str]
    unread: tuple[str, ...] = ()  # keys that the operator's code never names; `warnings` says so


def read_cases(path: Path, vocabulary: Collection[str] = (), fixed: Mapping[str, int] | None = None) -> list[Case]:
    """The file's cases in running order.

    `vocabulary` holds the names that the operator's code can take, and `fixed` the dimensions that SPEC.md fixes.
    """
    raw, where = read_json(path), shown(path)
    warnings: list[str] = []
    _refuse_bounds(raw if isinstance(raw, dict) else (), where)
    entries = raw if isinstance(raw, list) else read_fields(raw, CaseFile, where, warnings).test_cases
    cases = [read_case(entry, where, index, vocabulary, fixed or {}) for index, entry in enumerate(entries)]
    if not cases:
        raise UserError(f"{where}: test_cases is empty, so there is nothing to verify")
    seen: set[str] = set()
    for case in cases:
        if case.id in seen:
            raise UserError(f"{where}: two cases have the id {case.id!r}")
        seen.add(case.id)
    cases[0].warnings.extend(warnings)
    return sorted(cases, key=lambda case: case.level)


def read_level(raw: int | str, where: str) -> int:
    match = re.fullmatch(r"(?:l|level)?[ _]?([0-5])", str(raw).strip().lower())
    if match is None:
        raise UserError(f"{where}: a level is 0 to 5, or L0 to L5, not {raw!r}")
    return int(match[1])


def read_case(raw: Any, file: str, index: int, vocabulary: Collection[str], fixed: Mapping[str, int]) -> Case:
    known = CaseEntry.__struct_fields__
    plain = fold_keys(raw, known, f"{file}: test_cases[{index}]")
    where = f"{file}: case {plain['id']!r}" if "id" in plain else f"{file}: test_cases[{index}]"
    extra = {key: value for key, value in plain.items() if key not in known}
    unread = tuple(key for key in extra if key not in vocabulary)
    warnings = refuse_typos(unread, [*known, *vocabulary], where)
    entry = read_fields({key: plain[key] for key in known if key in plain}, CaseEntry, where)
    if not str(entry.id).strip():
        raise UserError(f"{where}: id is empty")

    dims, inputs = _first_form(entry, where)
    _second_form(entry.input, inputs, f"{where}: input")
    has_literal_shapes = not dims and inputs.shapes and all(type(n) is int for s in inputs.shapes.values() for n in s)
    inherited = {} if has_literal_shapes else {name: size for name, size in fixed.items() if name not in dims}
    dims |= inherited
    inputs.values.update({key: _number(value) for key, value in {**extra, **entry.params}.items()})
    outputs = _second_form(entry.output, Tensors(), f"{where}: output")
    _refuse_bounds(outputs.values, f"{where}: output")
    warnings += refuse_typos(outputs.values.keys() - {"description", "name"}, (), f"{where}: output")
    for name, shape in inputs.shapes.items():
        resolve_shape(shape, dims, f"{where}: shape of {name}")
    stress = entry.cancellation_stress
    level = _level(entry, where)
    plain = {**raw, **_respelled(plain, vocabulary), "seed": entry.seed, "level": level}
    plain.update({key: inputs.values[key] for key in extra})
    if dims:
        plain["shape"] = {**(plain.get("shape") or {}), **dims}
    return Case(
        id=str(entry.id).strip(),
        level=level,
        seed=entry.seed,
        description=entry.description,
        dims=dims,
        inherited=inherited,
        inputs=inputs,
        outputs=outputs,
        tolerance=_tolerance(entry, where),
        cancellation=None if stress is None else read_fields(stress, Cancellation, f"{where}: cancellation_stress"),
        plain=plain,
        where=where,
        warnings=warnings,
        unread=unread,
    )


def _refuse_bounds(keys: Iterable[str], where: str) -> None:
    for key in keys:
        if key.lower() in ("rtol", "atol", "tolerance"):
            raise UserError(f"{where}: {key} is not read here; put it on each case, or in SPEC.md")


def _tolerance(entry: CaseEntry, where: str) -> StatedTolerance:
    nested = read_fields(entry.tolerance, StatedTolerance, f"{where}: tolerance")
    for name, first, second in (("rtol", entry.rtol, nested.rtol), ("atol", entry.atol, nested.atol)):
        if None not in (first, second) and first != second:
            raise UserError(f"{where}: {name} is {first:g}, but tolerance.{name} is {second:g}")
    rtol, atol = nested.rtol if entry.rtol is None else entry.rtol, nested.atol if entry.atol is None else entry.atol
    return StatedTolerance(rtol, atol, entry.reason or nested.reason)


def _level(entry: CaseEntry, where: str) -> int:
    if entry.level is not None:
        return read_level(entry.level, f"{where}: level")
    in_id = re.search(r"(?:^|_)(?:l|level)([0-5])(?:_|$)", str(entry.id).lower())
    return int(in_id[1]) if in_id else 1


def _first_form(entry: CaseEntry, where: str) -> tuple[dict[str, int], Tensors]:
    dims: dict[str, int] = {}
    inputs = Tensors()
    shape = fold_keys(entry.shape, (), where) if isinstance(entry.shape, dict) else {ANY_TENSOR: entry.shape}
    for name, written in shape.items():
        size = _number(written)
        if type(size) in (int, float):
            (dims[name],) = resolve_shape([str(size)], {}, f"{where}: shape.{name}")
        else:
            inputs.shapes[name] = read_shape(size, f"{where}: shape.{name}")
    dtypes = {"default": entry.dtype} if isinstance(entry.dtype, str) else fold_keys(entry.dtype, ["default"], where)
    for name, spelling in dtypes.items():
        inputs.dtypes[ANY_TENSOR if name == "default" else name] = dtype_name(spelling, f"{where}: dtype")
    return dims, inputs


def _second_form(raw: dict[str, Any], tensors: Tensors, where: str, owner: str = ANY_TENSOR) -> Tensors:
    parts = ("shape", "dtype", "value")
    for key, value in fold_keys(raw, parts, where).items():
        name, part = owner, key
        if isinstance(value, dict) and owner == ANY_TENSOR:
            _second_form(value, tensors, f"{where}.{key}", key)
            continue
        if suffix := re.fullmatch(r"(.+)_(shape|dtype)", key, re.IGNORECASE):
            name, part = suffix[1], suffix[2].lower()
        if part == "shape":
            tensors.shapes[name] = read_shape(value, f"{where}.{key}")
        elif part == "dtype":
            tensors.dtypes[name] = dtype_name(value, f"{where}.{key}")
        elif owner == ANY_TENSOR and not closest(key.rpartition("_")[2], parts[:2], 0.8):
            tensors.values[key] = _number(value)
        elif part == "value":
            tensors.values[name] = _number(value)
        elif part != "description":
            raise UserError(f"{where}: unknown key {key!r}.{suggestion(key.rpartition('_')[2], parts)}")
    return tensors


def _number(value: Any) -> Any:
    """A number that was written in quotes, as a number; anything else as it is."""
    if isinstance(value, str) and re.fullmatch(r"[-+]?(\d{1,30}\.?\d*|\.\d+)([eE][-+]?\d+)?", value.strip()):
        return int(value) if value.strip().lstrip("+-").isdecimal() else float(value)
    return value


def _respelled(value: Any, vocabulary: Collection[str], is_dtype: bool = False) -> Any:
    """`value` with each dtype spelled as the operator's own code spells it, or else as torch does."""
    if isinstance(value, dict):
        entries = {key.lower() if key.lower() in ("shape", "dtype", "default") else key: v for key, v in value.items()}
        return {k: _respelled(v, vocabulary, is_dtype or k.endswith("dtype")) for k, v in entries.items()}
    if not is_dtype or not isinstance(value, str) or value in vocabulary or not (proper := find_dtype(value)):
        return value
    own = sorted(word for word in vocabulary if find_dtype(word) == proper)
    return own[0] if own and proper not in own else proper
