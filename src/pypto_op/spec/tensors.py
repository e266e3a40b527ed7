"""What SPEC.md says of each input and output."""

import contextlib
import math
import re
from collections.abc import Mapping
from typing import Any, Literal, get_args

import msgspec
from msgspec.structs import replace

from pypto_op.errors import UserError, closest, suggestion
from pypto_op.spec.dtypes import dtype_name
from pypto_op.spec.expressions import Shape, evaluate, parse, read_shape
from pypto_op.spec.fields import fold_keys, is_comment, read_fields

Kind = Literal["lengths", "offsets", "indices", "mask", "integers"]
Range = tuple[float | str, float | str]  # of integers, a bound may be a formula over the dimensions

COUNTING_KINDS = ("lengths", "offsets", "indices")
_SAME_AS = re.compile(r"(?:the )?same[ _]as[ (]*(\w+)\)?", re.IGNORECASE)


class TensorEntry(msgspec.Struct):
    """An input or an output."""

    shape: Shape | str | None = None
    dtype: str | list[str] | None = None
    range: Range | None = None
    kind: str = ""
    inplace: bool = False
    optional: bool = False
    constant: bool = False
    into: str = ""
    valid_shape: Shape | str | None = None
    description: str = ""


class TensorSpec(msgspec.Struct, frozen=True):
    shape: Shape | str | None = None
    dtype: str | None = None  # the first of `dtypes`, or that of the input `same_as`
    range: Range | None = None
    inplace: bool = False
    description: str = ""
    constant: bool = False  # of an output: it is meant to hold one value, or none that is finite
    kind: Kind | None = None
    optional: bool = False
    dtypes: tuple[str, ...] = ()
    same_as: str = ""
    into: str = ""  # of an output of indices: the input whose values they pick
    valid_shape: Shape | None = None  # what lies outside it is unspecified

    def bounds(self, sizes: Mapping[str, Any] = {}, where: str = "SPEC.md") -> tuple[float, float] | None:
        if self.range is None:
            return None
        low, high = (evaluate(each, sizes, where) if isinstance(each, str) else each for each in self.range)
        return low, high


def read_signature(
    raw: dict[str, Any] | list[dict[str, Any]],
    where: str,
    warnings: list[str],
    inputs: Mapping[str, TensorSpec] | None = None,
) -> dict[str, TensorSpec]:
    """The outputs, if the `inputs` are given, and else the inputs."""
    if isinstance(raw, list):
        raw = _by_name(raw, where)
    entries = {name: entry for name, entry in raw.items() if not is_comment(name, entry)}
    specs = {name: _tensor(entry, f"{where}.{name}", warnings) for name, entry in entries.items()}
    for name, spec in specs.items():
        specs[name] = _following(spec, specs if inputs is None else inputs, f"{where}.{name}")
        (_check_input if inputs is None else _check_output)(specs[name], f"{where}.{name}")
    return specs


def read_range(raw: Any, where: str) -> tuple[float, float]:
    if isinstance(raw, dict):
        bounds = fold_keys(raw, ("min", "max"), where)
        raw = [bounds.get("min"), bounds.get("max")]
    try:
        low, high = msgspec.convert(raw, tuple[float, float], strict=False)
    except msgspec.ValidationError:
        raise UserError(f"{where}: expected [lowest, highest], got {raw!r:.60}") from None
    if not low <= high:
        raise UserError(f"{where}: the lowest value {low:g} is above the highest, {high:g}")
    return low, high


def _by_name(raw: list[dict[str, Any]], where: str) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for written in raw:
        entry = fold_keys(written, ["name"], where)
        if "name" not in entry:
            raise UserError(f"{where}: each entry of the list needs a name")
        name = str(entry.pop("name"))
        if name in entries:
            raise UserError(f"{where}: {name!r} is listed twice")
        entries[name] = entry
    return entries


def _tensor(raw: Any, where: str, warnings: list[str]) -> TensorSpec:
    spellings = {"value_range": "range", "in_place": "inplace"}
    fields = {spellings.get(key, key): value for key, value in fold_keys(raw, spellings, where).items()}
    entry = read_fields(fields, TensorEntry, where, warnings)
    kind: Any = entry.kind.strip().lower() or None
    if kind and kind not in get_args(Kind):
        if closest(kind, get_args(Kind)):
            raise UserError(f"{where}: unknown kind {entry.kind!r}.{suggestion(kind, get_args(Kind))}")
        warnings.append(
            f"{where}: the kind {entry.kind!r} is none of {', '.join(get_args(Kind))}, so it is not applied"
        )
        kind = None
    same = _SAME_AS.fullmatch(entry.dtype.strip()) if isinstance(entry.dtype, str) else None
    written = [] if same else [entry.dtype] if isinstance(entry.dtype, str) else entry.dtype or []
    dtypes = tuple(dict.fromkeys(dtype_name(each, f"{where}.dtype") for each in written if each))
    return TensorSpec(
        shape=None if entry.shape is None else read_shape(entry.shape, f"{where}.shape"),
        dtype=next(iter(dtypes), "int32" if kind in COUNTING_KINDS else "bool" if kind == "mask" else None),
        range=entry.range and _range(entry.range, f"{where}.range"),
        inplace=entry.inplace,
        description=entry.description,
        constant=entry.constant,
        kind=kind,
        optional=entry.optional,
        dtypes=dtypes if len(dtypes) > 1 else (),
        same_as=same[1] if same else "",
        into=entry.into,
        valid_shape=None if entry.valid_shape is None else read_shape(entry.valid_shape, f"{where}.valid_shape"),
    )


def _range(raw: Range, where: str) -> Range:
    def bound(written: float | str) -> float | str:
        with contextlib.suppress(ValueError):
            return float(written)
        parse(str(written), where)
        return written

    low, high = map(bound, raw)
    return (low, high) if isinstance(low, str) or isinstance(high, str) else read_range([low, high], where)


def _following(spec: TensorSpec, inputs: Mapping[str, TensorSpec], where: str) -> TensorSpec:
    """With the dtype of the input that it names."""
    if spec.into and spec.into not in inputs:
        raise UserError(f"{where}.into: there is no input {spec.into!r}.{suggestion(spec.into, inputs)}")
    seen: list[str] = []
    while name := (inputs[seen[-1]] if seen else spec).same_as:
        if name not in inputs:
            raise UserError(f"{where}.dtype: there is no input {name!r}.{suggestion(name, inputs)}")
        if name in seen:
            raise UserError(f"{where}.dtype: `same as` leads back to {name!r}; give that input a dtype")
        seen.append(name)
    return replace(spec, same_as=seen[-1], dtype=inputs[seen[-1]].dtype) if seen else spec


def _check_input(spec: TensorSpec, where: str) -> None:
    is_integer = "int" in (spec.dtype or "")
    if spec.kind in COUNTING_KINDS and not (is_integer and spec.range):
        example = {"lengths": "[0, S]", "offsets": "[0, T]", "indices": "[0, N - 1]"}[str(spec.kind)]
        raise UserError(f"{where}: {spec.kind} need an integer dtype and a range, such as {example}")
    if not is_integer and any(isinstance(bound, str) for bound in spec.range or ()):
        raise UserError(f"{where}.range: expected two numbers; a formula can bound only an input of an integer dtype")
    if is_integer and spec.kind and any(bound in (math.inf, -math.inf) for bound in spec.range or ()):
        raise UserError(f"{where}.range: {spec.kind} need finite bounds")
    if spec.into:
        raise UserError(f"{where}: `into` is for an output of indices")
    if spec.valid_shape is not None and not spec.inplace:
        raise UserError(f"{where}: `valid_shape` is for an output, or an input with `inplace: true`")


def _check_output(spec: TensorSpec, where: str) -> None:
    if spec.kind not in (None, "indices"):
        raise UserError(f"{where}: the only kind of output is `indices`")
    if spec.into and not spec.kind:
        raise UserError(f"{where}: `into` needs `kind: indices` beside it")
    if spec.optional:
        raise UserError(f"{where}: only an input can be optional")
    if spec.dtypes:
        raise UserError(f"{where}.dtype: an output has one dtype, or that of an input, as in `same as x`")
