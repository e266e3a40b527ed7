"""Follow docs/first-operator.md: write its files, run its commands, and expect the output that it shows."""

import re
import sys
from pathlib import Path

import pytest
from editing import edit
from template.machines import CHECKOUT, Machine

from pypto_op.files import cache_dir

pytestmark = pytest.mark.slow

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def as_pattern(shown):
    """`...` stands for any text, and alone on a line for any lines."""
    lines = [re.escape(line).replace(re.escape("..."), ".*") + "\n" for line in shown.splitlines()]
    return "".join("(?:.*\n)*" if line == ".*\n" else line for line in lines)


def test_the_tutorial_does_what_it_says(tmp_path):
    tools, workspace = tmp_path / "bin", tmp_path / "workspace"
    tools.mkdir()
    workspace.mkdir()
    (tools / "cookiecutter").symlink_to(Path(sys.executable).with_name("cookiecutter"))  # and no pypto-op command
    (tools / "python3").symlink_to(Path(sys.executable).resolve())
    machine = Machine.with_python(tools / "python3", tmp_path / "home", cache_dir())
    machine = machine.where(PYPTO_OP_PYTHON=sys.executable, TEMPLATE=CHECKOUT)
    commands = 0
    for language, text in BLOCK.findall((CHECKOUT / "docs/first-operator.md").read_text()):
        head, _, body = text.partition("\n")
        if language == "python":
            (workspace / head.removeprefix("# ")).write_text(text)
        elif language == "diff":
            edit(workspace / head.removeprefix("--- "), *(line[1:] for line in body.splitlines()))
        else:
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                command, _, shown = step.replace("gh:org/pypto-op", '"$TEMPLATE"').partition("\n")
                done = machine.run("bash", "-c", f"{command} 2>&1", cwd=workspace, expect=None)
                output = re.sub(r"^(make: .*|.* cases done)\n", "", done.stdout, flags=re.MULTILINE)
                assert re.search(f"{as_pattern(shown)}\\Z", output), f"$ {command}\n{output}"
                assert bool(done.returncode) == ("[PRECISION_FAIL]" in shown or "first drift" in shown)
                commands += 1
    assert commands == 9
