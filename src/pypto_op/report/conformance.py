"""The conformance suite's results as Markdown, to attach to an issue."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from pypto_op.host.checks import Check
from pypto_op.report.text import printable
from pypto_op.spec.conformance import ConformanceCase

TITLE = "# pypto-op conformance report"

Results = Mapping[str, Sequence[Check]]  # by run mode, one for each case


def outcomes(results: Results) -> list[str]:
    """For each case: agree, differ, or not compared. Two results that are wrong in the same way agree."""
    found = []
    for checks in zip(*results.values(), strict=True):
        is_compared = len(checks) > 1 and all(check.status != "skip" for check in checks)
        found.append("not compared" if not is_compared else "agree" if len(set(checks)) == 1 else "differ")
    return found


def as_markdown(cases: Sequence[ConformanceCase], results: Results, facts: Mapping[str, str]) -> str:
    compared, modes = outcomes(results), [mode.upper() for mode in results]
    rows = list(zip(cases, compared, zip(*results.values(), strict=True), strict=True))
    lines = [TITLE, "", summary(results), "", *_table(["", ""], facts.items())]
    wrong = [
        [case.name, case.kernel, "; ".join(case.inputs.values()), *(each.detail or "as expected" for each in checks)]
        for case, _, checks in rows
        if any(check.status == "fail" for check in checks)
    ]
    if wrong:
        lines += ["", "## Cases that do not give the expected values", ""]
        lines += _table(["Case", "Kernel", "Inputs", *modes], wrong)
    operations = []
    for operation, group in itertools.groupby(
        sorted(rows, key=lambda row: row[0].operation), lambda row: row[0].operation
    ):
        _, outcome, checks = zip(*group, strict=True)
        verdict = next(each for each in ("differ", "agree", "not compared") if each in outcome)
        operations.append([operation, verdict, *map(_tally, zip(*checks, strict=True))])
    lines += ["", "## Each operation", "", *_table(["Operation", "CPU and NPU", *modes], operations), ""]
    return "\n".join(lines)


def summary(results: Results) -> str:
    if len(results) == 1:
        return f"Only {next(iter(results))} mode could run here, so the CPU and an NPU were not compared."
    counts = Counter(outcomes(results))
    return f"The CPU and the NPU agree on {counts['agree']} cases, and differ on {counts['differ']}."


def _tally(checks: Sequence[Check]) -> str:
    counts = Counter(check.status for check in checks)
    ran = counts["ok"] + counts["fail"]
    return f"{counts['ok']} of {ran} as expected" if ran else "not run"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    escaped = ([re.sub(r"[\\|`*<\[]", r"\\\g<0>", " ".join(printable(cell).split())) for cell in row] for row in rows)
    return [f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *escaped]]
