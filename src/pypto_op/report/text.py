"""Text that several views share."""

import re

from pypto_op.records.run import CaseResult


def printable(text: str) -> str:
    """Users' text without control characters, and unable to pose as a verdict's marker."""
    shown = re.sub(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]", lambda found: ascii(found[0])[1:-1], text)
    return re.sub(r"\[(PRECISION_(?:PASS|FAIL))\]", lambda found: f"({found[1].lower()})", shown)


def case_details(case: CaseResult) -> list[str]:
    """Why a case did not pass, and what to do next."""
    lines = []
    if case.reason and case.reason.code not in ("wrong_output", "sanitizer"):  # those are told in full below
        lines += (f"{case.site}: {case.message}" if case.site else case.message).splitlines()
    for leaf in (leaf for leaf in case.leaves if leaf.mismatch):
        lines += [f"{leaf.name}: {leaf.problem}", *(f"  {line}" for line in [*leaf.diagnosis, *leaf.worst])]
    lines += [f"sanitizer: {finding}" for finding in case.findings if finding.severity != "warning"]
    if case.explanation:
        lines += [f"likely cause: {case.explanation.cause}", f"fix: {case.explanation.fix}"]
    lines += [f"lint: {advice}" for advice in case.lint]
    labelled = (("shrunk from", case.shrunk_from), ("replay", case.replay), ("log", case.log))
    return lines + [f"{label}: {text}" for label, text in labelled if text]
