"""Holding one call of an operation to device_limits.toml. Lint and a traced kernel both use this."""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from pypto_op.spec.chip_families import architecture

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

ITEM_SIZES = {"FP32": 4, "FP16": 2, "BF16": 2} | {
    f"{sign}INT{8 * size}": size for sign in ("", "U") for size in (1, 2, 4, 8)
}
_CHIP_NAMES = {"A2": "an A2 or A3", "A5": "an A5"}
# The dtypes to compute in, best first, in place of one that an operation does not take.
_FOR_FLOATS, _FOR_BYTES, _FOR_INTEGERS = ("FP32", "FP16"), ("INT16", "INT32", "FP32"), ("INT32", "FP32")
_EXACT_BITS = {"INT16": 15, "FP16": 11, "FP32": 24}


@dataclass(frozen=True)
class TensorType:
    dtype: str | None  # without DT_
    shape: tuple[int | None, ...] | None = None  # None for what is not known


@dataclass(frozen=True)
class OperationCall:
    name: str  # as in `pypto.<name>`
    data: tuple[TensorType, ...]
    index: TensorType | None = None  # the indices, or the condition
    to_dtype: str | None = None  # of a cast or a matrix product
    axis: int = -1
    tile: tuple[int | None, ...] = ()


@dataclass(frozen=True)
class Violation:
    rule: str
    problem: str
    legal_form: str


class _Limits(msgspec.Struct, forbid_unknown_fields=True):
    names: str
    source: str
    tested: str = ""
    dtypes: str = ""
    index_dtypes: str = ""
    results: dict[str, str] = {}
    a5_adds: str = ""
    added_in_9_1: str = ""
    a5_only: bool = False
    ranks: tuple[int, int] | None = None
    tile_bytes: int = 0
    tile_row_bytes: int = 0
    tile_multiple: int = 0
    whole_axis: bool = False


@cache
def _file() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@cache
def operations() -> dict[str, _Limits]:
    entries = msgspec.convert(_file()["operations"], list[_Limits])
    return {name: entry for entry in entries for name in entry.names.split()}


def violations(call: OperationCall, chips: Sequence[str], version: str) -> Iterator[Violation]:
    if not (limits := operations().get(call.name)):
        return
    for chip in dict.fromkeys(map(architecture, chips)):
        if limits.a5_only and chip != "A5":
            yield Violation("unsupported-operation", f"only an A5 has `{call.name}`", "for an A5, say `--chip A5`")
        yield from _cast(call, chip) if call.name == "cast" else _dtypes(call, limits, chip, version)
    yield from _result(call, limits)
    yield from _ranks(call, limits)
    yield from _tile(call, limits)


def _cast(call: OperationCall, chip: str) -> Iterator[Violation]:
    source, target = call.data[0].dtype if call.data else None, call.to_dtype
    if not source or not target or source == target or (route := _route(source, target, chip)) == []:
        return
    if route:
        form = f"cast through {' and then '.join(map(_spelt, route))}"
    elif source == "BOOL":
        form = "use `pypto.where(condition, 1.0, 0.0)`"
    else:
        form = "compare with zero, as in `pypto.ne(x, 0.0)`" if target == "BOOL" else "convert it outside the kernel"
    hint = _for_an_a5(chip != "A5" and _route(source, target, "A5") == [])
    yield Violation("unsupported-cast", f"{_CHIP_NAMES[chip]} cannot cast DT_{source} to DT_{target}", form + hint)


def _route(source: str, target: str, chip: str) -> list[str] | None:
    """The fewest dtypes to pass through. The table lists first those that lose least."""
    routes, seen = [[source]], {source}
    for route in routes:
        steps = _file()["casts"][chip].get(route[-1], "").split()
        if target in steps:
            return route[1:]
        routes += [[*route, step] for step in steps if step not in seen]
        seen.update(steps)
    return None


def _dtypes(call: OperationCall, limits: _Limits, chip: str, version: str) -> Iterator[Violation]:
    on_chip = f"{limits.dtypes} {limits.a5_adds if chip == 'A5' else ''}".split()
    allowed = [dtype for dtype in on_chip if not (version == "0.2.0" and dtype in limits.added_in_9_1.split())]
    for dtype in dict.fromkeys(operand.dtype for operand in call.data if limits.dtypes):
        if dtype and dtype not in allowed:
            who = "PyPTO 0.2.0" if dtype in on_chip else _CHIP_NAMES[chip]
            problem = f"{who} has no `{call.name}` on DT_{dtype}, only on {_listed(allowed)}"
            hint = _for_an_a5(chip != "A5" and dtype in limits.a5_adds.split())
            yield Violation("unsupported-dtype", problem, _cast_first(dtype, allowed, chip) + hint)
    dtype, allowed = call.index.dtype if call.index else None, limits.index_dtypes.split()
    if dtype and allowed and dtype not in allowed:
        what, form = ("condition", "compare first, as in `x > 0.0`") if "BOOL" in allowed else ("indices", "")
        problem = f"the {what} of `{call.name}` cannot be DT_{dtype}, only {_listed(allowed)}"
        yield Violation("unsupported-dtype", problem, form or _cast_first(dtype, allowed, chip))


def _cast_first(dtype: str, allowed: Sequence[str], chip: str) -> str:
    if dtype == "BOOL":
        return "make numbers of it first, with `pypto.where(condition, 1.0, 0.0)`"
    wanted = _FOR_FLOATS if "INT" not in dtype else _FOR_BYTES if dtype in ("INT8", "UINT8") else _FOR_INTEGERS
    for target in (each for each in (*wanted, *allowed) if each in allowed):
        if (route := _route(dtype, target, chip)) is not None:
            bits = _EXACT_BITS.get(target, 64) if dtype in ("INT32", "INT64") else 64
            caveat = f" (exact only below 2**{bits})" if bits < 64 else ""
            return f"cast to {' and then to '.join(map(_spelt, [*route, target]))} first{caveat}"
    return "convert it outside the kernel"


def _result(call: OperationCall, limits: _Limits) -> Iterator[Violation]:
    source = call.data[0].dtype if call.data else None
    if (allowed := limits.results.get(source or "", "").split()) and call.to_dtype not in (None, *allowed):
        problem = f"`{call.name}` on DT_{source} cannot give DT_{call.to_dtype}"
        yield Violation("unsupported-dtype", problem, f"ask for DT_{allowed[0]}, and cast the result")


def _ranks(call: OperationCall, limits: _Limits) -> Iterator[Violation]:
    least, most = limits.ranks or (0, math.inf)
    for rank in {len(operand.shape) for operand in call.data if operand.shape}:
        if not least <= rank <= most:
            form = "merge axes with `pypto.reshape`" if rank > most else "add an axis with `pypto.unsqueeze`"
            yield Violation("unsupported-rank", f"`{call.name}` takes {least} to {most} axes, not {rank}", form)


def _tile(call: OperationCall, limits: _Limits) -> Iterator[Violation]:
    shape = call.data[0].shape if call.data else None
    if not shape or len(call.tile) < len(shape) or not -len(shape) <= call.axis < len(shape):
        return
    used = [min(size or 0, length or 0) for size, length in zip(call.tile, shape, strict=False)]
    item_size = ITEM_SIZES.get(call.data[0].dtype or "", 0)
    for limit, sizes, what in ((limits.tile_bytes, used, "tile"), (limits.tile_row_bytes, used[-1:], "tile's row")):
        if limit and (held := math.prod(sizes) * item_size) > limit:
            problem = f"a {what} of `{call.name}` holds {held / 1024:g} KB, and the limit is {round(limit / 1024)} KB"
            yield Violation("tile-limit", problem, f"use at most {limit // item_size} elements for a {what}")
    axis = call.axis % len(shape)
    size, length = call.tile[axis], shape[axis]
    if size and limits.tile_multiple and size % limits.tile_multiple:
        problem = f"the tile of `{call.name}` is {size} on axis {axis}"
        yield Violation("tile-limit", problem, f"make it a multiple of {limits.tile_multiple}")
    if size and length and limits.whole_axis and size < length:
        problem = f"the tile of `{call.name}` is {size} on axis {axis}, which it must span"
        yield Violation("tile-limit", problem, f"make it at least {length}")


def _for_an_a5(is_allowed_there: bool) -> str:
    return ", or say `--chip A5` if the kernel is for an A5" if is_allowed_there else ""


def _spelt(dtype: str) -> str:
    return f"DT_{dtype}"


def _listed(dtypes: Sequence[str]) -> str:
    return ", ".join(map(_spelt, dtypes))
