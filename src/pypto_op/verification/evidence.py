"""Recording verdicts in MEMORY.md, and telling current evidence from stale."""

import itertools
import os
import re
import time
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from pypto_op.records.outcome import Mode
from pypto_op.records.run import OperatorResult, TargetResult
from pypto_op.spec.folder import Operator, Target
from pypto_op.spec.memory import Memory, editing, row_cells

_OUTCOMES = {"pass": "true", "fail": "false", "error": "no verdict", "unchecked": "not checked"}
_STAMP = re.compile(
    r"(?P<mode>npu|cpu|sim) (?P<status>pass|fail|error|unchecked), (?P<scope>all|some) cases.*?"
    r"evidence (?P<evidence>[0-9a-f]{12})(?:, spec (?P<spec>[0-9a-f]{6}))?(?:, loaded \((?P<loaded>[^)]*)\))?"
)
_RANKS = ("not_started", "golden_ok", "sim_ok", "cpu_ok", "npu_ok")


@dataclass(frozen=True)
class LogRow:
    """A row of the verification log that this toolkit wrote."""

    mode: str
    status: str
    is_complete: bool
    evidence: str
    flags: str  # of the command, which is all of it that does not depend on the directory or the entry point
    loaded: tuple[str, ...] | None = None  # as in the record
    spec: str = field(default="", compare=False)  # format version 1 began without it


def entries(memory: Memory, file_name: str) -> list[LogRow]:
    """The log's rows for one impl file, oldest first."""
    found = []
    for cells in map(row_cells, memory.log_rows()):
        if file_name in (cell.strip("`") for cell in cells) and (stamp := _STAMP.search(" | ".join(cells))):
            names = stamp["loaded"]
            loaded = None if names is None else tuple(os.fsdecode(unquote_to_bytes(name)) for name in names.split())
            is_complete, spec = stamp["scope"] == "all", stamp["spec"] or ""
            flags = flags_of(cells[-1])
            found.append(LogRow(stamp["mode"], stamp["status"], is_complete, stamp["evidence"], flags, loaded, spec))
    return found


def current_rows(operator: Operator, target: Target, logged: list[LogRow]) -> list[LogRow]:
    """The rows whose files are as they were."""
    hashes = {loaded: operator.evidence_hash(target, loaded) for loaded in {row.loaded for row in logged}}
    current: list[LogRow] = []
    for row in logged:
        if row.evidence == hashes[row.loaded] and row.spec in ("", operator.spec_hash()):
            current.append(row)
        elif row.spec:  # it may have seen files that a row without `spec` knew nothing of
            current = [each for each in current if each.spec or row.loaded is None]
    return current


def latest_runs(runs: list[LogRow]) -> list[LogRow]:
    """The last row of each command."""
    return list({entry.flags: entry for entry in runs}.values())


def check_readable(operator: Operator) -> None:
    """Raise now for a MEMORY.md that could not take the verdict."""
    if operator.memory.exists():
        _ = Memory(operator.memory).status


def record(operator: Operator, result: OperatorResult, mode: Mode) -> None:
    """A folder without MEMORY.md gets none."""
    if not result.targets or not operator.memory.exists():
        return
    with editing(operator.memory) as memory:
        for target in result.targets:
            _append(memory, target, mode)
        memory.set_status("correctness", _correctness(memory, operator, result, mode))


def _append(memory: Memory, target: TargetResult, mode: Mode) -> None:
    file_name = Path(target.file).name
    loaded = None if target.loaded is None else tuple(target.loaded)
    entry = LogRow(mode, target.status, target.is_complete, target.evidence, flags_of(target.command), loaded)
    newest_first = reversed([each for each in entries(memory, file_name) if each.mode == mode])
    since_last_edit = itertools.takewhile(
        lambda each: each.evidence == target.evidence and each.spec in ("", target.spec_evidence), newest_first
    )
    if entry in latest_runs(list(since_last_edit)[::-1]):
        return
    leaves = [leaf for case in target.cases if not case.derived for leaf in case.leaves]
    ran = [case for case in target.cases if case.status != "not_run"]
    failed = next((case for case in ran if case.status == target.status and case.status in ("fail", "error")), None)
    largest = max((leaf.max_abs_diff or 0 for leaf in leaves), default=0)
    detail = f"{failed.id}: {failed.headline[:160]}" if failed else f"max diff {largest:.2g}" if leaves else "compiled"
    scope = f"{'all' if target.is_complete else 'some'} cases ({sum(case.status == 'pass' for case in ran)}/{len(ran)})"
    stamp = f"evidence {target.evidence}, spec {target.spec_evidence}"
    stamp += "" if loaded is None else f", loaded ({' '.join(quote(os.fsencode(name)) for name in loaded)})"
    memory.append_row(
        {
            "when": time.strftime("%Y-%m-%d %H:%M"),
            "module": str(target.module or "all"),
            "file": file_name,
            "tensors": ", ".join(dict.fromkeys(leaf.name for leaf in leaves)) or "-",
            "rtol": f"{max(leaf.rtol for leaf in leaves):.3g}" if leaves else "-",
            "atol": f"{max(leaf.atol for leaf in leaves):.3g}" if leaves else "-",
            "all_close": _OUTCOMES[target.status],
            "key statistics": f"{mode} {target.status}, {scope}, {stamp}; {detail}",
            "command": target.command,
        }
    )


def _correctness(memory: Memory, operator: Operator, result: OperatorResult, mode: Mode) -> str:
    """The strongest claim that the log supports for the files as they are now."""
    recorded = str(memory.status.get("correctness", _RANKS[0])).lower()
    logged = entries(memory, operator.impl.name)
    current = current_rows(operator, operator.target, logged)
    stage_is_wrong = any(target.status == "fail" and target.name != operator.name for target in result.targets)
    for claim, success in (("npu", "pass"), ("cpu", "pass"), ("sim", "unchecked")):
        runs = [entry for entry in current if entry.mode == claim]
        if any(entry.status == "fail" for entry in latest_runs(runs)) or (stage_is_wrong and claim == mode):
            return "golden_ok"
        # An npu_ok that was written by hand has no hash. It stands until the log shows an edit or an NPU run.
        by_hand = claim == "npu" and recorded == "npu_ok" and len(current) == len(logged) and result.status != "fail"
        if any(entry.status == success and entry.is_complete for entry in runs) or (by_hand and not runs):
            return f"{claim}_ok"
    golden_ran = any(case.leaves or case.kernels for case in result.cases)
    return "golden_ok" if golden_ran or recorded in _RANKS[1:] else recorded


def flags_of(command: str) -> str:
    return " ".join(command.split()).partition(" --")[2]
