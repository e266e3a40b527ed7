"""What `--full` does with one family of derived cases: sizes first, then values, and shrinking what fails."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pypto_op.records.cases import CaseRun
from pypto_op.records.outcome import Failure
from pypto_op.records.reasons import Reason
from pypto_op.records.run import CaseResult
from pypto_op.report.sentences import put_into_words
from pypto_op.spec.cases import ANY_TENSOR, Case
from pypto_op.spec.variations import Variation
from pypto_op.verification.derived import MANY_BLOCKS_LEVEL, Family, past_constants
from pypto_op.verification.lengths import length_variations

Tried = list[tuple[Variation, CaseResult]]

_REFUSALS_OF_SIZES = ("inputs_refuse", "golden_refuses")
_VALUES_FOR_EACH_DTYPE = ("large", "tiny", "offset")  # where formats differ most


@dataclass(frozen=True)
class Exploration:
    family: Family
    typical: list[dict[str, int]]  # the P0 shapes that no declared case has
    dtypes: list[dict[str, str]]  # likewise
    checks: list[str]  # of the operator as torch sees it
    run_all: Callable[[Sequence[tuple[Case, Variation]]], list[CaseRun]]
    includes_level: Callable[[int], bool]

    def results(self) -> list[CaseResult]:
        family = self.family
        shapes = [*family.shapes(), *family.open_sizes, *family.listed_sizes(), *family.empty_batch()]
        shapes += [each for sizes in self.typical if (each := Variation(sizes, level=1)) not in shapes]
        lengths = self._run_on(length_variations(family.manifest, family.runs))
        tried = lengths + self._run(shapes)
        refused = [result for _, result in tried if result.reason and result.reason.code in _REFUSALS_OF_SIZES]
        if len(family.axes) > 1 and 2 * len(refused) > len(shapes):  # the sizes are related in a way that is not stated
            tried += self._run([each for each in family.shapes(one_at_a_time=True) if each not in shapes])
        omissions = []
        if not family.axes:
            omissions.append(not_run("other sizes", Reason("no_dynamic_axis")))
        elif all(shape.level != MANY_BLOCKS_LEVEL for shape in shapes):
            omissions.append(not_run("many blocks", Reason("no_large_size")))
        if not family.profile.partition:
            omissions.append(not_run("partition invariance", Reason("no_block_keyword")))
        if any(result.status == "fail" for _, result in tried):
            omissions.append(not_run("values, dtypes, layouts and partitions", Reason("other_sizes_failed")))
        else:
            ragged = family.variation(family.ragged(), 2)
            is_usable = ragged and all(result.status == "pass" for change, result in tried if change == ragged)
            tried += self._on_one_shape(ragged if ragged and is_usable else Variation())
        failures = [(change, result) for change, result in tried if result.status == "fail"]
        first = [self._shrink(*failures[0])] if failures else []
        rest = [result for _, result in tried if all(result.id != each.id for each in first)]
        return [*first, *sorted(rest, key=lambda result: result.level), *omissions]

    def _on_one_shape(self, base: Variation) -> Tried:
        dtypes = [dataclasses.replace(base, dtypes=each, level=2) for each in self.dtypes]
        checks = [dataclasses.replace(base, check=each, level=MANY_BLOCKS_LEVEL) for each in self.checks]
        tried = self._run([*checks, *dtypes, *self.family.on_one_shape(base)])
        stopped = [change for change, result in tried if result.status != "pass"]
        extremes = [
            dataclasses.replace(change, values=pattern, level=5)
            for change in dtypes
            if change not in stopped and "float" in "".join(change.dtypes.values())
            for pattern in (*_VALUES_FOR_EACH_DTYPE, *past_constants(self.family.profile.bounds))
        ]
        # One input that is refused must not hide what happens to the others.
        names = [name for name, shape in self.family.profile.input_shapes.items() if len(shape) > 1]
        alone = [
            dataclasses.replace(change, layouts={name: change.layouts[ANY_TENSOR]})
            for change, result in tried
            if ANY_TENSOR in change.layouts and result.reason and result.reason.code == "operator_refuses"
            for name in names
            if len(names) > 1 and name not in self.family.profile.in_place
        ]
        formats = [{}, *(change.dtypes for change in dtypes if change not in stopped)]
        longest = [
            dataclasses.replace(change, dtypes=each, values="offset" if each else "")
            for change in self.family.longest()
            for each in formats
        ]
        return tried + self._run(extremes + alone + longest)

    def _run(self, variations: list[Variation]) -> Tried:
        return self._run_on([(self.family.case, change) for change in variations])

    def _run_on(self, cases: list[tuple[Case, Variation]]) -> Tried:
        wanted = [(case, change) for case, change in cases if self.includes_level(change.level)]
        tried = []
        for (_, change), run in zip(wanted, self.run_all(wanted), strict=True):
            if reason := self._why_inapplicable(change, run):
                run.result = not_run(run.result.id, reason, change.level)
            elif run.result.status in ("fail", "error") and (advice := self._advice(change)):
                run.result.advice = advice
            tried.append((change, put_into_words(run.result)))
        return tried

    def _shrink(self, failing: Variation, result: CaseResult) -> CaseResult:
        smallest = result
        is_sized = failing.sizes.keys() <= {key for axis in self.family.axes for key in axis.keys}
        for axis in self.family.axes if is_sized and not (failing.elements or failing.check) else ():
            for candidate in self.family.smaller(failing, axis):
                (run,) = self.run_all([(self.family.case, candidate)])
                if run.result.status == "fail":
                    failing, smallest = candidate, run.result
                    smallest.shrunk_from, smallest.advice = result.id, result.advice
                    break
        return put_into_words(smallest)

    def _advice(self, variation: Variation) -> Reason | None:
        """How to say that the operator is not meant for such a case."""
        if variation.check == "backward":
            return Reason("backward_differs")
        if variation.layouts:
            return Reason("mind_strides")
        if variation.elements and not variation.values:
            return Reason.of("state_lengths", name=next(iter(variation.elements)))
        if variation.dtypes and not variation.values:
            return Reason.of("dtype_is_claimed", dtype=next(iter(variation.dtypes.values())))
        if variation in self.family.open_sizes:
            return Reason.of("state_size", name=next(iter(variation.sizes)))
        if variation in self.family.empty_batch():
            return Reason("state_least_size")
        return Reason("state_range") if variation.values.startswith("past") else None

    def _why_inapplicable(self, variation: Variation, run: CaseRun) -> Reason | None:
        """Why a derived case says nothing about the kernel."""
        family, failure = self.family, run.failure
        is_resized = variation == Variation(variation.sizes) and variation.apply(family.case).plain != family.case.plain
        if run.result.status == "pass" and is_resized and run.result.input_shapes == family.profile.input_shapes:
            return Reason("size_ignored")
        if failure is None or run.result.status != "error":
            return None
        is_longest = any(variation.sizes == each.sizes for each in family.longest())
        is_smaller = is_resized and all(size < family.case.dims.get(key, 0) for key, size in variation.sizes.items())
        if failure.kind == "memory" and is_smaller:  # the declared case fitted, so the kernel runs away
            return None
        if failure.kind == "memory" or (failure.kind == "timeout" and is_longest):
            return run.result.reason
        is_sole_dtype = variation.dtypes and len(family.manifest.claimed_dtypes) == 1
        if failure.step == "inputs" and is_sole_dtype and not family.case.inputs.dtypes:
            return run.result.reason  # no case names a dtype, so SPEC.md's one may be only the default of `adopt`
        if variation.check == "backward" or (self._is_claimed(variation) and not variation.values):
            return None
        if failure.step in ("inputs", "golden"):
            return Reason("golden_refuses" if failure.step == "golden" else "inputs_refuse")
        if variation.partition and (failure.is_compile_error or failure.kind == "device_limit"):
            return Reason.of("block_does_not_compile", cause=failure.headline)
        return Reason.of("operator_refuses", cause=failure.headline) if self._may_refuse(variation, failure) else None

    def _is_claimed(self, variation: Variation) -> bool:
        """A dtype that another tensor has may be listed for that one's sake."""
        others = set(self.family.profile.dtypes.values())
        is_own = any(name != ANY_TENSOR or dtype not in others for name, dtype in variation.dtypes.items())
        is_listed = any(
            dtype in spec.dtypes for spec in self.family.manifest.inputs.values() for dtype in variation.dtypes.values()
        )
        return is_own or is_listed or None in variation.scalars.values() or variation in self.family.listed_sizes()

    def _may_refuse(self, variation: Variation, failure: Failure) -> bool:
        """Whether it is a clear refusal of something that SPEC.md does not promise."""
        family = self.family
        is_clear = failure.deliberate or failure.kind == "signature"
        if variation.layouts:
            return is_clear or failure.kind == "exception"
        if variation in family.open_sizes or variation.dtypes:
            return is_clear or failure.is_compile_error or failure.kind in ("device_limit", "exception")
        if variation.elements or variation.values or variation.partition or variation.scalars:
            return is_clear
        if variation in family.empty_batch() and not family.manifest.dynamic_axes_ranges:
            return is_clear or failure.kind == "exception"
        if not all(axis.is_declared for axis in family.axes):
            return is_clear
        return failure.deliberate and not family.manifest.dynamic_axes_ranges


def not_run(name: str, reason: Reason, level: int = 2) -> CaseResult:
    return put_into_words(CaseResult(name, level, "not_run", derived=True, reason=reason))
