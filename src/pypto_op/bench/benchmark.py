"""Verifying an operator, and then timing what passed."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pypto_op.bench import candidates, roofline
from pypto_op.bench.trials import NO_KERNEL_TIME, Trials, Workload
from pypto_op.errors import UserError, suggestion
from pypto_op.records.benchmark import BenchReport, Candidate, Timing
from pypto_op.records.run import RunResult
from pypto_op.spec.folder import Operator
from pypto_op.verification.runner import Runner
from pypto_op.verification.selection import Selection
from pypto_op.verification.verdict import verify_operators


@dataclass(frozen=True)
class Plan:
    competitors: Sequence[Candidate] = ()
    sweep: dict[str, list[int]] | None = None  # empty for the usual sizes
    timing: Timing = field(default_factory=Timing)
    traces: Path | None = None  # where to keep them, if not in the cache


def benchmark(
    runner: Runner, operator: Operator, selection: Selection, plan: Plan, on_cpu: Runner | None = None
) -> tuple[RunResult, BenchReport]:
    """`runner` is in npu mode to measure, or in cpu mode to estimate."""
    selection, verdict = verify_workload(runner, operator, selection)
    report = first_report(operator, runner, verdict)
    if verdict.status != "pass":
        return verdict, report
    target, chosen = verdict.operators[0].targets[-1], selection.choose(operator)
    trials = Trials(runner, on_cpu, operator, plan.timing, plan.traces)
    workloads = trials.workloads(chosen, target.cases)
    _time_all(trials, workloads, plan, report)
    left_out = {change.case_id(case) for case, change in chosen} - {each.verified.id for each in workloads}
    report.notes += [f"{name} was not timed: it launches no kernel" for name in sorted(left_out)]
    complete(report, trials)
    if dataclasses.replace(operator).evidence_hash(loaded=target.loaded) != target.evidence:
        raise UserError(f"{operator.name} was edited after it was verified, so the times are void; run it again")
    return verdict, report


def verify_workload(runner: Runner, operator: Operator, asked: Selection) -> tuple[Selection, RunResult]:
    """What to time, and its verdict. Unless flags choose others, that is the benchmark workload, after every case."""
    selection = asked
    if _means_the_workload(asked, operator):
        selection = dataclasses.replace(asked, suite=operator.workload_file, full=False)
    if any(change.values or change.rerun or change.partition for _, change in selection.choose(operator)):
        raise UserError("--case: give declared cases, or other sizes of them; for block sizes, use --sweep")
    if selection is not asked:
        verdict = verify_operators(runner, [operator], Selection(full=asked.full))
        if verdict.status != "pass":
            return selection, verdict
    return selection, verify_operators(runner, [operator], selection)


def _means_the_workload(asked: Selection, operator: Operator) -> bool:
    if asked.suite or not operator.workload_file.exists():
        return False
    workload = [case.id for case in operator.read_cases(operator.workload_file)]
    known = [*(case.id for case in operator.cases), *workload]
    names = [case_id.partition("@")[0] for case_id in asked.case_ids]
    for name in names:
        if name not in known:
            raise UserError(f"{operator.name} has no case {name!r}.{suggestion(name, known)}")
    if names:
        return set(names) <= set(workload)
    return not any(case.level in asked.levels for case in operator.cases)


def empty_report(op: str, on_npu: bool) -> BenchReport:
    return BenchReport("device", op, "error", "npu") if on_npu else BenchReport("cost_model", op, "error", "cpu")


def first_report(operator: Operator, runner: Runner, verdict: RunResult) -> BenchReport:
    report = empty_report(operator.name, runner.backend.mode == "npu")
    report.versions = runner.backend.versions
    if verdict.status != "pass":
        report.status, report.error = "fail" if verdict.status == "fail" else "error", "the operator did not pass"
    else:
        report.evidence = verdict.operators[0].targets[-1].evidence
    return report


def complete(report: BenchReport, trials: Trials) -> None:
    """Give a report that has its cases their work, and its status."""
    if trials.operator.manifest.roofline:
        try:
            roofline.add_work(report, trials.operator.manifest)
        except UserError as error:  # a bad formula costs the roofline, never the times
            report.notes.append(str(error))
    if trials.on_chip:
        report.warmup, report.repeats = trials.timing.warmup, trials.timing.repeats
    if missing := [case for case in report.cases if case.entries[0].status != "timed"]:
        report.error = f"case {missing[0].id} was not timed: {missing[0].entries[0].reason}"
    elif not report.cases:
        report.error = "the selection holds no declared case to time"
    else:
        report.status = "timed"
        if trials.on_chip and not all(case.entries[0].kernel_microseconds for case in report.cases):
            report.notes.append(f"{NO_KERNEL_TIME}. So whole calls are ranked, which says little of small kernels")


def _time_all(trials: Trials, workloads: list[Workload], plan: Plan, report: BenchReport) -> None:
    name = trials.operator.name

    def others(sizes: dict[str, int]) -> list[Candidate]:
        swept = [] if plan.sweep is None else candidates.swept(name, plan.sweep, sizes)
        return [*swept, *[candidates.GOLDEN] * trials.on_chip, *plan.competitors]

    own = [(each, Candidate(name, "operator", each.sizes.chosen)) for each in workloads]
    rest = [(each, candidate) for each in workloads for candidate in others(each.sizes.chosen)]
    trials.runner.count(planned=len(own) + len(rest))
    firsts = trials.run(own)  # apart, since a baseline's tolerance depends on what the operator launches
    entries = list(zip(rest, trials.run(rest), strict=True))
    for workload, first in zip(workloads, firsts, strict=True):
        theirs = [entry for (each, _), entry in entries if each is workload]
        candidates.name_by_differences(name, [first, *theirs])
        report.cases.append(trials.case_report(workload, [first, *theirs]))
