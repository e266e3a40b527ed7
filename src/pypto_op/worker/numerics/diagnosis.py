"""Where the wrong elements lie, and what that suggests. No clue holds a value of the golden."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from pypto_op.records.reasons import Reason, Region, Span
from pypto_op.worker.numerics.compare import Comparison, dtype_name

MAP_CELLS = 128

Mask = NDArray[np.bool_]
Blocks = Mapping[int, Collection[int]]  # the blocks in which the kernel walks an axis, by the length of the axis


def diagnose(comparison: Comparison, unwritten: torch.Tensor | None, blocks: Blocks) -> list[Reason]:
    """`unwritten` marks elements that still hold the poison."""
    if comparison.tolerance_mask is None or not comparison.out_of_tolerance_count:
        return []
    wrong = ~comparison.tolerance_mask.numpy()
    actual, expected = _real(comparison.first), _real(comparison.second)
    missing = wrong & unwritten.numpy() if unwritten is not None else np.zeros_like(wrong)
    broken = wrong & ~missing & ~np.isfinite(actual)
    zeros = wrong & ~missing & (actual == 0)
    rest = wrong & ~missing & ~broken
    clues = []
    if missing.any():
        clues.append(Reason.of("poisoned", region=locate(missing, blocks)))
    if broken.any():
        clues.append(Reason.of("not_finite", region=locate(broken, blocks)))
    if rest.any():
        with np.errstate(all="ignore"):
            pattern = Reason("zero") if (zeros == rest).all() else _pattern(comparison, actual, expected, rest)
        clues.append(Reason.of(pattern.code, region=locate(rest, blocks), **pattern.fields))
    return clues


def locate(mask: Mask, blocks: Blocks) -> Region:
    hits: list[Any] = [np.moveaxis(mask, axis, 0).reshape(size, -1).any(axis=1) for axis, size in enumerate(mask.shape)]
    spans = {axis: span for axis, hit in enumerate(hits) if not hit.all() and (span := _span(axis, hit, blocks))}
    box = math.prod(int(hit.sum()) if axis in spans else len(hit) for axis, hit in enumerate(hits))
    count, first = int(mask.sum()), list(map(int, np.unravel_index(mask.argmax(), mask.shape)))
    return Region(mask.ndim, count, mask.size, first, list(spans.values()), count >= 0.9 * box)


def error_map(comparison: Comparison, not_finite: int) -> list[bytes]:
    """Rows of at most MAP_CELLS cells, each the worst of the elements that it covers."""
    if comparison.diff_tensor is None or comparison.tolerance_mask is None or not comparison.total_elements:
        return []
    limit = comparison.atol + comparison.rtol * torch.from_numpy(_real(comparison.second)).abs().nan_to_num(0, 0, 0)
    decades = (comparison.diff_tensor / limit.clamp(min=1e-30)).log10().nan_to_num(0).clamp(0, 99)
    levels = torch.where(comparison.diff_tensor.isinf(), not_finite, 1 + decades.floor())
    grid = torch.atleast_2d(levels * ~comparison.tolerance_mask).flatten(0, -2)
    cells = [min(size, MAP_CELLS) for size in grid.shape]
    return [bytes(row) for row in torch.nn.functional.adaptive_max_pool2d(grid[None], cells)[0].byte().tolist()]


def _span(axis: int, hit: Mask, blocks: Blocks) -> Span | None:
    places, length = np.flatnonzero(hit), len(hit)
    first, last = int(places[0]), int(places[-1])
    if len(places) != last - first + 1:
        steps = set(np.diff(places).tolist())
        if len(steps) == 1 and len(places) > 2:
            return Span(axis, length, first, last, step=steps.pop())
        return Span(axis, length, first, last, listed=places.tolist()) if len(places) <= 4 else None
    aligned = (block for block in sorted(blocks.get(length, ())) if 1 < block < length and first % block == 0)
    block = next((block for block in aligned if last == length - 1 or len(places) == block), 0)
    return Span(axis, length, first, last, block=block)


def _pattern(comparison: Comparison, actual: NDArray[Any], expected: NDArray[Any], wrong: Mask) -> Reason:
    got, wanted = actual[wrong], expected[wrong]
    is_float = comparison.second.is_floating_point()
    step = torch.finfo(comparison.second.dtype).eps if is_float else 0

    def explains(candidate: NDArray[Any]) -> bool:
        return bool((np.abs(got - candidate) <= 0.02 * np.abs(got - wanted) + 2 * step * np.abs(got)).all())

    if not np.isfinite(wanted).all():
        return Reason("wrong")
    if (np.abs(got - wanted) <= (step * np.maximum(np.abs(wanted), np.abs(got)) if is_float else 1)).all():
        name = dtype_name(comparison.second).replace("bfloat", "bf").replace("float", "fp")
        return Reason.of("one_step", dtype=name) if is_float else Reason("off_by_one")
    if len(got) > 2:
        factor, offset = float(np.median(got / wanted)), float(np.median(got - wanted))
        if explains(wanted * factor) and np.ptp(wanted) > 0:
            return Reason("negated") if round(factor, 2) == -1 else Reason.of("scaled", factor=factor)
        if explains(wanted + offset) and np.ptp(wanted) > 0 and np.ptp(got) > 0:
            return Reason.of("offset", offset=offset)
        is_square = expected.ndim > 1 and expected.shape[-1] == expected.shape[-2]
        if is_square and explains(expected.swapaxes(-1, -2)[wrong]):
            return Reason("transposed")
        for axis, shift in ((axis, shift) for axis in range(expected.ndim) for shift in (1, -1)):
            if explains(np.roll(expected, shift, axis)[wrong]):
                return Reason.of("shifted", shift=shift, axis=axis)
        by_row = expected * np.median(np.nan_to_num(actual / expected, nan=1), axis=-1, keepdims=True)
        if expected.ndim > 1 and expected.shape[-1] > 2 and explains(by_row[wrong]):
            return Reason("rows_scaled")
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    for name, coarser in (("fp16", 2.0**-10), ("bf16", 2.0**-7)):
        if 0 < step < coarser and (np.abs(got - wanted) <= coarser * largest).all():
            return Reason.of("coarser_rounding", dtype=name)
    return Reason("wrong")


def _real(tensor: torch.Tensor) -> NDArray[Any]:
    return (tensor.abs() if tensor.is_complex() else tensor).double().numpy()
