"""In a child process: finding the first value that drifts, with nothing to go by but the names on both sides."""

import torch

from pypto_op.records.drift import Drift, Findings, Unpaired
from pypto_op.records.outcome import Site
from pypto_op.records.run import CaseResult
from pypto_op.worker.drift import describe
from pypto_op.worker.drift.alignment.placement import Layout, Operands, Placement, Spot
from pypto_op.worker.drift.alignment.rearrangement import has_other_column_order, is_rearranged
from pypto_op.worker.drift.alignment.series import Series, grouped, split
from pypto_op.worker.drift.blame import Blame
from pypto_op.worker.drift.difference import compare_value
from pypto_op.worker.drift.experiment import Experiment
from pypto_op.worker.drift.skipped import repeated_load, skipped_pass
from pypto_op.worker.drift.values import Captured
from pypto_op.worker.verification.outputs import Pair

_SAME_DIRECTION = 0.9999


class DriftSearch:
    """`verdict` is verify's, on the kernel as it is: it alone says which outputs are wrong."""

    def __init__(self, experiment: Experiment, verdict: CaseResult) -> None:
        self._experiment, self._verdict = experiment, verdict
        self._values = [value for value in experiment.kernel if value.label is None]
        self._series = split(self._values)
        self._golden = [value for value in experiment.golden if value.label is None]
        wrong = {leaf.name: leaf for leaf in verdict.leaves if leaf.mismatch}
        self._wrong = [(pair, wrong[pair.name]) for pair in experiment.outputs if pair.name in wrong]
        stores = {each: pair for each in self._series if (pair := self._output_of(each))}
        named = [each for each in self._series if each not in stores]
        self._paired = self._pair_outputs(stores) | self._pair_names(named, strict=set())
        self._differences = experiment.differences(self._paired)
        self._ambiguous = self._unconfirmed() if self._wrong else set()
        if self._ambiguous:
            names = {each.name for each in self._ambiguous}
            again = [each for each in named if each.name in names]
            self._paired = {each: placement for each, placement in self._paired.items() if each not in again}
            self._paired |= self._pair_names(again, self._ambiguous)
            self._differences = experiment.differences(self._paired)
        self._rearranged = {each for each in named if self._is_only_rearranged(each)}
        self._paired = {each: placement for each, placement in self._paired.items() if each not in self._rearranged}
        self._differences = experiment.differences(self._paired)
        self._ambiguous -= self._rearranged
        for series, pair in stores.items():
            if all(pair is not other for other, _ in self._wrong):  # verify decides whether an output is right
                for value in self._differences.keys() & set(series.values):
                    self._differences[value] = self._differences[value]._replace(problem="", error=0.0)
        self._blame = Blame(self._values, self._series, self._differences, self._output_error())

    def findings(self) -> Findings:
        values = [
            describe.compared(self._paired[each], self._differences, self._blame.status(each), self._blame.onset(each))
            for each in self._series
            if each in self._paired
        ]
        drift = self._first_drift()
        named = [value for value in values if drift and (value.name, value.line) == (drift.name, drift.line)]
        if drift and named and all(value.status == "matches" for value in named):  # the fault is in what is missing
            for value in values:
                value.status = "inherits" if value.status == "drifts" else value.status
            named[-1].status, named[-1].onset = "drifts", drift.iteration
        ambiguous = ", ".join(dict.fromkeys(each.name for each in self._series if each in self._ambiguous))
        notes = [f"{ambiguous} would match if transposed, or taken in another order"] if ambiguous else []
        return Findings(drift, values, self._unpaired(), notes)

    def _output_of(self, series: Series) -> Pair | None:
        write = series.first.write
        if not (write and write.address):
            return None
        for pair in self._experiment.outputs:
            is_same = pair.actual.data_ptr() == write.address and pair.actual.is_contiguous()
            if is_same and pair.expected.numel() == torch.Size(write.shape).numel():
                return pair
        return None

    def _pair_outputs(self, stores: dict[Series, Pair]) -> dict[Series, Placement]:
        paired = {}
        for series, pair in stores.items():
            is_cleared = series.is_constant and sum(other is pair for other in stores.values()) > 1
            if not is_cleared and (placement := _stored_at(series, pair)).spots:
                paired[series] = self._experiment.pairing.settled(placement)
        return paired

    def _pair_names(self, series: list[Series], strict: set[Series]) -> dict[Series, Placement]:
        by_name = {same[0].name: same for same in grouped(self._golden, lambda value: value.name)}
        paired: dict[Series, Placement] = {}
        for same in grouped(series, lambda each: each.name):
            paired |= self._experiment.pairing.pair(same, by_name.get(same[0].name, []), strict=strict)
        return paired

    def _unconfirmed(self) -> set[Series]:
        """The series that match only transposed or in another order, with no plain match computed from them."""
        hides = self._experiment.pairing.could_hide_a_fault
        ambiguous = {each for each, placement in self._paired.items() if hides(each, placement)}
        unsure = {value for each in ambiguous for value in each.values}
        confirmed: set[Captured] = set()
        for value in reversed(self._values):
            difference = self._differences.get(value)
            is_witness = difference and value not in unsure and value.tensor.any()
            if (is_witness or value in confirmed) and not (difference and difference.problem):
                confirmed.update(value.parents)
        return {each for each in ambiguous if all(value.is_constant or value not in confirmed for value in each.values)}

    def _is_only_rearranged(self, series: Series) -> bool:
        """Where both sides have the same loops and axes, another order is no layout, and may be the very fault."""
        placement = self._paired.get(series)
        if not placement or not any(self._differences[value].problem for value in placement.spots):
            return False
        golden = placement.golden.origin or placement.golden
        has_same_axes = golden.first.tensor.squeeze().dim() == series.first.tensor.squeeze().dim()
        loops = [at for at, count in enumerate(series.counts) if [count] == golden.counts[-1:]]
        has_same_loops = golden.counts == series.counts or loops == [series.depth - 1]
        if not any(value.parents for value in series.values):  # a load cannot mix up its columns
            operands = map(placement.operands, placement.spots)
            if all(has_other_column_order(each.actual, each.expected) and not each.shortfall for each in operands):
                return True
        if has_same_loops or (has_same_axes and not golden.depth):
            return False
        return is_rearranged(series, golden.values)

    def _output_error(self) -> float | None:
        if not self._verdict.leaves:
            return None
        errors = [
            compare_value(self._experiment.policy, Operands(pair.actual, pair.expected)).error
            for pair, _ in self._wrong
            if pair.actual.shape == pair.expected.shape
        ]
        return max(errors, default=0.0)

    def _first_drift(self) -> Drift | None:
        placements = {value: each for each in self._paired.values() for value in each.spots}
        origin = self._blame.origin()
        if origin is None and self._experiment.unfinished:
            return describe.drift(self._experiment.unfinished, self._verdict.headline)
        if origin is None and self._wrong:
            return skipped_pass(self._values, self._values, placements) or self._wrong_output()
        if origin is None:
            return None
        sources = self._sources(origin)
        after_loop = [each for each in sources if each.passes != origin.passes[: len(each.passes)]]
        if skipped := skipped_pass(after_loop, self._values, placements):
            return skipped
        matched = [placements[each] for each in sources if each in placements and not self._differences[each].problem]
        if repeated := next(filter(None, map(repeated_load, dict.fromkeys(matched))), None):
            return repeated
        difference = self._differences[origin]
        problem = difference.problem or f"differs by up to {difference.max_abs_diff:.3g}, as much as the outputs do"
        found = describe.drift(origin, problem)
        if state := self._state_behind(origin, placements[origin].operands(origin)):
            cause = f"the golden has no such value, but {origin.name} (line {origin.site.line}) is made from it"
            found, sources = describe.drift(state, f"{cause}, and is wrong: {problem}"), self._sources(state)
        unchecked = sorted(
            {
                (each.site.line, each.name)
                for each in sources
                if each not in self._differences and not each.is_constant and each.site.line != found.line
                if not any(each in series.values for series in self._rearranged if series.name == each.name)
            }
        )
        found.unchecked_sources = [f"{name} (line {line})" for line, name in unchecked]
        return found

    def _state_behind(self, origin: Captured, operands: Operands) -> Captured | None:
        """The accumulator that a finished loop left, if an operand with one number to a row cannot be the cause."""
        unchecked = [each for each in origin.parents if each not in self._differences]
        whole = [each for each in unchecked if each.tensor.shape == origin.tensor.shape]
        is_state = len(whole) == 1 and any(each.is_traced for each in whole[0].passes[len(origin.passes) :])
        if not is_state or origin.write or operands.actual.dim() < 2 or operands.actual.shape[-1] < 3:
            return None
        is_named_alike = any(each.name == whole[0].name for each in self._golden)
        is_carried = any(each.name == whole[0].name for each in self._sources(whole[0]))
        ours, theirs = (side.float() - side.float().mean(-1, keepdim=True) for side in operands[:2])
        is_row_factor = bool((torch.cosine_similarity(ours, theirs, dim=-1).abs() > _SAME_DIRECTION).all())
        return whole[0] if is_carried and not (is_named_alike or is_row_factor) else None

    def _wrong_output(self) -> Drift | None:
        """All that the kernel stored is right, so the fault is in what it did not store, or stored elsewhere."""
        execution = self._experiment.execution
        for pair, leaf in self._wrong:
            if execution and execution.launches and leaf.wrong_elements:
                address = pair.actual.untyped_storage().data_ptr()
                stores = [value for value in self._values if value.write and value.write.address == address]
                name, site = (stores[-1].name, stores[-1].site) if stores else (pair.name, execution.launches[-1].site)
                return describe.drift(Captured(name, site, (), pair.actual), "; ".join(leaf.diagnosis) or leaf.problem)
        return None

    def _sources(self, origin: Captured) -> list[Captured]:
        """What it is computed from, as far back as the values that were compared."""
        found = list(origin.parents)
        seen = set(found)
        for value in found:
            new = [parent for parent in value.parents if parent not in seen and value not in self._differences]
            seen.update(new)
            found += new
        return found

    def _unpaired(self) -> list[Unpaired]:
        ours, theirs = {value.name for value in self._values}, {value.name for value in self._golden}
        unpaired = {}
        for series in (each for each in self._series if each not in self._paired):
            if series in self._rearranged:
                reason = "the golden has the same values in another layout"
            elif series.name in theirs:
                reason = "no value of that name in the golden lines up with it"
            else:
                reason = "the golden has no such name"
            unpaired[series.name, series.first.site] = Unpaired(series.name, series.first.site.line, "kernel", reason)
        for value in self._golden:
            if value.name not in ours:
                reason = "the kernel has no such name"
                unpaired.setdefault((value.name, value.site), Unpaired(value.name, value.site.line, "golden", reason))
        return list(unpaired.values())


def _stored_at(series: Series, pair: Pair) -> Placement:
    """An output's blocks lie where the kernel put them."""
    assert series.first.write
    shape = series.first.write.shape
    golden = Series([Captured(pair.name, Site("", 0), (), pair.expected.reshape(shape))], derivation="the output")
    axes = tuple((axis,) for axis in range(len(shape)))
    spots = {}
    for value in series.values:
        starts = (value.write and value.write.offsets) or (0,) * len(shape)
        fits = value.tensor.dim() == len(starts) == len(shape)
        if fits and all(0 <= start < size for start, size in zip(starts, shape, strict=True)):
            spots[value] = Spot((), starts)
    return Placement(golden, Layout(axes, axes, tuple(range(len(shape)))), spots, is_natural=True)
