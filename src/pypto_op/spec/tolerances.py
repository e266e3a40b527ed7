"""SPEC.md's tolerance, which may differ by dtype and by output."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from pypto_op.errors import UserError, suggestion
from pypto_op.spec.dtypes import find_dtype
from pypto_op.spec.fields import StatedTolerance, fold_keys, read_fields


@dataclass(frozen=True)
class Tolerances:
    stated: dict[tuple[str, str], StatedTolerance] = field(default_factory=dict)  # by output and dtype; "" for any

    def of(self, output: str, own_dtype: str, dtypes: Sequence[str]) -> list[tuple[StatedTolerance, bool]]:
        """Those that apply, the nearest first, each with whether it names a dtype."""
        named = [(output, dtype) for dtype in (*dtypes, own_dtype, "") if output]
        keys = dict.fromkeys([*named, *(("", dtype) for dtype in (*dtypes, ""))])
        return [(self.stated[key], bool(key[1])) for key in keys if key in self.stated]

    @property
    def general(self) -> StatedTolerance:
        return self.stated.get(("", ""), StatedTolerance())

    @property
    def particular(self) -> list[tuple[tuple[str, str], float | None, float | None]]:
        return sorted((key, each.rtol, each.atol) for key, each in self.stated.items() if any(key))


def read_tolerances(raw: dict[str, Any], outputs: Collection[str], where: str, warnings: list[str]) -> Tolerances:
    stated: dict[tuple[str, str], StatedTolerance] = {}

    def read(entry: dict[str, Any], output: str, dtype: str, where: str) -> None:
        entry = fold_keys(entry, StatedTolerance.__struct_fields__, where)
        inner = {key: value for key, value in entry.items() if isinstance(value, dict)}
        inner = {key: value for key, value in inner.items() if key not in StatedTolerance.__struct_fields__}
        own = {key: value for key, value in entry.items() if key not in inner}
        for key in own:
            if key in outputs or find_dtype(key):
                raise UserError(f"{where}.{key}: expected bounds, as in {{rtol: 1e-3, atol: 1e-3}}")
        if own:
            if (output, dtype) in stated:
                raise UserError(f"{where}: this tolerance is given twice")
            stated[output, dtype] = _bounds(own, where, warnings)
        for key, value in inner.items():
            if key in outputs and not output:
                read(value, key, dtype, f"{where}.{key}")
            elif (proper := find_dtype(key)) and not dtype:
                read(value, output, proper, f"{where}.{key}")
            else:
                hint = suggestion(key, [*outputs, "float32", "float16", "bfloat16"])
                raise UserError(f"{where}: unknown key {key!r}, which is no dtype and no name under `outputs`.{hint}")

    read(raw, "", "", where)
    return Tolerances(stated)


def _bounds(raw: dict[str, Any], where: str, warnings: list[str]) -> StatedTolerance:
    """An unknown key is let by only beside both bounds."""
    tolerance = read_fields(raw, StatedTolerance, where, warnings)
    if None in (tolerance.rtol, tolerance.atol):
        read_fields(raw, StatedTolerance, where)
    for key in ("rtol", "atol"):
        if raw.get(key, 0) is None:
            raise UserError(f"{where}: {key} has no value")
    return tolerance
