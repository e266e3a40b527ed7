"""The rule that decides whether two elements match, applied to blocks that fit in the processor's cache."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

BLOCK_ELEMENTS = 1 << 16
_SQUARABLE = 1e15  # in float32, and summed over a block

Array = NDArray[Any]


class Block(NamedTuple):
    """Flat arrays that are valid only until the next block is drawn."""

    diff: Array  # 0 where NaNs or infinities match, infinite where they do not
    wrong: Array | None  # None when every element matches
    magnitude: Array  # of the second tensor
    largest_diff: float
    matching_nans: int = 0


def compare_blocks(
    first: torch.Tensor, second: torch.Tensor, rtol: float, atol: float, slack: torch.Tensor | None = None
) -> Iterator[Block]:
    """An element matches within atol + rtol * |second|, plus its own `slack`. `rtol` never applies to integers."""
    dtype = torch.promote_types(_working_dtype(first.dtype), _working_dtype(second.dtype))
    scratch = np.empty((3, min(first.numel(), BLOCK_ELEMENTS)), np.float32)
    for index in _block_indices(tuple(first.shape)):
        a, b = _flat(first[index], dtype), _flat(second[index], dtype)
        room = atol if slack is None else atol + _flat(slack[index], torch.float64)
        with np.errstate(all="ignore"):
            if a.dtype.kind in "iu":
                block = _integers(a, b, room)
            else:
                quick = _float32(a, b, rtol, atol, scratch) if dtype == torch.float32 and slack is None else None
                block = quick or _any_floats(a, b, rtol, room)
        yield block


def _float32(a: Array, b: Array, rtol: float, atol: float, scratch: Array) -> Block | None:
    """The usual cases, with no allocation. None for a block that needs float64."""
    diff, magnitude, limit = scratch[:, : a.size]
    largest = float(np.abs(np.subtract(a, b, out=diff), out=diff).max())
    np.abs(b, out=magnitude)
    if largest <= min(atol, _SQUARABLE):
        return Block(diff, None, magnitude, largest)
    np.add(np.multiply(magnitude, rtol, out=limit), atol, out=limit)
    if not largest <= _SQUARABLE:
        if math.isfinite(largest) or not magnitude.max() + limit.max() <= _SQUARABLE:
            return None
        largest = math.inf  # only the first tensor is not finite, as when an output was never written
        np.fmin(diff, largest, out=diff)
    wrong = diff > limit
    return Block(diff, wrong if wrong.any() else None, magnitude, largest)


def _any_floats(a: Array, b: Array, rtol: float, atol: float | Array) -> Block:
    a, b = (values.astype(np.result_type(values, np.float64)) for values in (a, b))
    both_nan = np.isnan(a) & np.isnan(b)
    finite = np.isfinite(a) & np.isfinite(b)
    same = both_nan | (a == b)
    diff = np.where(same, 0.0, np.where(finite, np.abs(a - b), np.inf))
    magnitude = np.where(finite, np.abs(b), 1.0)
    wrong = ~same & ~(finite & (diff <= atol + rtol * magnitude))
    return Block(diff, wrong if wrong.any() else None, magnitude, float(diff.max()), int(both_nan.sum()))


def _integers(a: Array, b: Array, atol: float | Array) -> Block:
    # The larger less the smaller always fits in 64 unsigned bits, where a float would lose the last digits.
    diff = (np.maximum(a, b) - np.minimum(a, b)).view(np.uint64)
    wrong = diff > np.minimum(np.floor(atol), 2.0**63).astype(np.uint64)
    rounded = diff.astype(np.float64)
    return Block(rounded, wrong if wrong.any() else None, np.abs(b.astype(np.float64)), float(rounded.max()))


def _working_dtype(dtype: torch.dtype) -> torch.dtype:
    if dtype.is_complex:
        return torch.complex128
    if dtype.is_floating_point:
        return dtype if dtype == torch.float64 else torch.float32
    return torch.int64


def _flat(block: torch.Tensor, dtype: torch.dtype) -> Array:
    block = block.detach().cpu().resolve_conj().resolve_neg()
    is_unsigned = str(block.dtype) == "torch.uint64" and dtype == torch.int64
    return (block if is_unsigned else block.to(dtype)).reshape(-1).numpy()


def _block_indices(shape: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    """Indices that cut a tensor of any strides into blocks, in row-major order."""
    if math.prod(shape) <= BLOCK_ELEMENTS:
        yield from [()] if math.prod(shape) else []
    elif (rows := BLOCK_ELEMENTS // math.prod(shape[1:])) > 0:
        yield from ((slice(start, start + rows),) for start in range(0, shape[0], rows))
    else:
        yield from ((row, *rest) for row in range(shape[0]) for rest in _block_indices(shape[1:]))
