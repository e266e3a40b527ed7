"""Evaluating one kernel file, up to one module, for the evaluation report."""

from pypto_op.errors import UserError
from pypto_op.files import shown
from pypto_op.records.cases import CaseRequest
from pypto_op.records.drift import Inspection
from pypto_op.records.run import CaseResult
from pypto_op.report import evaluation
from pypto_op.report.evaluation import EvaluationReport, FirstFailure
from pypto_op.spec.folder import Operator, Target
from pypto_op.spec.stages import Staging, read_staging
from pypto_op.verification.goldens import check_goldens
from pypto_op.verification.runner import Runner
from pypto_op.verification.selection import Selection
from pypto_op.worker import jobs


def evaluate(
    runner: Runner, operator: Operator, target: Target, selection: Selection, inspect: str | None = None
) -> EvaluationReport:
    staging = read_staging(operator)
    module, result = target.module or staging.module_count, runner.verify_target(operator, target, selection)
    cases = [case for case in result.cases if case.status != "not_run"]
    report = EvaluationReport(
        op_name=operator.name,
        impl_file=shown(target.impl),
        up_to_module=module,
        total_modules=staging.module_count,
        status="PASS" if result.status == "pass" else "FAIL" if result.status == "fail" else "ERROR",
        cases_total=len(cases),
        cases_passed=sum(case.status == "pass" for case in cases),
        checks=[evaluation.check(case) for case in cases],
        run_mode=runner.backend.mode,
        versions=runner.backend.versions,
    )
    if result.status != "pass":
        first = next((case for case in cases if case.status == result.status), None)
        if first is None:
            raise UserError("no case ran")
        boundary = _first_boundary(runner, operator, staging, module, selection.only(first.id))
        report.first_failure = evaluation.failure(first, target, boundary)
    for check, case in zip(report.checks, cases, strict=True):
        if inspect and case.leaves:
            try:
                check.inspection = _inspect(runner, operator, target, selection.only(case.id), module, inspect)
            except UserError as error:
                return _with_problem(report, case, str(error))
            if report.first_failure and report.first_failure.case_id == case.id:
                report.first_failure.drift_onset_iter = check.inspection.drift_onset_iter
    return report


def self_test(runner: Runner, operator: Operator, selection: Selection) -> EvaluationReport:
    """Whether the goldens run, keep their contracts and compose. No kernel runs."""
    staging = read_staging(operator)
    agreement = check_goldens(runner, operator, staging, selection)
    report = EvaluationReport(op_name=operator.name, total_modules=staging.module_count, status="PASS")
    if disagreement := min(agreement.disagreements, default=None):
        has_stopped = disagreement.module > staging.module_count
        problem = "stopped" if has_stopped else "disagree with each other, or with their interfaces"
        summary = f"the goldens {problem}; `pypto-op verify` shows the details"
        report.status = "ERROR" if has_stopped else "FAIL"
        report.first_failure = FirstFailure(
            None, None if has_stopped else disagreement.module or None, "infra", summary
        )
    elif not agreement.is_complete and selection == Selection():
        summary = "a reference could not be run; `pypto-op verify` shows the details"
        report.status, report.first_failure = "ERROR", FirstFailure(None, None, "infra", summary)
    return report


def _first_boundary(runner: Runner, operator: Operator, staging: Staging, module: int, case: Selection) -> int:
    """An earlier stage that fails on the same case is where to look first."""
    for number, stage in staging.stages.items():
        if number < module and runner.verify_target(operator, stage, case).status in ("fail", "error"):
            return number
    return module


def _inspect(runner: Runner, operator: Operator, target: Target, case: Selection, module: int, name: str) -> Inspection:
    (chosen,) = case.choose(operator)
    outcome = runner.backend.run(jobs.inspect_case, CaseRequest(operator, target, *chosen), module, name)
    if isinstance(outcome.value, Inspection):
        return outcome.value
    culprit = "the kernel" if outcome.failure and outcome.failure.step == "kernel" else "the golden's inspect function"
    raise outcome.value or UserError(f"--inspect: {culprit} stopped")


def _with_problem(report: EvaluationReport, case: CaseResult, problem: str) -> EvaluationReport:
    """A wrong result stays the verdict."""
    if report.first_failure:
        report.first_failure.summary += f". Also, {problem}"
    else:
        report.status, report.first_failure = "ERROR", FirstFailure(case.id, None, "structural", problem)
    return report
