"""Whether bisect names the variable and the iteration of each seeded bug, and its time against a plain verify."""

import json
import tempfile
from pathlib import Path

from measuring import PYPTO_OP, seconds
from staged_bugs import BUGS
from style_bugs import STYLE_BUGS, STYLES, write_style

from pypto_op.scaffold.generate import generate

CASE = "L1_typical"  # in which the table's iterations hold; bisect must choose it by itself


def measure():
    kinds = [_trial(_kind(bug.kind), bug.old, bug.new) for bug in BUGS.values()]
    named = [
        trial["case"] == CASE
        and _place(trial) == (bug.variable, bug.iteration)
        and trial["first_drift"]["module"] == bug.module
        for trial, bug in zip(kinds, BUGS.values(), strict=True)
    ]
    styles = [_trial(_style(style), old, new) for style, old, new, *_ in STYLE_BUGS.values()]
    also_named = [_place(trial) == bug[3:] for trial, bug in zip(styles, STYLE_BUGS.values(), strict=True)]
    correct = [_trial(make) for make in (_kind("attention"), _kind("scan"), *map(_style, STYLES))]
    clean = [trial["status"] == "clean" for trial in correct]
    ratios = sorted(trial["ratio"] for trial in [*kinds, *styles, *correct])
    return [
        _row("bisect names module, variable and iteration: attention and scan", named),
        _row("bisect names variable and iteration: kernels in other styles", also_named),
        _row("bisect finds no drift in correct kernels", clean),
        (
            "bisect / verify, median and worst",
            f"{ratios[len(ratios) // 2]:.1f}, {ratios[-1]:.1f}",
            "at most 5",
            ratios[-1] <= 5,
        ),
    ]


def _kind(kind):
    return lambda workspace: generate("demo", kind, "float32", workspace=workspace)


def _style(style):
    return lambda workspace: write_style(workspace, style)


def _trial(make, old="", new=""):
    """The report of bisect, with the ratio of the two times. A bug goes into every stage that has its line."""
    with tempfile.TemporaryDirectory() as workspace:
        folder, report = make(Path(workspace)), Path(workspace, "bisect.json")
        for path in folder.rglob("*_impl.py") if old else ():
            path.write_text(path.read_text().replace(old, new))
        verify, bisect = _seconds("verify", folder), _seconds("bisect", folder, "--json", report)
        return {**json.loads(report.read_text()), "ratio": bisect / verify}


def _seconds(*words):
    return seconds([PYPTO_OP, *words, "--run_mode", "cpu"], check=False)


def _place(report):
    drift = report["first_drift"]
    return drift and (drift["name"], drift["iteration"])


def _row(what, outcomes):
    return what, f"{sum(outcomes)} of {len(outcomes)}", "all", all(outcomes)
