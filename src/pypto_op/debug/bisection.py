"""`pypto-op bisect`: choosing the kernel and the case to look into, and concluding from what was found."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from pypto_op.debug.modules import module_of
from pypto_op.errors import UserError
from pypto_op.records.cases import CaseRequest
from pypto_op.records.drift import BisectReport, Findings
from pypto_op.records.outcome import Outcome
from pypto_op.records.run import CaseResult
from pypto_op.report.text import case_details
from pypto_op.spec.folder import Operator, Target
from pypto_op.spec.python_source import source_line
from pypto_op.spec.stages import find_target, read_staging
from pypto_op.verification.runner import Runner
from pypto_op.verification.selection import Selection
from pypto_op.worker import jobs

_INTEREST = ("fail", "error", "pass", "not_run")
_TELLING_LEVELS = (1, 2, 3)  # a smoke test has one iteration, and a large case is slow


def bisect(
    runner: Runner, operator: Operator, selection: Selection, module: int | None = None, checkpoints: bool = False
) -> BisectReport:
    """Raises UserError if there is nothing that could be run."""
    kind, job = ("checkpoint", jobs.compare_checkpoints) if checkpoints else ("value", jobs.find_drift)
    with runner.backend.using(discard_saves=checkpoints):
        target, verdict = _choose(runner, operator, selection, module, checkpoints)
        (case,) = selection.only(verdict.id).choose(operator)
        request = CaseRequest(operator, target, *case)
        return look_into(runner, operator, target, verdict, kind, lambda: runner.backend.run(job, request, verdict))


def look_into(
    runner: Runner,
    operator: Operator,
    target: Target,
    verdict: CaseResult,
    kind: str,
    capture: Callable[[], Outcome[Findings]],
) -> BisectReport:
    """`capture` gives the Findings about the case of `verdict`. `kind` is what it calls a value."""
    report = BisectReport(
        status="error", op=operator.name, target=target.name, case=verdict.id, run_mode=runner.backend.mode
    )
    if verdict.status == "unchecked":
        report.message = "sim mode: compiled; values not checked. Use --run_mode cpu or npu."
        return report
    if verdict.status not in ("pass", "fail"):
        report.message = "\n".join([f"case {verdict.id} did not run:", *case_details(verdict)])
        return report
    report.outputs_match = bool(verdict.leaves) and not any(leaf.mismatch for leaf in verdict.leaves)
    outcome = capture()
    if outcome.failure:
        log = f"\nlog: {outcome.failure.log}" if outcome.failure.log else ""
        report.message = f"the {kind}s of case {verdict.id} could not be captured: {outcome.failure}{log}"
        if verdict.status == "fail":
            report.status, report.message = "unlocated", "\n".join([report.message, *case_details(verdict)])
        return report
    findings = outcome.result()
    if drift := findings.first_drift:
        drift.module = module_of(drift.name, source_line(Path(drift.file), drift.line), read_staging(operator))
    return _conclude(msgspec.structs.replace(report, **msgspec.structs.asdict(findings)), verdict, kind)


def _choose(
    runner: Runner, operator: Operator, selection: Selection, module: int | None, checkpoints: bool
) -> tuple[Target, CaseResult]:
    """The first wrong case of the production kernel, or else of a stage. If all is well, a typical case."""
    staging = read_staging(operator)
    targets = [operator.target] * operator.impl.is_file() + list(staging.stages.values()) or [operator.target]
    if module is not None:
        targets = [find_target(operator, module=module)]
    elif checkpoints:
        targets = [each for each in targets if _saves_checkpoints(operator, each)]
        if not targets:
            raise UserError(f"{operator.name} has no checkpoint: nothing calls pypto.pass_verify_save")
    passed: list[tuple[Target, CaseResult]] = []
    for target in targets:
        cases = runner.verify_target(operator, target, selection).cases
        chosen = min(cases, key=lambda case: (_INTEREST.index(case.status), case.level not in _TELLING_LEVELS))
        if chosen.status != "pass":
            return target, chosen
        passed.append((target, chosen))
    return passed[0]


def _saves_checkpoints(operator: Operator, target: Target) -> bool:
    return any(b"pass_verify_save" in path.read_bytes() for path in operator.sources([target.impl]) if path.is_file())


def _conclude(report: BisectReport, verdict: CaseResult, kind: str) -> BisectReport:
    if report.first_drift:
        report.status = "drift"
    elif verdict.status == "fail":
        report.status = "unlocated"
        report.message = "\n".join([f"the kernel is wrong, but no {kind} shows why:", *case_details(verdict)])
    elif not report.values:
        report.message = f"no {kind} could be paired with the golden's, so nothing was compared"
    else:
        report.status = "clean"
    return report
