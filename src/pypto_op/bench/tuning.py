"""Searching an operator's block and tile sizes, and saving the best that pass."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pypto_op import commands
from pypto_op.bench import benchmark, candidates, search
from pypto_op.bench.journal import Journal
from pypto_op.bench.scope import scope_of
from pypto_op.bench.trials import NO_KERNEL_TIME, Trials, Workload
from pypto_op.errors import UserError
from pypto_op.files import content_digest
from pypto_op.records.benchmark import Candidate, CaseReport, Entry, Timing
from pypto_op.records.run import RunResult, TargetResult
from pypto_op.report.text import counted
from pypto_op.spec import winners
from pypto_op.spec.cases import Case
from pypto_op.spec.chip_families import DEFAULT_CHIP, architecture
from pypto_op.spec.chip_profile import COST_MODEL_CHIP
from pypto_op.spec.folder import Operator
from pypto_op.spec.variations import Variation
from pypto_op.verification.runner import Runner
from pypto_op.verification.selection import Selection
from pypto_op.verification.verdict import verify_operators

_DOUBLINGS = 4  # how far from its default a size may go
_LEAST_SECONDS = 30  # for a candidate
_SLOWEST = 5  # a candidate may take this many times as long as the operator did


@dataclass(frozen=True)
class TuningPlan:
    deadline: float  # by time.monotonic
    sweep: dict[str, list[int]] = field(default_factory=dict)  # empty for every keyword
    timing: Timing = field(default_factory=Timing)
    traces: Path | None = None
    seconds: float | None = None  # for each candidate
    on_trial: Callable[[Workload, Entry], None] = lambda workload, entry: None


class Tuning:
    """After Ctrl-C, `report` still holds every trial that was finished."""

    def __init__(self, runner: Runner, on_cpu: Runner | None, operator: Operator, plan: TuningPlan) -> None:
        self._runner, self._on_cpu, self._operator, self._plan = runner, on_cpu, operator, plan
        self.report = benchmark.empty_report(operator.name, runner.backend.mode == "npu")

    def run(self, asked: Selection) -> RunResult:
        """Returns the verdict on the operator as it is left."""
        runner, operator, plan = self._runner, self._operator, self._plan
        selection, verdict = benchmark.verify_workload(runner, operator, asked)
        self.report = benchmark.first_report(operator, runner, verdict)
        if verdict.status != "pass":
            return verdict
        target = verdict.operators[0].targets[-1]
        trials = Trials(runner, self._on_cpu, operator, plan.timing, plan.traces)
        chosen = selection.choose(operator)
        if selection is asked and not (asked.case_ids or asked.levels or asked.suite):
            chosen = [max(chosen, key=lambda pair: winners.size_of(pair[0]))]
            self.report.notes.append("there is no eval/bench_cases.json, so the largest declared case was tuned")
        files, chip = _verified_files(operator, target), next(iter(target.chips), "")
        everything = chosen + [(case, Variation()) for case in _unchosen(operator, chosen)]
        workloads = self._one_for_each_shape(trials.workloads(chosen, target.cases))
        searches = [_Search(trials, each, plan, files, chip, everything) for each in workloads]
        try:
            going = [each for each in searches if each.step()]  # each gets a turn, so every run gets further
            while going and time.monotonic() < plan.deadline:
                going = [each for each in going if each.step()]
        finally:
            self.report.cases = [each.case_report() for each in searches]
            self.report.notes += [note for each in searches for note in each.notes()]
            benchmark.complete(self.report, trials)
        verdict = verify_operators(runner, [dataclasses.replace(operator)], Selection(full=asked.full))
        if verdict.status != "pass":
            self.report.status = "fail" if verdict.status == "fail" else "error"
            self.report.error = "the operator did not pass with its winners"
        return verdict

    def _one_for_each_shape(self, workloads: list[Workload]) -> list[Workload]:
        firsts: dict[str, Workload] = {}
        for each in workloads:
            if (first := firsts.setdefault(repr(each.sizes.tensors), each)) is not each:
                self.report.notes.append(
                    f"{each.verified.id} has the shapes of {first.verified.id}, so it shares its winner"
                )
        return list(firsts.values())


def _verified_files(operator: Operator, target: TargetResult) -> list[Path]:
    """All that the verdict rests on, but for the winners, which the search itself writes."""
    sources = operator.sources([operator.impl, operator.golden, operator.inputs_file])
    loaded = [operator.path / name for name in target.loaded or ()]
    files = {path.resolve() for path in (*sources, operator.spec, operator.cases_file, *loaded)}
    return sorted(files - {operator.tuning.resolve()})


def _unchosen(operator: Operator, chosen: list[tuple[Case, Variation]]) -> list[Case]:
    """The cases of the workload that flags left out."""
    cases = operator.read_cases(operator.workload_file) if operator.workload_file.exists() else []
    return [case for case in cases if all(case.id != change.case_id(other) for other, change in chosen)]


class _Search:
    """For one case."""

    def __init__(
        self,
        trials: Trials,
        workload: Workload,
        plan: TuningPlan,
        files: list[Path],
        chip: str,
        everything: list[tuple[Case, Variation]],
    ) -> None:
        self._trials, self._workload, self._plan, self._files = trials, workload, plan, files
        self._operator = operator = trials.operator
        self._digests = list(map(content_digest, files))
        current, defaults = workload.sizes.chosen, workload.sizes.defaults
        asked = candidates.space(operator.name, plan.sweep, defaults, _DOUBLINGS)
        self._space = {name: sorted({*asked.get(name, ()), size}) for name, size in current.items()}
        self._own, seconds = self._time_operator()
        self._seconds = plan.seconds or max(_LEAST_SECONDS, math.ceil(_SLOWEST * seconds))
        assert workload.measurement
        is_a5 = architecture(chip or DEFAULT_CHIP) == architecture("A5")
        self._chip = workload.measurement.chip or ("Ascend950" if is_a5 else f"Ascend{COST_MODEL_CHIP}")
        rest = [(case, change) for case, change in everything if change.case_id(case) != workload.verified.id]
        self._scope = scope_of(trials, workload, rest)
        backend, case = trials.runner.backend, workload.change.apply(workload.case)
        conditions = [self._digests, repr(case.plain), self._chip, backend.mode, backend.versions, plan.timing]
        served = sorted(repr(change.apply(other).plain) for other, change in self._scope.others)  # any may refuse sizes
        self._journal = Journal(operator.name, [*conditions, served, plan.seconds, backend.options.strict])
        self._resumed = len(self._entries()) - 1
        self._starts = [self._point(defaults)] if self._is_in_space(defaults) else []
        self._winner: Entry | None = None
        self._is_saved = self._is_finished = False

    def step(self) -> bool:
        """Try a few more candidates. False once there are none."""
        self._settle()
        times, count = self._times(), self._trials.checkers[0].backend.jobs
        points = [start for start in self._starts if start not in times]
        points = points or search.next_points(list(self._space.values()), times, count)
        sized = [candidates.sized(self._operator.name, dict(zip(self._space, each, strict=True))) for each in points]
        with contextlib.ExitStack() as limits:
            for checker in self._trials.checkers:
                limits.enter_context(checker.backend.limited_to(self._seconds))
            self._trials.run([(self._workload, candidate) for candidate in sized], self._record)
        self._settle()
        self._is_finished = not points
        return bool(points)

    def case_report(self) -> CaseReport:
        report = self._trials.case_report(self._workload, list(self._entries().values()))
        report.winner = self._winner.partition if self._winner else {}
        return report

    def notes(self) -> Iterator[str]:
        case = self._workload.verified.id
        if self._resumed:
            yield f"{case}: went on from {counted(self._resumed, 'trial')} of an earlier run"
        untried = math.prod(map(len, self._space.values())) - len(self._entries())
        if self._is_finished and self._plan.sweep and untried:
            yield f"{case}: the search passed over {counted(untried, 'combination')} of --sweep; `bench` tries them all"
        if not self._is_finished:
            yield f"{case}: the search is not finished; run the same command to go on"
        if self._winner and not self._is_saved:
            yield f"{case}: the winner was not saved, since an estimate never replaces a measurement"

    def _time_operator(self) -> tuple[Entry, float]:
        """And how long it took to check and to time it."""
        started, workload = time.monotonic(), self._workload
        if reason := self._trials.first_refusal([workload.with_sizes(workload.sizes.chosen)]):
            raise UserError(f"each candidate must pass on the CPU, and the operator's own sizes do not: {reason}")
        (entry,) = self._trials.run([(workload, Candidate(self._operator.name, "operator", workload.sizes.chosen))])
        if entry.status != "timed":
            raise UserError(f"case {workload.verified.id} was not timed: {entry.reason}")
        if self._trials.on_chip and not entry.kernel_microseconds:
            raise UserError(f"{NO_KERNEL_TIME}. Whole calls would rank the host's noise")
        self._plan.on_trial(workload, entry)
        return entry, time.monotonic() - started

    def _settle(self) -> None:
        """Make the fastest that passes the other cases too the winner, and save it."""
        scope = self._scope
        while (best := self._entries()[search.best_of(self._times())]) is not self._winner:
            if best is not self._own and (reason := self._trials.first_refusal(scope.cases_with(best.partition))):
                self._record(Entry(best.name, best.role, "incomparable", reason, best.partition))
                continue
            self._refuse_edits()
            is_estimate, tensors = not self._trials.on_chip, self._workload.sizes.tensors
            winner = winners.Winner(
                self._chip, is_estimate, scope.dtype, tensors, scope.serves, best.partition, self._time_of(best)
            )
            self._winner, self._is_saved = best, winners.save_winner(self._operator, winner)

    def _record(self, entry: Entry) -> None:
        commands.stop_if_interrupted()  # a trial that Ctrl-C ended is no result
        self._refuse_edits()
        if entry.status == "timed" and self._time_of(entry) == math.inf:
            entry.status, entry.reason = "not_timed", NO_KERNEL_TIME
        self._journal.record(entry)
        self._plan.on_trial(self._workload, entry)

    def _refuse_edits(self) -> None:
        if list(map(content_digest, self._files)) != self._digests:
            raise UserError(f"{self._operator.name} was edited after it was verified; tune it again")

    def _entries(self) -> dict[search.Point, Entry]:
        """The operator's comes first."""
        entries = {self._point(self._own.partition): self._own}
        for entry in self._journal.entries:
            if self._is_in_space(entry.partition):
                entries.setdefault(self._point(entry.partition), entry)
        return entries

    def _times(self) -> dict[search.Point, float]:
        return {point: self._time_of(entry) for point, entry in self._entries().items()}

    def _time_of(self, entry: Entry) -> float:
        return (entry.kernel_microseconds if self._trials.on_chip else entry.microseconds) or math.inf

    def _is_in_space(self, sizes: dict[str, int]) -> bool:
        return all(sizes.get(name) in allowed for name, allowed in self._space.items())

    def _point(self, sizes: dict[str, int]) -> search.Point:
        return tuple(sizes[name] for name in self._space)
