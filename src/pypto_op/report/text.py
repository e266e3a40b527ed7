"""Text that several views share."""

import re

from pypto_op.host.explain import Explanation
from pypto_op.records.run import CaseResult
from pypto_op.report.sentences import sentence
from pypto_op.spec.device_rules import GOLDEN_RULE, LIMITS, suppression


def printable(text: str) -> str:
    """Users' text without control characters, and unable to pose as a verdict's marker."""
    shown = re.sub(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]", lambda found: ascii(found[0])[1:-1], text)
    return re.sub(r"\[(PRECISION_(?:PASS|FAIL))\]", lambda found: f"({found[1].lower()})", shown)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def about_rule(rule: str) -> str:
    return f"`pypto-op explain {rule}` says more; if your device disagrees, add `{suppression(rule)}` to that line"


def cause_and_fix(explanation: Explanation | None) -> list[str]:
    return [f"likely cause: {explanation.cause}", f"fix: {explanation.fix}"] if explanation else []


def case_details(case: CaseResult) -> list[str]:
    """Why a case did not pass, and what to do next."""
    lines = []
    if case.reason and case.reason.code not in ("wrong_output", "sanitizer"):  # those are told in full below
        lines += (f"{case.site}: {case.message}" if case.site else case.message).splitlines()
    for leaf in (leaf for leaf in case.leaves if leaf.mismatch):
        lines += [f"{leaf.name}: {leaf.problem}", *(f"  {line}" for line in [*leaf.diagnosis, *leaf.worst])]
    shown = [each for each in case.findings if each.severity != "warning" and each.message not in "".join(lines)]
    lines += [str(each) if each.rule in (*LIMITS, GOLDEN_RULE) else f"sanitizer: {each}" for each in shown]
    lines += [about_rule(each.rule) for each in case.findings if each.severity == "error"][:1]
    lines += cause_and_fix(case.explanation)
    lines += [sentence(case.advice)] if case.advice else []
    lines += [f"lint: {advice}" for advice in case.lint]
    labelled = (("shrunk from", case.shrunk_from), ("replay", case.replay), ("log", case.log), ("files", case.files))
    return lines + [f"{label}: {text}" for label, text in labelled if text]


def why_not_passed(case: CaseResult) -> str:
    """On one line. PyPTO's own first line may be only "Run pass failed"."""
    if case.explanation and "Run pass failed" in case.message:
        return case.explanation.cause
    cause = f" ({case.explanation.cause})" if case.explanation else ""
    lines = case.message.splitlines() if case.status == "error" else [case.headline]
    return (" ".join(lines) or "it did not pass") + cause
