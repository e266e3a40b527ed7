"""An NPU run that disagrees with current CPU evidence. One of pypto-op's claims is then wrong, or the chip is."""

import contextlib
import re
import shutil
from pathlib import Path

from pypto_op.files import cache_dir, new_folder, shown
from pypto_op.records.run import CaseResult, OperatorResult, TargetResult
from pypto_op.spec.folder import Operator
from pypto_op.spec.stages import read_staging
from pypto_op.verification import evidence
from pypto_op.verification.stage_status import read_memory

_BEYOND_DECLARED = re.compile(r"(^| --)(full|suite|strict|chip)( |$)|@")  # in the flags of a run that asked for more


def note_contradictions(operator: Operator, result: OperatorResult) -> None:
    """Call this before the run is recorded."""
    if not (result.targets and (memory := read_memory(operator))):
        return
    targets = {each.name: each for each in (operator.target, *read_staging(operator).stages.values())}
    for target in (each for each in result.targets if each.name in targets):
        rows = [row for row in evidence.entries(memory, Path(target.file).name) if row.mode == "cpu"]
        current = evidence.current_rows(operator, targets[target.name], rows)
        if found := _contradiction(target, evidence.latest_runs(current)):
            claim, cases = found
            folder = _keep(operator, targets[target.name].impl, cases)
            result.notes.append(
                f"this contradicts the CPU evidence: {target.name} {claim}. The NPU's verdict stands. The logs and "
                f"generated sources are in {shown(folder)}; please report it to pypto-op, with those and the "
                "report of `pypto-op doctor --conformance`"
            )


def _contradiction(target: TargetResult, on_cpu: list[evidence.LogRow]) -> tuple[str, list[CaseResult]] | None:
    """Only cases that both runs had are compared."""
    own = evidence.flags_of(target.command).replace("run_mode npu", "run_mode cpu")
    same = [row for row in on_cpu if row.flags == own]
    if target.status == "pass":
        covered = [row for row in on_cpu if target.is_complete and not _BEYOND_DECLARED.search(row.flags)]
        has_failed = any(row.status == "fail" for row in [*same, *covered])
        return ("failed there, and passes here", target.cases) if has_failed else None
    is_declared = "--suite" not in target.command.split() and any(
        row.status == "pass" and row.is_complete for row in on_cpu
    )
    is_repeat = any(row.status == "pass" for row in same)
    cases = [
        case
        for case in target.cases
        if case.status in ("fail", "error") and case.category != "infra" and case.step not in ("inputs", "golden")
        if is_repeat or (is_declared and not case.derived)
    ]
    return (f"passed there, and case {cases[0].id} does not pass here", cases) if cases else None


def _keep(operator: Operator, impl: Path, cases: list[CaseResult]) -> Path:
    """Apart from the files of other runs, which make way for newer ones."""
    folder = new_folder(cache_dir() / "contradictions", operator.name)
    for number, case in enumerate(cases, 1):
        with contextlib.suppress(OSError):
            case.files = str(shutil.move(case.files, folder / f"case-{number}"))
    shutil.copy(impl, folder)
    return folder
