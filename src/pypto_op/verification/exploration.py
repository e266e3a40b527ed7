"""What `--full` does with one family of derived cases: sizes first, then values, and shrinking what fails."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pypto_op.records.cases import CaseRun
from pypto_op.records.reasons import Reason
from pypto_op.records.run import CaseResult
from pypto_op.report.sentences import put_into_words
from pypto_op.spec.cases import Case
from pypto_op.spec.variations import Variation
from pypto_op.verification.derived import MANY_BLOCKS_LEVEL, Family

Tried = list[tuple[Variation, CaseResult]]


@dataclass(frozen=True)
class Exploration:
    family: Family
    typical: list[dict[str, int]]  # the P0 shapes that no declared case has
    run_all: Callable[[Sequence[tuple[Case, Variation]]], list[CaseRun]]
    includes_level: Callable[[int], bool]

    def results(self) -> list[CaseResult]:
        family = self.family
        shapes = [*family.shapes(), *family.beyond_one()]
        tried = self._run(
            [*shapes, *(each for sizes in self.typical if (each := Variation(sizes, level=1)) not in shapes)]
        )
        omissions = []
        if not family.axes:
            omissions.append(not_run("other sizes", Reason("no_dynamic_axis")))
        elif all(shape.level != MANY_BLOCKS_LEVEL for shape in shapes):
            omissions.append(not_run("many blocks", Reason("no_large_size")))
        if not family.profile.partition:
            omissions.append(not_run("partition invariance", Reason("no_block_keyword")))
        if any(result.status == "fail" for _, result in tried):
            omissions.append(not_run("values and partitions", Reason("other_sizes_failed")))
        else:
            ragged = family.variation(family.ragged(), 2)
            is_usable = ragged and all(result.status == "pass" for change, result in tried if change == ragged)
            tried += self._run(family.on_one_shape(ragged if ragged and is_usable else Variation()))
        first = [self._shrink(change, result) for change, result in [t for t in tried if t[1].status == "fail"][:1]]
        rest = [result for _, result in tried if all(result.id != each.id for each in first)]
        return [*first, *sorted(rest, key=lambda result: result.level), *omissions]

    def _run(self, variations: list[Variation]) -> Tried:
        wanted = [change for change in variations if self.includes_level(change.level)]
        tried = []
        for change, run in zip(wanted, self.run_all([(self.family.case, change) for change in wanted]), strict=True):
            reason = self._why_inapplicable(change, run)
            tried.append((change, not_run(run.result.id, reason, change.level) if reason else run.result))
        return tried

    def _shrink(self, failing: Variation, result: CaseResult) -> CaseResult:
        smallest = result
        for axis in self.family.axes:
            for candidate in self.family.smaller(failing, axis):
                (run,) = self.run_all([(self.family.case, candidate)])
                if run.result.status == "fail":
                    failing, smallest = candidate, run.result
                    smallest.shrunk_from = result.id
                    break
        return smallest

    def _why_inapplicable(self, variation: Variation, run: CaseRun) -> Reason | None:
        """Why a derived case says nothing about the kernel."""
        family, failure = self.family, run.failure
        is_resized = variation.apply(family.case).plain != family.case.plain
        if run.result.status == "pass" and is_resized and run.result.input_shapes == family.profile.input_shapes:
            return None if variation.values or variation.rerun or variation.partition else Reason("size_ignored")
        if failure is None or run.result.status != "error":
            return None
        cause = failure.headline
        if failure.step in ("inputs", "golden"):
            return Reason("golden_refuses" if failure.step == "golden" else "inputs_refuse")
        is_declared = all(axis.is_declared for axis in family.axes) and not variation.partition
        is_declared &= variation not in family.beyond_one()
        is_promised = is_declared and family.manifest.dynamic_axes_ranges and not variation.values
        if failure.deliberate and not is_promised:
            return Reason.of("operator_refuses", cause=cause)
        if variation in family.beyond_one() and (failure.is_compile_error or failure.kind == "device_limit"):
            return Reason.of("operator_refuses", cause=cause)
        if variation.partition and (failure.is_compile_error or failure.kind == "device_limit"):
            return Reason.of("block_does_not_compile", cause=cause)
        is_out_of_reach = failure.kind == "memory" or (failure.kind == "signature" and not is_declared)
        return run.result.reason if is_out_of_reach else None


def not_run(name: str, reason: Reason, level: int = 2) -> CaseResult:
    return put_into_words(CaseResult(name, level, "not_run", derived=True, reason=reason))
