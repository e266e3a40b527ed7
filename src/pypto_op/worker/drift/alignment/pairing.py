"""Choosing, for each of the kernel's series, the golden's series and the placement that its values bear out."""

import itertools
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

import torch

from pypto_op.records.outcome import Site
from pypto_op.worker.drift.alignment.placement import Placement, placements
from pypto_op.worker.drift.alignment.series import Series, derived, grouped, split
from pypto_op.worker.drift.values import Captured

_TRIED_VALUES = 3  # from each end of a series, to tell placements apart
_TRIED_SPOTS, _FEWEST_PLACEMENTS = 1500, 8  # for each series of the golden

Agrees = Callable[[Placement, Captured], bool]


class Pairing:
    def __init__(self, kernel: list[Captured], agrees: Agrees) -> None:
        self._agrees = agrees
        self._carried: dict[Captured, frozenset[int]] = {}
        for value in kernel:
            self._carried[value] = frozenset(self._carrying_loops(value))
        self._scanning = {value.passes[loop].loop for value, loops in self._carried.items() for loop in loops}
        self._walking = set(_walking_loops(kernel))

    def pair(
        self, kernel: list[Series], golden: list[Captured], is_declared: bool = False, strict: Collection[Series] = ()
    ) -> dict[Series, Placement]:
        """`kernel` and `golden` have one name, which either may assign more than once.

        The `strict` series get no placement that could hide a fault.
        """
        own = split(golden)
        if is_declared and any(each.depth for each in own) and any(each.depth for each in kernel):
            own = [each for each in own if each.depth]  # a state that never changes must not pass for its start
        paired = {each: found for each in kernel if (found := self._borne_out(each, own, golden, each in strict))}
        if len(kernel) == len(own):
            _release_repeats(kernel, own, paired)
        # What agrees nowhere is wrong from the start, or has no counterpart. The last assignments belong together.
        for series in reversed(kernel):
            taken = [] if is_declared else list(paired.values())
            if series not in paired and (found := self._natural(series, own, taken)):
                paired[series] = found
        return paired

    def settled(self, placement: Placement) -> Placement:
        """Without the values that are only on their way to what the golden has."""
        for loop in sorted({loop for value in placement.spots for loop in self._carried[value]}, reverse=True):
            placement = self._without_partial_results(placement, loop)
        return placement

    def could_hide_a_fault(self, kernel: Series, placement: Placement) -> bool:
        """A square that is transposed, or a scan that runs the other way, may be either a choice or a mistake."""
        golden = placement.golden.origin or placement.golden
        scans = kernel.depth and golden.depth and kernel.first.passes[-1].loop in self._scanning
        if not scans or kernel.counts[-1] != golden.counts[-1]:
            return placement.transposes_a_square
        is_joined = placement.golden.depth < golden.depth
        in_step = not is_joined and all(spot.key[-1] == value.numbers[-1] for value, spot in placement.spots.items())
        return placement.transposes_a_square or not in_step

    def _borne_out(
        self, kernel: Series, own: list[Series], golden: list[Captured], is_strict: bool
    ) -> Placement | None:
        best, best_score = None, (False, 0.0)
        for placement in self._candidates(kernel, own, golden):
            if is_strict and self.could_hide_a_fault(kernel, placement):
                continue
            # A state of zeros agrees wherever it is placed.
            values = [value for value in placement.spots if not value.is_constant] or list(placement.spots)
            tried = dict.fromkeys(values[:_TRIED_VALUES] + values[-_TRIED_VALUES:])
            agreed = sum(self._agrees(placement, value) for value in tried)
            score = bool(agreed) and placement.coverage == 1, agreed / len(tried)
            if score > best_score:
                best, best_score = placement, score
            if score == (True, 1):
                break
        return best

    def _candidates(self, kernel: Series, own: list[Series], golden: list[Captured]) -> Iterator[Placement]:
        """A wrong value agrees with nothing, so the search is bounded."""
        ordered = _likeliest_first(kernel, own)
        others = (
            other
            for series in ordered
            for other in derived(series, golden)
            if not (kernel.first.write and other.depth == series.depth)  # what is stored is not what entered
        )
        limit = max(_TRIED_SPOTS // len(kernel.values), _FEWEST_PLACEMENTS)
        for series in itertools.chain(ordered, others):
            yield from map(self.settled, itertools.islice(placements(kernel, series), limit))

    def _natural(self, kernel: Series, own: list[Series], taken: list[Placement]) -> Placement | None:
        for series in _likeliest_first(kernel, own):
            if kernel.is_constant and not series.is_constant and kernel.depth != series.depth:
                continue  # an accumulator's start
            claimed = {spot for each in taken if each.golden is series for spot in each.spots.values()}
            if any(each.golden.origin is series and each.golden.depth < series.depth for each in taken):
                continue
            natural = [
                each
                for each in map(self.settled, placements(kernel, series, only_natural=True))
                if claimed.isdisjoint(each.spots.values()) and _is_consistent(each)
            ]
            if natural:
                return max(natural, key=lambda each: each.coverage)
        return None

    def _without_partial_results(self, placement: Placement, loop: int) -> Placement:
        """Where the golden does at once what a loop accumulates, only the loop's last pass has a counterpart."""
        kept = []
        for run in grouped(placement.spots, lambda value: _other_passes(value, loop)):
            spots = {placement.spots[value] for value in run}
            reduces = run[0].passes[loop].loop not in self._walking and len({spot.key for spot in spots}) == 1
            kept += run[-1:] if reduces or len(spots) == 1 else run
        wanted = set(kept)
        return replace(placement, spots={value: spot for value, spot in placement.spots.items() if value in wanted})

    def _carrying_loops(self, value: Captured) -> Iterator[int]:
        """The loops, by depth, from whose earlier passes the value is computed."""
        for parent in value.parents:
            shared = 0
            for ours, theirs in zip(value.passes, parent.passes, strict=False):
                if ours != theirs:
                    yield from [shared] if ours.loop == theirs.loop else []
                    break
                shared += 1
            yield from (loop for loop in self._carried[parent] if loop < shared)


def _walking_loops(kernel: list[Captured]) -> Iterator[Site]:
    """The loops whose passes store their results side by side, as a scan's do and a reduction's do not."""
    first_offsets: dict[object, tuple[int, ...]] = {}
    for value in kernel:
        for loop, each in enumerate(value.passes):
            run = value.site, value.name, each.loop, _other_passes(value, loop)
            if value.write and first_offsets.setdefault(run, value.write.offsets) != value.write.offsets:
                yield each.loop


def _other_passes(value: Captured, loop: int) -> tuple[int, ...]:
    return value.numbers[:loop] + value.numbers[loop + 1 :]


def _likeliest_first(kernel: Series, own: list[Series]) -> list[Series]:
    latest_first = own[::-1]
    return sorted(latest_first, key=lambda series: (series.counts != kernel.counts, abs(series.depth - kernel.depth)))


def _release_repeats(kernel: list[Series], own: list[Series], paired: dict[Series, Placement]) -> None:
    """An assignment that left its variable as it was must not pass for the golden's earlier one."""
    for earlier, later, counterpart in zip(kernel, kernel[1:], own[1:], strict=False):
        is_repeat = earlier in paired and later in paired and paired[earlier].golden is paired[later].golden
        if is_repeat and all(placement.golden is not counterpart for placement in paired.values()):
            del paired[later]


def _is_consistent(placement: Placement) -> bool:
    """Values that differ among themselves cannot all stand for the same elements."""
    return all(
        torch.equal(same[0].tensor, value.tensor)
        for same in grouped(placement.spots, placement.spots.get)
        for value in same[1:]
        if not value.write
    )
