"""The template's questions, through cookiecutter and through `pypto-op new`."""

import json
import re
import subprocess
import sys

import pytest
from template.machines import CHECKOUT, contents, write

from pypto_op.errors import UserError
from pypto_op.scaffold.answers import DTYPES, kinds
from pypto_op.scaffold.generate import generate
from pypto_op.spec.folder import Operator

pytestmark = pytest.mark.slow

AWKWARD = "归一化 \"a\" 'b' ''' \"\"\" {{ cookiecutter.op }} {% if {# x: \\n $(y)"


@pytest.mark.parametrize("kind", kinds())
def test_cookiecutter_and_new_write_the_same_operator(kind, developer, repo, tmp_path):
    developer.cookiecutter(CHECKOUT, "op=mine", f"kind={kind}", "dtype=bf16", f"description={AWKWARD}", cwd=repo)
    folder = generate("mine", kind, "bfloat16", AWKWARD, tmp_path)
    assert contents(repo / "custom/mine") == contents(folder)
    assert json.loads((folder / "eval/test_cases.json").read_text())["description"] == AWKWARD
    assert all(AWKWARD in (folder / name).read_text() for name in ("README.md", "SPEC.md", "MEMORY.md"))
    assert Operator("mine", folder).manifest.supported_dtypes == ["bfloat16"]


def test_every_kind_is_offered_with_help():
    questions = json.loads((CHECKOUT / "cookiecutter.json").read_text())
    assert sorted(re.findall(r"\d - (\w+): \w", questions["__prompts__"]["kind"])) == kinds()


def test_generated_operators_are_clean(tmp_path):
    for kind in kinds():
        for dtype in DTYPES:
            generate(f"{kind}_{dtype.short}", kind, dtype.torch, workspace=tmp_path)
    config = ["--no-cache", "--config", CHECKOUT / "pyproject.toml", "custom"]
    subprocess.run([sys.executable, "-m", "ruff", "check", *config], cwd=tmp_path, check=True)
    subprocess.run([sys.executable, "-m", "ruff", "format", "--diff", *config], cwd=tmp_path, check=True)
    lint = [sys.executable, "-m", "pypto_op", "lint", "--format", "json"]
    assert json.loads(subprocess.run(lint, cwd=tmp_path, capture_output=True).stdout) == []


def test_the_prompts_can_be_answered_by_hand(developer, repo):
    developer.run("cookiecutter", CHECKOUT, cwd=repo, input="norm\n2\nfp16\n{{ mine }}\n")
    assert "pypto.amax" in (repo / "custom/norm/norm_impl.py").read_text()
    assert "{{ mine }}" in (repo / "custom/norm/README.md").read_text()


@pytest.mark.parametrize(
    "answers", [["op=../x"], ["opp=x"], ["op={{ 1 }}"], ["op=x", "dtype=int4"], ["op=x", "kind=softmax"]]
)
def test_cookiecutter_refuses_a_bad_answer_in_one_line(answers, developer, repo):
    done = developer.cookiecutter(CHECKOUT, *answers, cwd=repo, expect=1)
    assert len((done.stdout + done.stderr).splitlines()) == 1
    assert [path.name for path in repo.iterdir()] == [".git"]


@pytest.mark.parametrize(
    "name", ["", "class", "torch", "../x", "rms-norm", "2x", "x\n", "算子", "x" * 65, "inputs", "test", "x_module1"]
)
def test_a_bad_name_changes_nothing(name, tmp_path):
    with pytest.raises(UserError, match="name"):
        generate(name, workspace=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["no", "null", "on", "LayerNorm"])
def test_a_name_stays_text_in_yaml(name, tmp_path):
    assert Operator(name, generate(name, workspace=tmp_path)).manifest.op_name == name


def test_a_misspelt_kind_gets_a_suggestion(developer, repo):
    assert "'matmul'" in developer.run("pypto-op", "new", "x", "--kind", "matmull", cwd=repo, expect=2).stderr


def test_only_cookiecutters_own_flag_touches_an_existing_folder(developer, repo):
    write(repo, {"custom/mine/mine_impl.py": "mine", "custom/mine/notes": "mine"})
    before = contents(repo)
    for done in (
        developer.cookiecutter(CHECKOUT, "op=mine", cwd=repo, expect=1),
        developer.run("pypto-op", "new", "mine", cwd=repo, expect=2),
    ):
        (line,) = (done.stdout + done.stderr).splitlines()
        assert "already exists" in line
    assert contents(repo) == before

    developer.cookiecutter(CHECKOUT, "op=mine", "-f", "-s", cwd=repo)
    assert (repo / "custom/mine/mine_impl.py").read_text() == "mine"
    developer.cookiecutter(CHECKOUT, "op=mine", "-f", cwd=repo)
    assert "def mine_wrapper" in (repo / "custom/mine/mine_impl.py").read_text()
    assert (repo / "custom/mine/notes").read_text() == "mine"


def test_custom_is_not_nested_and_a_path_is_not_a_template(developer, tmp_path):
    workspace = tmp_path / "{{ braces }}"
    developer.cookiecutter(CHECKOUT, "op=a", "-o", workspace / "custom", cwd=tmp_path)
    developer.run("pypto-op", "new", "b", cwd=workspace / "custom")
    assert sorted(path.name for path in (workspace / "custom").iterdir()) == ["a", "b"]
    assert (workspace / "custom/a/eval/test_cases.json").exists() and (workspace / "Makefile").exists()
