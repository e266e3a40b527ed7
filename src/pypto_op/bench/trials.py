"""Trying candidates on a case, for `bench` and `tune` alike: check each, and time only what passed."""

import dataclasses
import functools
import itertools
import re
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pypto_op.bench import roofline
from pypto_op.errors import UserError
from pypto_op.files import cache_dir, new_folder
from pypto_op.records.benchmark import Candidate, CaseReport, Entry, Measurement, Timing, WrapperSizes
from pypto_op.records.cases import CaseRequest
from pypto_op.records.outcome import Failure, Outcome
from pypto_op.records.run import CaseResult
from pypto_op.report.sentences import put_into_words
from pypto_op.report.text import why_not_passed
from pypto_op.spec.cases import Case
from pypto_op.spec.chip_profile import Unit
from pypto_op.spec.folder import Operator
from pypto_op.spec.variations import Variation
from pypto_op.verification.runner import Runner
from pypto_op.worker import jobs

NO_KERNEL_TIME = "torch_npu's profiler gave no time for the kernels; it needs CANN's msprof on PATH"
_KEPT_TRACE_FOLDERS = 20


@dataclass
class Workload:
    """A case that the operator has just passed."""

    case: Case
    change: Variation
    verified: CaseResult
    sizes: WrapperSizes
    measurement: Measurement | None = None  # the operator's latest

    def with_sizes(self, sizes: dict[str, int]) -> tuple[Case, Variation]:
        return self.case, dataclasses.replace(self.change, partition=sizes)


class Trials:
    """`runner` measures in npu mode, and estimates in cpu mode. Other sizes reach a chip only through `on_cpu`."""

    def __init__(
        self, runner: Runner, on_cpu: Runner | None, operator: Operator, timing: Timing, traces: Path | None
    ) -> None:
        self.runner, self.operator, self.timing = runner, operator, timing
        self.on_chip = runner.backend.mode == "npu"
        self.checkers = [on_cpu, runner] if on_cpu and self.on_chip else [runner]
        if traces and traces.is_file():
            raise UserError(f"--traces: {traces} is a file; name a folder")
        kept = None if traces else _KEPT_TRACE_FOLDERS
        self._traces = new_folder(traces or cache_dir() / "traces", operator.name, kept)
        self._numbers = itertools.count(1)

    def workloads(self, chosen: Sequence[tuple[Case, Variation]], results: Sequence[CaseResult]) -> list[Workload]:
        """Of the chosen cases, those that passed and launched a kernel."""
        verified = {result.id: result for result in results if result.status == "pass" and result.kernels}

        def workload(case: Case, change: Variation) -> Workload:
            return Workload(case, change, verified[change.case_id(case)], self.sizes_on(change.apply(case)))

        kept = [(case, change) for case, change in chosen if change.case_id(case) in verified]
        return self.runner.parallel(lambda pair: workload(*pair), kept)

    def sizes_on(self, case: Case) -> WrapperSizes:
        outcome = self.runner.backend.run(jobs.wrapper_sizes, self.operator, case)
        if outcome.failure:
            raise UserError(str(outcome.failure))
        return outcome.result()

    def run(
        self, trials: Sequence[tuple[Workload, Candidate]], on_done: Callable[[Entry], None] = lambda entry: None
    ) -> list[Entry]:
        """An estimate does not depend on the host's load. A measurement does, so those go one at a time, at the end."""
        entries = [Entry(each.name, each.role, "incomparable", partition=each.partition) for _, each in trials]

        def advance(number: int, checker: Runner) -> None:
            (workload, candidate), entry = trials[number], entries[number]
            if candidate.is_baseline and checker is self.runner:
                entry.reason = self._why_baseline_differs(workload, candidate)
            elif candidate.role == "sweep":
                entry.reason = self._why_refused(checker, workload.with_sizes(candidate.partition))
            if not entry.reason and checker is self.runner:
                self._time(workload, candidate, entry)
            if entry.reason or checker is self.runner:
                self.runner.count(done=1)
                on_done(entry)

        for checker in self.checkers:
            left = [number for number, entry in enumerate(entries) if not entry.reason]
            mapping = map if checker.backend.mode == "npu" else checker.parallel
            list(mapping(functools.partial(advance, checker=checker), left))
        return entries

    def first_refusal(self, cases: Sequence[tuple[Case, Variation]]) -> str:
        """Why one of these does not pass, on the CPU or on the chip. Empty if all do."""
        for checker in self.checkers:
            reasons = checker.parallel(functools.partial(self._why_refused, checker), cases)
            for (case, change), reason in zip(cases, reasons, strict=True):
                if reason:
                    return f"case {dataclasses.replace(change, partition={}).case_id(case)}: {reason}"
        return ""

    def case_report(self, workload: Workload, entries: list[Entry]) -> CaseReport:
        """The first entry is the operator's."""
        own, verified = workload.measurement, workload.verified
        unit: Unit = "cube" if own and own.has_matmul else "vector"
        report = CaseReport(verified.id, verified.input_shapes, own.dtype if own else "", unit, entries)
        case = workload.change.apply(workload.case)
        report.values = roofline.case_values(self.operator.manifest, case, verified.input_shapes)
        _rank(report, with_ratios=self.on_chip)
        return report

    def _why_refused(self, checker: Runner, pair: tuple[Case, Variation]) -> str:
        run = checker.run_case(CaseRequest(self.operator, self.operator.target, *pair))
        _raise_if_of_the_host(run.failure)
        return "" if run.result.status == "pass" else why_not_passed(run.result)

    def _why_baseline_differs(self, workload: Workload, baseline: Candidate) -> str:
        has_matmul = bool(workload.measurement and workload.measurement.has_matmul)
        case = workload.change.apply(workload.case)
        outcome = self.runner.backend.run(jobs.check_baseline, self.operator, case, baseline, has_matmul)
        if outcome.failure and outcome.failure.kind == "input":
            raise UserError(f"--against {baseline.name}: {outcome.failure}")
        if outcome.failure:
            return str(outcome.failure).partition("\n")[0]
        result = put_into_words(outcome.result())
        return "" if result.status == "pass" else result.headline or "it did not pass"

    def _time(self, workload: Workload, candidate: Candidate, entry: Entry) -> None:
        title = re.sub(r"[^\w=@,]+", "_", f"{workload.verified.id} {candidate.name}")
        stem = self._traces / f"{next(self._numbers):02}-{title[:60]}"
        arguments = (self.operator, workload.change.apply(workload.case), candidate)
        if self.on_chip:
            outcome = self.runner.backend.run(jobs.time_on_chip, *arguments, self.timing, stem)
        else:
            outcome = self.runner.backend.run(jobs.estimate, *arguments, stem)
        _raise_if_of_the_host(outcome.failure)
        _fill(entry, outcome, self.on_chip)
        if not candidate.is_baseline:
            workload.measurement = outcome.value or workload.measurement


def _raise_if_of_the_host(failure: Failure | None) -> None:
    """A lost chip or a full disk says nothing of a candidate."""
    if failure and failure.kind == "host":
        raise UserError(str(failure))


def _fill(entry: Entry, outcome: Outcome[Measurement], is_measured: bool) -> None:
    entry.chip = outcome.chip
    if failure := outcome.failure:
        entry.status, entry.reason, entry.log = "not_timed", " ".join(str(failure).split()), str(failure.log or "")
        return
    measurement = outcome.result()
    entry.status, entry.kernels, entry.traces = "timed", measurement.kernels, measurement.traces
    entry.microseconds = round(statistics.median(measurement.microseconds), 3)
    entry.samples = measurement.microseconds if is_measured else []
    if len(entry.samples) > 1:
        low, _, high = statistics.quantiles(entry.samples, method="inclusive")
        entry.quartiles = round(low, 3), round(high, 3)
    if samples := measurement.kernel_microseconds:
        entry.kernel_samples, entry.kernel_microseconds = samples, round(statistics.median(samples), 3) or None


def _rank(case: CaseReport, with_ratios: bool) -> None:
    """Equal times share a rank."""
    own = case.entries[0]
    timed = [(entry, microseconds) for entry in case.entries if (microseconds := case.time_of(entry))]
    for entry, microseconds in timed:
        entry.rank = 1 + sum(other < microseconds for _, other in timed)
        if with_ratios and (own_time := case.time_of(own)) and entry.chip == own.chip:
            entry.ratio = microseconds / own_time
