"""Running a snapshot manifest in one mode, and the report of all its modes."""

from dataclasses import replace
from typing import Literal

import msgspec

from pypto_op.debug.bisection import look_into
from pypto_op.debug.snapshot_copies import assigning_lines, write_copies
from pypto_op.files import shown
from pypto_op.records.drift import BisectReport, Findings, Iteration, largest
from pypto_op.records.outcome import Outcome
from pypto_op.records.run import REPORT_VERSION, CaseResult
from pypto_op.spec.folder import Target
from pypto_op.spec.snapshots import Snapshots
from pypto_op.verification.runner import Runner
from pypto_op.verification.selection import Selection
from pypto_op.worker import jobs


class SnapshotResult(msgspec.Struct):
    """One intermediate in one mode. A difference is null where it is not finite, or was not measured."""

    status: Literal["PASS", "FAIL", "ERROR"]
    per_iter: list[Iteration] = []
    drift_onset: int | None = None  # 0 for a wrong value outside every loop
    max_abs_diff: float | None = None
    max_rel_diff: float | None = None
    message: str = ""


class SnapshotEntry(msgspec.Struct):
    probe_point: str
    per_mode: dict[str, SnapshotResult]


class SnapshotReport(msgspec.Struct):
    """_debug/snapshot_report.json."""

    op: str
    module: int | str
    case: str
    modes: list[str]
    intermediates: dict[str, SnapshotEntry]
    schema_version: int = REPORT_VERSION


def run_snapshots(runner: Runner, snapshots: Snapshots) -> BisectReport:
    def verify(target: Target) -> CaseResult:
        return runner.verify_target(snapshots.operator, target, Selection(case_ids=(snapshots.manifest.case,))).cases[0]

    write_copies(snapshots)  # the kernel may have changed since they were generated
    verdict = verify(snapshots.target)
    if verdict.status == "pass" and snapshots.twin and (other := verify(snapshots.twin)).status == "fail":
        snapshots, verdict = replace(snapshots, target=snapshots.twin), other
        write_copies(snapshots)

    def capture() -> Outcome[Findings]:
        outcome = runner.backend.run(jobs.compare_snapshots, snapshots)
        if outcome.value:
            _at_original_lines(outcome.value, snapshots)
        return outcome

    report = look_into(runner, snapshots.operator, snapshots.target, verdict, "snapshot", capture)
    if report.status == "clean" and report.unpaired:
        report.status, report.message = "error", "some snapshots could not be compared"
    return report


def summarise(snapshots: Snapshots, by_mode: dict[str, BisectReport]) -> SnapshotReport:
    manifest = snapshots.manifest
    entries = {
        entry.name: SnapshotEntry(entry.probe_point, {mode: _result(entry.name, by_mode[mode]) for mode in by_mode})
        for entry in manifest.intermediates
    }
    return SnapshotReport(manifest.op, manifest.module, manifest.case, list(by_mode), entries)


def _result(name: str, report: BisectReport) -> SnapshotResult:
    values = [value for value in report.values if value.name == name]
    if not values:
        reasons = (each.reason for each in report.unpaired if each.name == name)
        return SnapshotResult("ERROR", message=next(reasons, report.message))
    per_iter = [each for value in values for each in value.per_iter]
    onset = next((value.onset or 0 for value in values if value.status != "matches"), None)
    differences = largest(each.max_abs_diff for each in per_iter), largest(each.max_rel_diff for each in per_iter)
    return SnapshotResult("PASS" if onset is None else "FAIL", per_iter, onset, *differences)


def _at_original_lines(findings: Findings, snapshots: Snapshots) -> None:
    """The copy's lines are of no use to someone who edits the original."""
    lines = assigning_lines(snapshots)
    for value in findings.values:
        value.line = lines[value.name]
    if drift := findings.first_drift:
        drift.file, drift.line, drift.loops = shown(snapshots.target.impl), lines[drift.name], []
