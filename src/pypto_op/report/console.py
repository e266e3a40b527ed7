"""A run as console text, ending in its marker."""

import re
import sys
from collections import Counter

from pypto_op.records.run import CaseResult, LeafResult, OperatorResult, RunResult, TargetResult
from pypto_op.report.text import case_details, counted, printable
from pypto_op.spec.device_rules import GOLDEN_RULE

PASS_MARKER, FAIL_MARKER = "[PRECISION_PASS]", "[PRECISION_FAIL]"

_LABELS = {"pass": "pass", "fail": "FAIL", "error": "ERROR", "unchecked": "compiled", "not_run": "not run"}
EVIDENCE = {"cpu": "on PyPTO's CPU interpreter; not yet run on an NPU", "npu": "on the NPU"}
_DETAILED_CASES = 2
_NAMED_CASES = 4


def print_run(run: RunResult) -> None:
    for operator in run.operators:
        print(printable("\n".join(operator_lines(operator, run))))
    sys.stdout.flush()
    cases = [case for operator in run.operators for case in operator.cases]
    warnings = f"; {counted(len(run.warnings), 'warning')}" if run.warnings else ""
    if run.status == "pass":
        names = run.operators[0].op if len(run.operators) == 1 else f"{len(run.operators)} operators"
        if any(remark.code.startswith("loose_") for case in cases for remark in case.remarks):
            warnings = f"; at a loosened tolerance{warnings}"
        print(PASS_MARKER, printable(f"{names}: {_tally(cases)} {EVIDENCE[run.run_mode]}{warnings}"))
    elif run.status == "unchecked":
        print(f"sim mode: {_tally(cases)}; values not checked{warnings}. Use --run_mode cpu or npu for a verdict.")
    else:
        reasons = [run.error] if run.error else [first_problem(operator) for operator in run.operators]
        marker = FAIL_MARKER if run.status == "fail" else "error: no verdict:"
        print(marker, printable("\n".join(filter(None, reasons))), file=sys.stderr)


def operator_lines(operator: OperatorResult, run: RunResult) -> list[str]:
    versions = ", ".join(f"{name} {version}" for name, version in run.versions.items())
    lines = []
    for target in operator.targets:
        chips = f" for {', '.join(target.chips)}" if target.chips else ""
        lines += [f"{target.name} in {run.run_mode} mode ({versions}){chips}", *_target_lines(target)]
    lines += [f"{operator.op}: note: {note}" for note in operator.notes]
    return lines or [f"{operator.op}: not verified"]


def first_problem(operator: OperatorResult) -> str:
    for target in operator.targets:
        for case in target.cases:
            if case.status == operator.status and case.status in ("fail", "error"):
                place = f"{case.site}: " if case.site else ""
                name = f"{target.name} (module {target.module})" if target.module else target.name
                return f"{name}, case {case.id}: {place}{case.headline}{_cause_outside_kernel(case)}"
    return operator.error


def _cause_outside_kernel(case: CaseResult) -> str:
    blamed = [each.site for each in case.findings if each.rule == GOLDEN_RULE and each.severity == "hint"]
    cause = f"; the likely cause is the golden's own rounding, at {blamed[0]}" if blamed else ""
    ties = [clue.fields for leaf in case.leaves for clue in leaf.clues if clue.code == "ties"]
    return f"{cause}; these are ties" if ties and ties[0]["tied"] == ties[0]["wrong"] else cause


def _target_lines(target: TargetResult) -> list[str]:
    width = max((len(case.id) for case in target.cases), default=0)
    lines: list[str] = []
    detailed: list[str] = []
    for case, *alike in _by_cause(target.cases):
        remark = case.headline if case.status == "not_run" else "; ".join(map(_leaf_text, case.leaves))
        lines.append(f"  {_LABELS[case.status]:<8} {case.id:<{width}}  {remark}".rstrip())
        if case.status in ("fail", "error"):
            is_new = case.message not in detailed and (case.derived or len(detailed) < _DETAILED_CASES)
            detailed += [case.message] if is_new else []
            brief = [] if any(leaf.mismatch for leaf in case.leaves) else [case.headline]
            lines += [f"{'':11}{line}" for line in (case_details(case) if is_new else brief)]
        if alike:
            names = [each.id for each in alike[:_NAMED_CASES]] + ["..."] * (len(alike) > _NAMED_CASES)
            lines.append(f"{'':11}likewise in {counted(len(alike), 'more case')}: {'  '.join(names)}")
        lines += [f"{'':11}| {line}" for each in (case, *alike) for line in each.output.splitlines()]
    return lines + _remarks(target.cases)


def _by_cause(cases: list[CaseResult]) -> list[list[CaseResult]]:
    """A case that passes stands alone, and so does a declared one whose values are wrong."""
    groups: dict[object, list[CaseResult]] = {}
    for case in cases:
        is_alone = case.status in ("pass", "unchecked") or (case.status == "fail" and not case.derived)
        if case.status == "fail":
            cause: object = case.advice and case.advice.code
        else:
            cause = case.site, re.sub(r"\d+", "", case.headline)
        groups.setdefault(case.id if is_alone else (case.status, cause), []).append(case)
    return list(groups.values())


def _remarks(cases: list[CaseResult]) -> list[str]:
    """Each kind of note or warning once, with the number of other cases that it also applies to."""
    remarks: dict[object, list[str]] = {}
    for case in cases:
        for remark, note in zip(case.remarks, case.notes, strict=True):
            kind = remark.code, remark.fields.get("output"), remark.fields.get("name")
            label = "warning" if remark.code == "loose_without_reason" else "note"
            remarks.setdefault(kind, []).append(f"  {label}: {case.id}: {note}")
        for finding in case.findings:
            if finding.severity == "warning":
                remarks.setdefault((finding.kind, finding.site), []).append(f"  warning: {case.id}: {finding}")
    return [first + (f" (and in {len(rest)} more)" if rest else "") for first, *rest in remarks.values()]


def _leaf_text(leaf: LeafResult) -> str:
    outcome = "wrong" if leaf.mismatch else f"max diff {leaf.max_abs_diff or 0:.1e}"
    return f"{leaf.name} {leaf.dtype}{leaf.shape} {outcome}"


def _tally(cases: list[CaseResult]) -> str:
    counts = Counter(case.status for case in cases)
    ran = counts["pass"] + counts["unchecked"]
    text = f"{counted(ran, 'case')} {'compiled' if counts['unchecked'] else 'matched'}"
    return text + (f" ({counts['not_run']} derived not run)" if counts["not_run"] else "")
