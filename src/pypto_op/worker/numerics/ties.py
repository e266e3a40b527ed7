"""Telling indices that pick the same values as the golden's from indices that are wrong."""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from pypto_op.worker.checks.provenance import Interceptor

# By torch's operation, where the axis is among its arguments.
_AXIS_POSITION = {"topk": 2, "kthvalue": 2, "sort": 1, "argsort": 1, "argmax": 1, "argmin": 1, "max": 1, "min": 1}
_COMPUTED_RTOL = 1e-5  # float32's tolerance: the kernel computes the ranked values too, and rounds in its own way


@dataclass(frozen=True)
class Ranking:
    """Values that are ordered along one axis, and the indices that came of it."""

    values: torch.Tensor
    axis: int
    indices: torch.Tensor | None = None

    @property
    def rows(self) -> torch.Tensor:
        return self.values.double().movedim(self.axis, -1)

    def by_row(self, indices: torch.Tensor) -> torch.Tensor:
        moved = indices.movedim(self.axis, -1) if indices.dim() == self.values.dim() else indices
        return moved.long().reshape(*self.rows.shape[:-1], -1)

    def explains(self, output: torch.Tensor) -> bool:
        """Whether these are the values that `output` picks from."""
        if not (self.values.dim() and self.values.numel() and output.numel()):
            return False
        *rows, length = self.rows.shape
        if output.numel() % math.prod(rows) or not 0 <= output.min() <= output.max() < length:
            return False
        if self.indices is None:
            is_alike = output.dim() == self.values.dim()
            return rows == list(output.movedim(self.axis, -1).shape[:-1] if is_alike else output.shape)
        ranked, picked = self.by_row(self.indices), self.by_row(output)
        first, last = ranked[..., : picked.shape[-1]], ranked[..., -picked.shape[-1] :]  # of a whole sort
        return any(map(picked.equal, (first, last, last.flip(-1))))


def rankings_in(run: Callable[[], object]) -> list[Ranking]:
    """Each top-k, sort and arg-reduction that `run` makes."""
    found = []

    def watch(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        result, name = function(*args, **kwargs), function.overloadpacket.__name__
        if name in _AXIS_POSITION and (name.startswith("arg") or isinstance(result, tuple)):
            default = None if name in ("argmax", "argmin") else -1
            axis = kwargs.get("dim", next(iter(args[_AXIS_POSITION[name] :]), default))
            values, indices = args[0].detach().clone(), result[1] if isinstance(result, tuple) else result
            found.append(Ranking(values.flatten() if axis is None else values, axis or 0, indices.clone()))
        return result

    with Interceptor(watch), contextlib.suppress(Exception):
        run()
    return found


def along_any_axis(values: torch.Tensor) -> list[Ranking]:
    return [Ranking(values, axis) for axis in reversed(range(values.dim()))]


def resolved(
    actual: torch.Tensor,
    expected: torch.Tensor,
    rankings: Sequence[Ranking],
    inputs: Sequence[torch.Tensor],
    any_order: bool = False,
) -> torch.Tensor:
    """`actual`, with the golden's index wherever its own picks an equal value, and is not picked twice."""
    found = [_resolved(each, actual, expected, inputs, any_order) for each in rankings if each.explains(expected)]
    return max(found, key=lambda each: int((each != actual).sum()), default=actual)


def has_ties(expected: torch.Tensor, rankings: Sequence[Ranking]) -> bool:
    """Whether other indices would pick the same values."""
    for ranking in (each for each in rankings if each.explains(expected)):
        picked, ordered = ranking.rows.gather(-1, ranking.by_row(expected)), ranking.rows.sort().values.contiguous()
        if (torch.searchsorted(ordered, picked, right=True) - torch.searchsorted(ordered, picked) > 1).any():
            return True
    return False


def _resolved(
    ranking: Ranking, actual: torch.Tensor, expected: torch.Tensor, inputs: Sequence[torch.Tensor], any_order: bool
) -> torch.Tensor:
    values, ours, theirs = ranking.rows, ranking.by_row(actual), ranking.by_row(expected)
    inside = ours.clamp(0, values.shape[-1] - 1)
    if any_order:  # the golden's n-th largest goes with the kernel's
        ranks = values.gather(-1, inside).argsort(stable=True).argsort()
        theirs = theirs.gather(-1, values.gather(-1, theirs).argsort(stable=True)).gather(-1, ranks)
    is_given = any(each.double().equal(ranking.values.double()) for each in inputs)
    rtol, atol = (0, 0) if is_given or not ranking.values.is_floating_point() else (_COMPUTED_RTOL, 2.0**-126)
    is_equal = torch.isclose(values.gather(-1, inside), values.gather(-1, theirs), rtol, atol)
    counts = torch.zeros_like(values).scatter_add(-1, inside, torch.ones_like(inside).double())
    result = torch.where(is_equal & (counts.gather(-1, inside) == 1) & (inside == ours), theirs, ours).to(actual.dtype)
    return result.movedim(-1, ranking.axis) if expected.dim() == values.dim() else result.reshape(expected.shape)
