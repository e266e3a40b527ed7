"""Which stages have current evidence, and keeping MEMORY.md's status in step with the log."""

import contextlib
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from pypto_op.errors import UserError
from pypto_op.records.run import OperatorResult
from pypto_op.spec.folder import Operator, Target
from pypto_op.spec.interfaces import module_number
from pypto_op.spec.memory import Memory, editing
from pypto_op.spec.stages import NO_COUNT, Staging, read_staging, stated_count
from pypto_op.verification.evidence import current_rows, entries, latest_runs

GOLDENS_KEY = "goldens_evidence"
DISAGREE = "failed"
_VERIFIED_KEY = "modules_pypto_verified"
_OUR_EVIDENCE = re.compile(r"(cpu|npu) (passed|failed|stale) [0-9a-f]{12}")
_OUR_STEP = re.compile(r"(make verify OP=|pypto-op (verify|stage|status) )\S+")


@dataclass(frozen=True)
class EvidenceState:
    """What the verification log says of one kernel file as it is now."""

    state: Literal["passed", "failed", "stale", "unverified"]
    mode: str = ""
    evidence: str = ""  # for a stale file, the hash with which it last passed
    flags: str = field(default="", compare=False)  # for a failure, those of its command, less the first dashes

    def __str__(self) -> str:
        return {
            "passed": f"passed in {self.mode} mode",
            "failed": f"failed in {self.mode} mode",
            "stale": f"stale: passed in {self.mode} mode as {self.evidence}, but it or its cases have changed since",
            "unverified": "not verified on all its cases",
        }[self.state]


def state_of(operator: Operator, target: Target, memory: Memory | None) -> EvidenceState:
    logged = entries(memory, target.impl.name) if memory else []
    passes = [entry for entry in logged if entry.status == "pass" and entry.is_complete]
    current = current_rows(operator, target, logged)
    for mode in ("npu", "cpu"):
        runs = [entry for entry in current if entry.mode == mode]
        if failed := [entry for entry in latest_runs(runs) if entry.status == "fail"]:
            return EvidenceState("failed", mode, runs[-1].evidence, failed[-1].flags)
        if any(entry in passes for entry in runs):
            return EvidenceState("passed", mode, runs[-1].evidence)
    return EvidenceState("stale", passes[-1].mode, passes[-1].evidence) if passes else EvidenceState("unverified")


def read_memory(operator: Operator) -> Memory | None:
    return Memory(operator.memory) if operator.memory.exists() else None


def edits_since_passing(operator: Operator, staging: Staging) -> list[str]:
    memory = read_memory(operator) if staging.stages else None
    found = {stage.name: state_of(operator, stage, memory) for stage in staging.stages.values()}
    stale = [name for name, each in found.items() if each.state == "stale"]
    return [f"the evidence was stale after an edit, for: {', '.join(stale)}"] if stale else []


def record(operator: Operator, result: OperatorResult) -> None:
    """Call this once the run's rows are in the log."""
    if not operator.memory.exists():
        return
    with editing(operator.memory) as memory:
        if result.goldens_evidence:
            memory.set_status(GOLDENS_KEY, result.goldens_evidence)
        with contextlib.suppress(UserError):  # the run has already stopped on this error
            if stated_count(operator) is None:
                memory.append_note(f"Warning: {NO_COUNT}.")
            update_status(operator, read_staging(operator), memory)


def update_status(operator: Operator, staging: Staging, memory: Memory) -> None:
    if not staging.stages:
        return
    states = {number: state_of(operator, stage, memory) for number, stage in staging.stages.items()}
    memory.set_status(_VERIFIED_KEY, _verified_modules(memory.status.get(_VERIFIED_KEY), states))
    pending = [number for number, each in states.items() if each.state != "passed"]
    current = pending[0] if pending else max(staging.stages)
    memory.set_status("active_module", "none" if staging.last and not pending else f"M{current}")
    memory.set_status("current_staged_file", staging.stages[current].impl.relative_to(operator.path).as_posix())
    step = memory.status.get("next_mandatory_step")
    if not step or _OUR_STEP.fullmatch(str(step)):  # a step that the user wrote stays
        command = "verify" if pending else "status" if staging.last else "stage"
        memory.set_status("next_mandatory_step", f"pypto-op {command} {operator.name}")


def _verified_modules(before: Any, states: dict[int, EvidenceState]) -> list[Any]:
    """The list of verified modules. Evidence that the user wrote stays, but a failure withdraws its claim."""
    listed = list(before) if isinstance(before, list) else []
    numbers = [module_number(item.get("id") if isinstance(item, dict) else item) for item in listed]
    for number, each in states.items():
        if number in numbers and each.state != "unverified":
            position = numbers.index(number)
            listed[position] = _entry(each, listed[position])
        elif each.state == "passed":
            listed.append(_entry(each, f"M{number}"))
    return listed


def _entry(now: EvidenceState, before: Any) -> dict[str, Any]:
    entry = dict(before) if isinstance(before, dict) else {"id": before}
    if "evidence" not in entry or _OUR_EVIDENCE.fullmatch(str(entry["evidence"])):
        entry["evidence"] = f"{now.mode} {now.state} {now.evidence}"
    return {**entry, "detailed_tensor_compare_ok": now.state == "passed"}
