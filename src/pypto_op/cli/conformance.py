"""`pypto-op doctor --conformance`. A module of its own, since the rest of doctor must run with few dependencies."""

import platform
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pypto_op.cli.progress import showing_progress
from pypto_op.files import shown
from pypto_op.host import cann, chips
from pypto_op.host.checks import Check
from pypto_op.report import conformance as report
from pypto_op.report.saving import saver
from pypto_op.spec import conformance
from pypto_op.verification.conformance import check_conformance
from pypto_op.verification.runner import Runner


def run_suite(modes: Sequence[str], wait: bool, path: Path | None) -> list[Check]:
    """A line for each case that differs, and one for each mode. An NPU host always gets a report."""
    if "npu" in modes:
        path = path or Path(f"conformance-{time.strftime('%Y%m%d-%H%M%S')}.md")
    save, cases = saver(path, "conformance", str), conformance.cases()
    results, facts = {}, {"date": time.strftime("%Y-%m-%d"), "machine": platform.machine()}
    for mode in reversed(modes):  # the NPU first, since it may be refused
        with Runner(mode, wait=wait) as runner, showing_progress() as runner.on_progress:
            results[mode] = check_conformance(runner, cases)
        facts = runner.backend.versions | facts | (_host_facts() if mode == "npu" else {})
    results = {mode: results[mode] for mode in modes}
    save(report.as_markdown(cases, results, facts))
    lines = [line for mode in modes for line in _lines(mode, results[mode])]
    return lines + ([Check("report", "ok", f"{shown(path)}. {report.summary(results)}")] if path else [])


def _host_facts() -> dict[str, str]:
    install = cann.find()
    names = ", ".join(dict.fromkeys(device.chip.name for device in chips.survey()))
    return {"chip": names, "CANN": install.version or "unknown", "driver": install.driver_version or "unknown"}


def _lines(mode: str, results: Sequence[Check]) -> list[Check]:
    name, tally = f"{mode} values", Counter(each.status for each in results)
    differing = [Check(name, "fail", f"{each.name}: {each.detail}") for each in results if each.status == "fail"]
    summary = f"{tally['ok']} of {tally['ok'] + tally['fail']} cases give the expected values"
    summary += f"; {tally['skip']} are for another chip or version of PyPTO" if tally["skip"] else ""
    fix = "report this to pypto-op: cpu mode may misjudge such kernels" if differing else ""
    return [*differing, Check(name, "fail" if differing else "ok", summary, fix)]
