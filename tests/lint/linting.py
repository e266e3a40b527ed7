"""Helpers for the linter's tests."""

import re
from pathlib import Path

from pypto_op.lint.examples import DYNAMIC, FIXED, LAUNCH, TILE
from pypto_op.lint.linter import Linter

HERE = Path(__file__).parent
SAMPLES = sorted((HERE / "samples").glob("*.py"))
LOSES_THE_OUTPUT = {"output-rebind", "write-through-view"}  # so output-never-written may come with these


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return [folder / name for name in files]


def lint(folder, files, **settings):
    return Linter({"target_version": "0.2.0", **settings}).lint(write(folder, files))


def rules(findings):
    return [found.rule for found in findings]


def labels(text):
    """The line, rule and severity that each `# expect: RULE` (an error) and `# warn: RULE` asks for."""
    marks = ((number, re.search(r"# (expect|warn): (\S+)", line)) for number, line in enumerate(text.split("\n"), 1))
    return {(number, mark[2], "error" if mark[1] == "expect" else "warning") for number, mark in marks if mark}


def without_implied(findings, expected_rules):
    implied = "output-never-written" if LOSES_THE_OUTPUT & expected_rules else None
    return [found for found in findings if found.rule != implied]


def variants(name):
    """The programs of variants/<name>.txt by title. `KERNEL:` stands for a kernel's head; a wrapper is supplied."""
    _, *parts = re.split(r"^--- (.*)\n", (HERE / "variants" / f"{name}.txt").read_text(), flags=re.MULTILINE)
    programs = {title: _program(text) for title, text in zip(parts[::2], parts[1::2], strict=True)}
    assert len(programs) == len(parts) // 2, "two variants have the same title"
    return programs


def _program(text):
    def head(match):
        tensor = DYNAMIC if match[1] == "DYNAMIC " else FIXED
        tile = "" if match[1] == "UNTILED " else f"\n    {TILE}"
        return f"@pypto.frontend.jit\ndef demo_kernel(x: {tensor}, out: {tensor}):{tile}"

    wrapper = "" if "def demo_wrapper" in text else "def demo_wrapper(x):\n    " + LAUNCH.replace("\n", "\n    ")
    return "import pypto\nimport torch\n" + re.sub(r"^(\w+ )?KERNEL:", head, text, flags=re.MULTILINE) + wrapper + "\n"
