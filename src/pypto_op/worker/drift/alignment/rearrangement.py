"""Recognising the golden's values in another layout, such as one head of a tensor that the golden keeps whole."""

import torch

from pypto_op.worker.drift.alignment.series import Series, grouped
from pypto_op.worker.drift.values import Captured

_TOLERANCE = 0.02  # of the largest element: enough for bfloat16, and far below the distance between unrelated rows
_FEWEST_ELEMENTS = 4  # in the longest row; a shorter one matches by chance
_MOST_STEPS = 2 << 30


def is_rearranged(kernel: Series, golden: list[Captured]) -> bool:
    """Whether each row of the kernel's is a piece of a line of the golden's, and no piece is left over."""
    values = [value for value in kernel.values if value.tensor.dim()]
    block = max((value.block or value.tensor.shape)[-1] for value in values) if values else 0
    if block < _FEWEST_ELEMENTS or kernel.is_constant or not golden:
        return False
    ours = _pieces([value.tensor for value in values], -1, block)
    limit = _TOLERANCE * max(value.size for value in golden)
    # A square may be transposed by mistake, so only its rows count.
    is_square = any(value.tensor.squeeze().shape[-2:] == (block, block) for value in values)
    axes = 1 if is_square else min(value.tensor.dim() for value in golden)
    for axis in range(-1, -1 - axes, -1):
        theirs = _pieces([value.tensor for value in golden], axis, block)
        if ours.keys() == theirs.keys() and all(_are_same_rows(ours[n], theirs[n], limit) for n in ours):
            return True
    return False


def has_other_column_order(actual: torch.Tensor, expected: torch.Tensor) -> bool:
    """As when the golden gathers the even columns before the odd ones."""
    if not actual.dim() or actual.shape != expected.shape or actual.shape[-1] < _FEWEST_ELEMENTS:
        return False
    return actual.float().sort().values.equal(expected.float().sort().values)


def _pieces(tensors: list[torch.Tensor], axis: int, block: int) -> dict[int, torch.Tensor]:
    """The distinct lines along an axis, cut into blocks, by their length."""
    cut = [piece for tensor in tensors if tensor.numel() for piece in tensor.movedim(axis, -1).split(block, -1)]
    rows = [piece.float().nan_to_num().reshape(-1, piece.shape[-1]) for piece in cut]
    return {same[0].shape[1]: torch.cat(same).unique(dim=0) for same in grouped(rows, lambda each: each.shape[1])}


def _are_same_rows(ours: torch.Tensor, theirs: torch.Tensor, limit: float) -> bool:
    if len(ours) * theirs.numel() > _MOST_STEPS:
        return False
    is_near = torch.cdist(ours, theirs, p=torch.inf) <= limit
    return bool(is_near.any(0).all() and is_near.any(1).all())
