"""Comparing one value with the golden's, by the comparator and the policy that `verify` uses."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch

from pypto_op.records.drift import Iteration, largest
from pypto_op.records.run import finite
from pypto_op.worker.drift.alignment.placement import Operands
from pypto_op.worker.drift.alignment.series import grouped
from pypto_op.worker.numerics.tolerance import Leniency, Policy, scale_of

# A mask, or the start of a running maximum, stands for minus infinity; each side picks its own number.
_MASKED, _SURELY_MASKED = -1e4, -1e9
_UNRELATED = 0.03  # of the value's largest element


class Difference(NamedTuple):
    problem: str  # empty for a match
    max_abs_diff: float
    max_rel_diff: float
    error: float  # the largest difference, as a share of the largest element; at most 1
    elements_match: bool  # those that both sides have


def compare_value(
    policy: Policy, operands: Operands, was_rounded: bool = True, noise: Callable[[], float] = lambda: 0.0
) -> Difference:
    """`noise` gives the golden's own rounding error."""
    own = policy.for_intermediate({operands.actual.dtype, operands.expected.dtype}, was_rounded)
    actual, expected = _comparable(operands.actual, operands.expected)

    def leniency() -> Leniency:
        rounding = noise() if expected.is_floating_point() else 0.0
        return Leniency(torch.full_like(expected, rounding) if rounding else None, scale_of(expected))

    comparison = own.judge(actual, expected, leniency).comparison
    size = float(expected.double().nan_to_num(0.0, 0.0, 0.0).abs().max()) if expected.numel() else 0.0
    error = min(comparison.max_diff / size, 1.0) if size else float(comparison.max_diff > 0)
    problem, error = (operands.shortfall, 1.0) if operands.shortfall else (comparison.problem(), error)
    return Difference(problem, comparison.max_diff, comparison.max_relative_diff, error, comparison.all_close)


def are_unrelated(actual: float, expected: float, size: float) -> bool:
    """One element rules out most placements, of which there may be thousands. This passes nothing."""
    return abs(actual - expected) > _UNRELATED * size and max(actual, expected) > _MASKED


def per_iteration(differences: Iterable[tuple[int, Difference]]) -> list[Iteration]:
    return [
        Iteration(
            same[0][0],
            largest(finite(each.max_abs_diff) for _, each in same),
            largest(finite(each.max_rel_diff) for _, each in same),
            not any(each.problem for _, each in same),
        )
        for same in sorted(grouped(differences, lambda pair: pair[0]), key=lambda same: same[0][0])
    ]


def _comparable(actual: torch.Tensor, expected: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    if not (actual.is_floating_point() or expected.is_floating_point()):
        return actual.long(), expected.long()
    actual, expected = actual.float(), expected.float()
    masked = (torch.maximum(actual, expected) <= _MASKED) & (torch.minimum(actual, expected) <= _SURELY_MASKED)
    return actual.masked_fill(masked, -math.inf), expected.masked_fill(masked, -math.inf)
