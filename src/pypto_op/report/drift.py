"""A search for drift as console text."""

import sys
import textwrap
from pathlib import Path

from pypto_op.records.drift import BisectReport, Compared, Drift, Findings, largest
from pypto_op.report.text import printable
from pypto_op.spec.python_source import source_line

_STATUSES = {
    "matches": "matches",
    "drifts": "DRIFTS{}",
    "inherits": "inherits the error{}",
    "differs": "differs, with no effect on the outputs",
}


def print_report(report: BisectReport) -> None:
    if report.values or report.unpaired:
        outputs = "the outputs match" if report.outputs_match else "the outputs are wrong"
        print(printable(f"{report.target}, case {report.case}, in {report.run_mode} mode: {outputs}"))
        print_findings(report)
    if report.status == "clean":
        print(_all_clear(report))
    elif report.status == "error":
        print(printable(f"error: {report.message}"), file=sys.stderr)
    else:
        print(printable("\n".join(drift_lines(report.first_drift)) if report.first_drift else report.message))


def print_findings(findings: Findings) -> None:
    width = max((len(value.name) for value in findings.values), default=0)
    lines = [f"  {'value':<{width}}  line  max diff"] * bool(findings.values)
    lines += [_row(value, width) for value in findings.values]
    for reason in dict.fromkeys(each.reason for each in findings.unpaired):
        names = dict.fromkeys(each.name for each in findings.unpaired if each.reason == reason)
        lines += textwrap.wrap(f"not paired ({reason}): {', '.join(names)}", 118, subsequent_indent="  ")
    print(printable("\n".join([*lines, *(f"note: {note}" for note in findings.notes)])), flush=True)


def drift_lines(drift: Drift) -> list[str]:
    place = [f"{drift.file}:{drift.line}", *([f"module {drift.module}"] if drift.module else [])]
    if drift.iteration is not None:
        indices = ", ".join(f"{loop.name}={loop.value}" for loop in drift.loops)
        place.append(f"iteration {drift.iteration}" + f" ({indices})" * bool(indices))
    lines = [f"first drift: {drift.name} at {', '.join(place)}"]
    lines += [f"    {source_line(Path(drift.file), drift.line)}", f"  {drift.problem}"]
    if drift.unchecked_sources:
        lines.append(f"  the fault may also be in what could not be compared: {', '.join(drift.unchecked_sources)}")
    return lines


def _row(value: Compared, width: int) -> str:
    worst = largest(each.max_abs_diff for each in value.per_iter)
    difference = "nan/inf" if worst is None else f"{worst:.1e}"
    onset = "" if value.onset is None else f" from iteration {value.onset}"
    return f"  {value.name:<{width}}  {value.line:>4}  {difference:<8}  {_STATUSES[value.status].format(onset)}"


def _all_clear(report: BisectReport) -> str:
    matching = [value for value in report.values if value.status == "matches"]
    if all(value.is_output for value in matching):
        return "the outputs match, but no value inside the kernel could be matched with the golden's"
    others = len(report.values) - len(matching)
    harmless = f", and {others} differ with no effect on the outputs" if others else ""
    return f"no drift: {len(matching)} value(s) match{harmless}"
