"""Whether an operator's goldens agree: the original reference, the normalised golden and those of the stages."""

import dataclasses
import hashlib

from pypto_op.records.cases import Agreement, Disagreement
from pypto_op.spec.cases import Case
from pypto_op.spec.folder import Operator, Target
from pypto_op.spec.stages import Staging, interfaces_file, reference_files
from pypto_op.spec.variations import Variation
from pypto_op.verification.runner import Runner
from pypto_op.verification.selection import Selection
from pypto_op.worker import jobs


def has_several(operator: Operator, staging: Staging) -> bool:
    return bool(staging.stages or reference_files(operator))


def check_goldens(runner: Runner, operator: Operator, staging: Staging, selection: Selection) -> Agreement:
    """Run the goldens, and no kernel, on the selected cases and on those that the interfaces add."""
    is_whole = not (selection.case_ids or selection.levels or selection.suite)
    total = Agreement(is_complete=is_whole)
    cases = list({case.id: case for case, _ in selection.choose(operator)}.values())
    cases += _further_cases(operator, staging, total.notes) if is_whole else []

    def check(case: Case) -> Agreement:
        outcome = runner.backend.run(jobs.compare_goldens, operator, staging, case)
        # If a stage's golden is what stopped, verifying that stage says so better. So this comes after the stages.
        stopped = Disagreement(staging.module_count + 1, f"the goldens stopped in case {case.id}: {outcome.failure}")
        return outcome.value or Agreement([stopped])

    for each in runner.parallel(check, cases):
        total.disagreements += each.disagreements
        total.notes += [note for note in dict.fromkeys(each.notes) if note not in total.notes]
        total.is_complete &= each.is_complete
    return total


def goldens_hash(operator: Operator, staging: Staging) -> str:
    """A digest of all that their agreement rests on."""
    files = [*(stage.golden for stage in staging.stages.values()), *reference_files(operator)]
    targets = [Target(operator.name, file, operator.golden) for file in [*files, interfaces_file(operator)]]
    return hashlib.sha256("".join(map(operator.evidence_hash, targets)).encode()).hexdigest()[:12]


def _further_cases(operator: Operator, staging: Staging, notes: list[str]) -> list[Case]:
    """The first case again, with each seed and shape of `composition_verification`."""
    if staging.interfaces is None:
        return []
    asked, base = staging.interfaces.composition, operator.cases[0]
    usable = [shape for shape in asked.shapes if shape.keys() <= base.dims.keys()]
    if len(usable) < len(asked.shapes):
        notes.append(f"{staging.interfaces.where}: a composition shape is skipped, as the cases lack its dimensions")
    cases = []
    for variation in [Variation(shape) for shape in usable] or [Variation()] * bool(asked.seeds):
        for seed in asked.seeds or [base.seed]:
            case, name = variation.apply(base), f"{variation.case_id(base)} with seed {seed}"
            cases.append(dataclasses.replace(case, id=name, seed=seed, plain={**case.plain, "seed": seed}))
    return cases
