"""Follow each page as a reader would: write its files, run its commands, and expect the output that it shows."""

import re
import sys
from pathlib import Path

import pytest
from editing import edit
from template.machines import CHECKOUT, Machine, write

from pypto_op.files import cache_dir

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
TRANSLATIONS = {
    "README.zh.md": "README.md",
    **{f"docs/zh/{path.name}": f"docs/{path.name}" for path in CHECKOUT.glob("docs/zh/*.md")},
}
PAGES = [str(path.relative_to(CHECKOUT)) for path in sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")])]


def blocks(page):
    return BLOCK.findall((CHECKOUT / page).read_text())


def as_pattern(shown):
    """`...` stands for any text, and alone on a line for any lines."""
    lines = [re.escape(line).replace(re.escape("..."), ".*") + "\n" for line in shown.splitlines()]
    return "".join("(?:.*\n)*" if line == ".*\n" else line for line in lines)


@pytest.fixture
def newcomer(tmp_path):
    """Has cookiecutter, and no pypto-op command."""
    tools = tmp_path / "bin"
    tools.mkdir()
    (tools / "cookiecutter").symlink_to(Path(sys.executable).with_name("cookiecutter"))
    (tools / "python3").symlink_to(Path(sys.executable).resolve())
    machine = Machine.with_python(tools / "python3", tmp_path / "home", cache_dir())
    return machine.where(PYPTO_OP_PYTHON=sys.executable, TEMPLATE=CHECKOUT, PIP_PYTHON=sys.executable)


@pytest.mark.parametrize(("translation", "page"), TRANSLATIONS.items())
def test_a_translation_has_the_same_examples_and_sections(translation, page):
    assert blocks(translation) == blocks(page)
    assert len({(CHECKOUT / each).read_text().count("\n## ") for each in (translation, page)}) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if page not in TRANSLATIONS and "console" in dict(blocks(page))]
)
def test_a_page_does_what_it_says(page, newcomer, tmp_path):
    """A page that does not start from nothing has the toolkit installed, and a softmax."""
    machine, workspace = newcomer, tmp_path / "workspace"
    workspace.mkdir()
    if not any("$ cookiecutter" in text for _, text in blocks(page)):
        machine = Machine.with_python(sys.executable, tmp_path / "home", cache_dir())
        machine.run("pypto-op", "new", "softmax", "--kind=reduction", cwd=workspace)
    for language, text in blocks(page):
        head, _, body = text.partition("\n")
        if language == "python" and re.fullmatch(r"# \S+\.py", head):
            write(workspace, {head.removeprefix("# "): text})
        elif language == "diff":
            edit(workspace / head.removeprefix("--- "), *(line[1:] for line in body.splitlines()))
        for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:] if language == "console" else ():
            command, _, shown = step.replace("gh:org/pypto-op", '"$TEMPLATE"').partition("\n")
            done = machine.run("bash", "-c", f"{command} 2>&1", cwd=workspace, expect=None)
            output = re.sub(r"^(make: .*|.* cases done)\n", "", done.stdout, flags=re.MULTILINE)
            assert re.search(f"{as_pattern(shown)}\\Z", output), f"$ {command}\n{output}"
            assert bool(done.returncode) == bool(re.search(r"PRECISION_FAIL|first drift|: error ", shown)), output
