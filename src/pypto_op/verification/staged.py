"""The order in which an operator's stages and its production kernel are verified."""

import contextlib
import dataclasses

from pypto_op.errors import UserError
from pypto_op.files import shown
from pypto_op.records.cases import Agreement
from pypto_op.records.run import OperatorResult, TargetResult
from pypto_op.spec.folder import Operator, Target
from pypto_op.spec.stage_source import difference_from_last_stage
from pypto_op.spec.stages import Staging, read_staging
from pypto_op.verification import stage_status
from pypto_op.verification.goldens import check_goldens, goldens_hash, has_several
from pypto_op.verification.runner import Runner
from pypto_op.verification.selection import Selection


def verify_stages(
    runner: Runner, operator: Operator, selection: Selection, result: OperatorResult, earlier: OperatorResult | None
) -> None:
    """Add each stage's outcome to `result`. The production kernel is verified afterwards only if all is well."""
    staging = read_staging(operator)
    result.notes += [*staging.warnings, *stage_status.edits_since_passing(operator, staging)]
    if not has_several(operator, staging):
        return
    digest = goldens_hash(operator, staging)
    is_known = earlier and earlier.goldens_evidence == digest
    agreement = Agreement(is_complete=True) if is_known else check_goldens(runner, operator, staging, selection)
    result.notes += agreement.notes
    disagreement = min(agreement.disagreements, default=None)
    if disagreement or agreement.is_complete:
        result.goldens_evidence = stage_status.DISAGREE if disagreement else digest

    if runner.backend.mode == "sim":  # it checks no values and is slow, and one case shows that a stage compiles
        selection = _first_case(operator, selection)
    for number, stage in staging.stages.items():
        if disagreement and disagreement.module <= number:
            break
        outcome = still_passing(operator, stage, earlier) or runner.verify_target(operator, stage, selection)
        result.targets.append(outcome)
        if outcome.status not in ("pass", "unchecked"):
            _name_boundary(result, staging, number)
            return
    if disagreement:
        if disagreement.module in staging.stages:
            _name_boundary(result, staging, disagreement.module)
        raise UserError(disagreement.message)
    if staging.stages:
        _check_production(operator, staging, result)


def still_passing(operator: Operator, target: Target, earlier: OperatorResult | None) -> TargetResult | None:
    """Its earlier pass, unless a file that it rests on has changed."""
    for each in earlier.targets if earlier else ():
        has_passed = each.name == target.name and each.status == "pass"
        if has_passed and each.evidence == operator.evidence_hash(target, each.loaded):
            return each
    return None


def _first_case(operator: Operator, selection: Selection) -> Selection:
    case_ids = [variation.case_id(case) for case, variation in selection.choose(operator)]
    return dataclasses.replace(selection, case_ids=tuple(case_ids[:1]))


def _name_boundary(result: OperatorResult, staging: Staging, number: int) -> None:
    result.failing_module_boundary = number
    result.notes.append(f"the first boundary that fails is {staging.title(number)}; nothing after it was run")


def _check_production(operator: Operator, staging: Staging, result: OperatorResult) -> None:
    if not operator.impl.is_file():
        step = "`pypto-op stage --finish` makes it" if staging.last else "`pypto-op stage` starts the next"
        raise UserError(f"no stage failed, but the production kernel {shown(operator.impl)} is missing; {step}")
    with contextlib.suppress(UserError):  # running the file reports a syntax error, with its line
        if staging.last and (difference := difference_from_last_stage(operator, staging)):
            result.notes.append(difference)
