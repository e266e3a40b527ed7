"""From operators to one recorded verdict."""

from collections.abc import Sequence

from pypto_op.errors import UserError
from pypto_op.files import shown
from pypto_op.records.run import OperatorResult, RunResult, worst
from pypto_op.registration.gradients import backward_of
from pypto_op.spec.folder import Operator, Target
from pypto_op.spec.lookalikes import check_lookalikes
from pypto_op.verification import evidence, preflight, stage_status, staged
from pypto_op.verification.contradictions import note_contradictions
from pypto_op.verification.runner import Runner
from pypto_op.verification.selection import Selection


def verify_operators(
    runner: Runner, operators: Sequence[Operator], selection: Selection, target: Target | None = None
) -> RunResult:
    """`target` is what a test script asks for: the operator itself, or one stage."""
    runner.backend.spread(len(operators))
    results = runner.parallel(lambda operator: verify_operator(runner, operator, selection, target), operators)
    return as_run(runner, results)


def as_run(runner: Runner, results: list[OperatorResult]) -> RunResult:
    return RunResult(worst(result.status for result in results), runner.backend.mode, runner.backend.versions, results)


def verify_operator(
    runner: Runner, operator: Operator, selection: Selection, target: Target | None = None
) -> OperatorResult:
    result = judge(runner, operator, selection, target)
    if runner.backend.options.terminal:
        result.notes.append("a run under --pdb is not recorded, since values may have been changed by hand")
        return result
    try:
        if runner.backend.mode == "npu":
            note_contradictions(operator, result)
        evidence.record(operator, result, runner.backend.mode)
        stage_status.record(operator, result)
    except UserError as error:  # a read-only checkout still gets its verdict
        result.notes.append(f"the verdict was not recorded: {error}")
    return result


def judge(
    runner: Runner,
    operator: Operator,
    selection: Selection,
    target: Target | None = None,
    earlier: OperatorResult | None = None,
) -> OperatorResult:
    """The verdict alone: nothing is written to the operator's folder.

    `earlier` is that of the same selection, since which only impls were saved. What they do not reach is not run again.
    """
    result = OperatorResult(operator.name, shown(operator.path), "error")
    target = target or operator.target
    try:
        result.notes += check_lookalikes(operator)
        result.notes += preflight.spec_warnings(operator, selection)
        result.notes += preflight.chip_notes(runner.backend, operator)
        evidence.check_readable(operator)
        backward_of(operator)
        if not selection.suite:
            result.notes += preflight.check_dtypes(operator, selection.full)
        if target.name == operator.name:
            staged.verify_stages(runner, operator, selection, result, earlier)
        if all(stage.status in ("pass", "unchecked") for stage in result.targets):
            kept = staged.still_passing(operator, target, earlier)
            result.targets.append(kept or runner.verify_target(operator, target, selection))
    except UserError as error:
        result.error = str(error)
    statuses = [each.status for each in result.targets]
    result.status = worst([*statuses, "error"] if result.error else statuses)
    return result
