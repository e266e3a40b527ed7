"""Verifying an operator, and then timing what passed."""

import dataclasses
import re
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pypto_op.bench import candidates, roofline, traces
from pypto_op.errors import UserError
from pypto_op.records.benchmark import BenchReport, Candidate, CaseReport, Entry, Measurement, Timing
from pypto_op.records.cases import CaseRequest
from pypto_op.records.outcome import Outcome
from pypto_op.records.run import CaseResult, RunResult, TargetResult
from pypto_op.report.sentences import put_into_words
from pypto_op.spec.cases import Case
from pypto_op.spec.folder import Operator
from pypto_op.spec.variations import Variation
from pypto_op.verification.runner import Runner
from pypto_op.verification.selection import Selection
from pypto_op.verification.verdict import verify_operators
from pypto_op.worker import jobs


@dataclass(frozen=True)
class Plan:
    competitors: Sequence[Candidate] = ()
    sweep: dict[str, list[int]] | None = None  # empty for the usual sizes
    timing: Timing = field(default_factory=Timing)
    traces: Path | None = None  # where to keep them, if not in the cache


def benchmark(runner: Runner, operator: Operator, selection: Selection, plan: Plan) -> tuple[RunResult, BenchReport]:
    """`runner` is in npu mode to measure, or in cpu mode to estimate."""
    chosen = selection.choose(operator)
    if any(change.values or change.rerun or change.partition for _, change in chosen):
        raise UserError("--case: bench takes declared cases and other sizes of them; for block sizes, use --sweep")
    verdict = verify_operators(runner, [operator], selection)
    report = empty_report(operator.name, runner.backend.mode == "npu")
    report.versions = verdict.versions
    if verdict.status != "pass":
        report.status, report.error = "fail" if verdict.status == "fail" else "error", "the operator did not pass"
        return verdict, report
    target = verdict.operators[0].targets[-1]
    _Benchmark(runner, operator, plan, report).run(chosen, target)
    if dataclasses.replace(operator).evidence_hash(loaded=target.loaded) != target.evidence:
        raise UserError(f"{operator.name} was edited after it was verified, so the times are void; run it again")
    return verdict, report


def empty_report(op: str, on_npu: bool) -> BenchReport:
    return BenchReport("device", op, "error", "npu") if on_npu else BenchReport("cost_model", op, "error", "cpu")


@dataclass
class _TimedCase:
    """One case, on its way to a CaseReport."""

    case: Case
    change: Variation
    verified: CaseResult
    own: Measurement | None = None  # the operator's


class _Benchmark:
    def __init__(self, runner: Runner, operator: Operator, plan: Plan, report: BenchReport) -> None:
        self.runner, self.operator, self.plan, self.report = runner, operator, plan, report
        self.on_chip = runner.backend.mode == "npu"
        defaults = self._defaults()
        self.own = Candidate(candidates.label(operator.name, defaults), "operator", defaults)
        swept = [] if plan.sweep is None else candidates.swept(operator.name, plan.sweep, defaults)
        self.others = [*swept, *[candidates.GOLDEN] * self.on_chip, *plan.competitors]
        self.trace_folder = None if self.on_chip else traces.new_folder(operator.name, plan.traces)

    def run(self, chosen: list[tuple[Case, Variation]], target: TargetResult) -> None:
        verified = {result.id: result for result in target.cases if result.status == "pass" and result.kernels}
        named = [(case, change, change.case_id(case)) for case, change in chosen]
        cases = [_TimedCase(case, change, verified[name]) for case, change, name in named if name in verified]
        self.runner.count(planned=len(cases) * (1 + len(self.others)))
        firsts = self._each((timed, self.own) for timed in cases)
        rest = iter(self._each((timed, candidate) for timed in cases for candidate in self.others))
        report = self.report
        for timed, first in zip(cases, firsts, strict=True):
            report.cases.append(self._case_report(timed, [first, *(next(rest) for _ in self.others)]))
        report.evidence = target.evidence
        if self.operator.manifest.roofline:
            try:
                roofline.add_work(report, self.operator.manifest)
            except UserError as error:  # a bad formula costs the roofline, never the times
                report.notes.append(str(error))
        if self.on_chip:
            report.warmup, report.repeats = self.plan.timing.warmup, self.plan.timing.repeats
        report.notes += [f"{name} was not timed: it launches no kernel" for *_, name in named if name not in verified]
        missing = [case for case in report.cases if case.entries[0].status != "timed"]
        if missing:
            report.error = f"case {missing[0].id} was not timed: {missing[0].entries[0].reason}"
        elif not cases:
            report.error = "the selection holds no declared case to time"
        else:
            report.status = "timed"

    def _defaults(self) -> dict[str, int]:
        outcome = self.runner.backend.run(jobs.default_partition, self.operator)
        if outcome.failure:
            raise UserError(str(outcome.failure))
        return outcome.result()

    def _each(self, pairs: Iterable[tuple[_TimedCase, Candidate]]) -> list[Entry]:
        """An estimate does not depend on the host's load. A measurement does, so those go one at a time."""
        mapping: Callable[..., Iterable[Entry]] = map if self.on_chip else self.runner.parallel
        return list(mapping(lambda pair: self._time(*pair), pairs))

    def _time(self, timed: _TimedCase, candidate: Candidate) -> Entry:
        entry = Entry(candidate.name, candidate.role, "incomparable", partition=candidate.partition)
        entry.reason = self._why_incomparable(timed, candidate)
        if not entry.reason:
            outcome = self._measure(timed, candidate)
            _fill(entry, outcome)
            if candidate is self.own:
                timed.own = outcome.value
        self.runner.count(done=1)
        return entry

    def _why_incomparable(self, timed: _TimedCase, candidate: Candidate) -> str:
        """Empty for a candidate that has just passed this case."""
        if candidate is self.own:
            return ""
        if candidate.is_baseline:
            has_matmul = bool(timed.own and timed.own.has_matmul)
            case = timed.change.apply(timed.case)
            outcome = self.runner.backend.run(jobs.check_baseline, self.operator, case, candidate, has_matmul)
            if outcome.failure and outcome.failure.kind == "input":
                raise UserError(f"--against {candidate.name}: {outcome.failure}")
            if outcome.failure:
                return str(outcome.failure).partition("\n")[0]
            result = put_into_words(outcome.result())
        else:
            change = dataclasses.replace(timed.change, partition=candidate.partition)
            result = self.runner.run_case(CaseRequest(self.operator, self.operator.target, timed.case, change)).result
        return "" if result.status == "pass" else result.headline or "it did not pass"

    def _measure(self, timed: _TimedCase, candidate: Candidate) -> Outcome[Measurement]:
        arguments = (self.operator, timed.change.apply(timed.case), candidate)
        if self.trace_folder is None:
            return self.runner.backend.run(jobs.time_on_chip, *arguments, self.plan.timing)
        stem = traces.new_stem(self.trace_folder, re.sub(r"[^\w=@,]+", "_", f"{timed.verified.id} {candidate.name}"))
        return self.runner.backend.run(jobs.estimate, *arguments, stem)

    def _case_report(self, timed: _TimedCase, entries: list[Entry]) -> CaseReport:
        _rank(entries, with_ratios=self.on_chip)
        dtype, is_cube = (timed.own.dtype, timed.own.has_matmul) if timed.own else ("", False)
        case = CaseReport(
            timed.verified.id, timed.verified.input_shapes, dtype, "cube" if is_cube else "vector", entries
        )
        case.values = roofline.case_values(self.operator.manifest, timed.change.apply(timed.case), case.input_shapes)
        return case


def _fill(entry: Entry, outcome: Outcome[Measurement]) -> None:
    entry.chip = outcome.chip
    if failure := outcome.failure:
        entry.status, entry.reason, entry.log = "not_timed", " ".join(str(failure).split()), str(failure.log or "")
        return
    measurement = outcome.result()
    entry.status, entry.kernels, entry.traces = "timed", measurement.kernels, measurement.traces
    entry.microseconds = round(statistics.median(measurement.microseconds), 3)
    if not measurement.traces:
        entry.samples = measurement.microseconds
    if len(entry.samples) > 1:
        low, _, high = statistics.quantiles(entry.samples, method="inclusive")
        entry.quartiles = round(low, 3), round(high, 3)


def _rank(entries: list[Entry], with_ratios: bool) -> None:
    """Equal times share a rank."""
    own = entries[0]
    timed = [(entry, entry.microseconds) for entry in entries if entry.microseconds]
    for entry, microseconds in timed:
        entry.rank = 1 + sum(other < microseconds for _, other in timed)
        if with_ratios and own.microseconds and entry.chip == own.chip:
            entry.ratio = microseconds / own.microseconds
