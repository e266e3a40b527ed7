"""Which calls the winner for a case will serve, and so which cases it must pass."""

import dataclasses
from dataclasses import dataclass

from pypto_op.bench.trials import Trials, Workload
from pypto_op.spec import winners
from pypto_op.spec.cases import Case
from pypto_op.spec.folder import Operator
from pypto_op.spec.variations import Variation


@dataclass(frozen=True)
class WinnerScope:
    operator: Operator
    dtype: str
    serves: dict[str, list[tuple[int, int]]]
    others: list[tuple[Case, Variation]]  # beside the declared ones

    def cases_with(self, sizes: dict[str, int]) -> list[tuple[Case, Variation]]:
        others = [(case, dataclasses.replace(change, partition=sizes)) for case, change in self.others]
        return winners.declared_cases_with(self.operator, self.dtype, sizes) + others


def scope_of(trials: Trials, workload: Workload, rest: list[tuple[Case, Variation]]) -> WinnerScope:
    """An axis that SPEC.md calls dynamic goes from half its size to the greatest that is checked. Any other is fixed.

    `rest` are the other cases of the workload, whose scalars or values may differ where their shapes do not.
    """
    operator, tensors = trials.operator, workload.sizes.tensors
    longer = _longest_that_passes(trials, workload)
    far = trials.sizes_on(longer[1].apply(longer[0])).tensors if longer else tensors
    serves = {
        name: [_served_sizes(size, checked) for size, checked in zip(shape, far[name][1], strict=True)]
        for name, (_, shape) in tensors.items()
    }

    def is_served(case: Case, change: Variation) -> bool:
        theirs = trials.sizes_on(change.apply(case)).tensors
        axes = (pair for name, (_, shape) in theirs.items() for pair in zip(shape, serves[name], strict=True))
        return _kinds(theirs) == _kinds(tensors) and all(least <= size <= most for size, (least, most) in axes)

    others = [pair for pair in rest if is_served(*pair)] + ([longer] if longer else [])
    return WinnerScope(operator, winners.dtype_of(operator, workload.change.apply(workload.case)), serves, others)


def _served_sizes(tuned: int, also_checked: int) -> tuple[int, int]:
    """The least and the greatest. An odd size stands for the even one above it."""
    if tuned == also_checked:
        return tuned, tuned
    return (tuned + 1) // 2, max(tuned, also_checked + also_checked % 2)


def _longest_that_passes(trials: Trials, workload: Workload) -> tuple[Case, Variation] | None:
    manifest, (case, change) = trials.operator.manifest, workload.with_sizes(workload.sizes.chosen)
    dims = change.apply(case).dims
    for factor, less in (2, 1), (2, 0), (1, 1):  # odd if it may be, since a round workload leaves a block no tail
        sizes = {axis: factor * dims[axis] - less for axis in manifest.dynamic_axes if dims.get(axis, 0) > 1}
        other = case, dataclasses.replace(change, sizes=change.sizes | sizes)
        if sizes and manifest.admits(dims | sizes) and not trials.first_refusal([other]):
            return other
    return None


def _kinds(tensors: dict[str, tuple[str, list[int]]]) -> dict[str, tuple[str, int]]:
    return {name: (dtype, len(shape)) for name, (dtype, shape) in tensors.items()}
