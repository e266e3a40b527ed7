"""make, nox, scripts/ and the test script, on a machine that has the toolkit already."""

import json
import os
import shutil
import sys

import pytest
from editing import edit
from standins.ascend import Host
from template.machines import CHECKOUT, FAIL, PASS, Machine, contents, write

from pypto_op.scaffold.generate import generate

pytestmark = pytest.mark.slow

THEIRS = {
    "Makefile": "ARGS = --theirs\n\nall:\n\t@echo their default\n\nlint build: all\n\t@echo their $@\n",
    "noxfile.py": "import nox\n\n\n@nox.session(python=False)\ndef lint(session):\n    print('their lint')\n",
    ".pre-commit-config.yaml": "repos: []\n",
    ".gitignore": "*.log\n",
    "scripts/environment_prepare.sh": "echo theirs\n",
    "softmax/data.txt": "a folder named like the operator\n",
    "hooks/__init__.py": "raise SystemExit('their hooks package was imported')\n",
    ".venv/pyvenv.cfg": "theirs\n",
}


@pytest.fixture
def workspace(repo):
    generate("softmax", "reduction", workspace=repo)
    return repo


def test_a_workspace_gets_this_repositorys_entry_points(workspace):
    assert contents(workspace / "scripts") == contents(CHECKOUT / "scripts")
    assert (workspace / "noxfile.py").read_text() == (CHECKOUT / "noxfile.py").read_text()
    assert (CHECKOUT / "Makefile").read_text().startswith((workspace / "Makefile").read_text())
    assert os.access(workspace / "scripts/pypto-op", os.X_OK)


def test_a_repository_with_its_own_files_loses_nothing(developer, repo):
    write(repo, THEIRS)
    said = developer.cookiecutter(CHECKOUT, "op=softmax", "kind=reduction", cwd=repo).stdout
    assert all((repo / name).read_text() == text for name, text in THEIRS.items())
    assert ".pre-commit-config.pypto-op.yaml" in said and "Kept your own scripts/environment_prepare.sh" in said

    include, load = (line.strip() for line in said.splitlines() if line.startswith("    "))
    write(repo, {"Makefile": f"{include}\n{THEIRS['Makefile']}", "noxfile.py": f"{THEIRS['noxfile.py']}{load}\n"})
    default = developer.run("make", cwd=repo)
    assert (default.stdout, default.stderr) == ("their default\n", "")
    assert "their lint" in developer.run("make", "lint", cwd=repo).stdout
    assert "their" not in developer.run("make", "pypto-lint", cwd=repo).stdout
    assert PASS in developer.run("make", "verify", "OP=softmax", "LEVELS=0", cwd=repo).stdout
    assert developer.run("nox", cwd=repo).stdout == "their lint\n"
    developer.run("nox", "-s", "pypto-lint", cwd=repo)


def test_a_second_operator_leaves_the_workspace_files_alone(workspace):
    edit(workspace / "Makefile", "# Entry points", "# Our entry points")
    before = contents(workspace)
    generate("second", workspace=workspace)
    assert {name: text for name, text in contents(workspace).items() if "second" not in name} == before


def test_what_is_typed_after_make_stays_text(developer, workspace):
    write(workspace, {"scripts/pypto-op": "import json, sys; print(json.dumps(sys.argv[1:]))"})
    case = "it's; $(shell touch ran) `touch ran` $HOME 中"
    typed = ["OP=a *;b", f"CASE={case}", "FULL=1", "RUN_MODE=sim", "ARGS=--jobs 2"]
    sent = json.loads(developer.run("make", "verify", *typed, cwd=workspace).stdout)
    assert sent == ["verify", "a", "*;b", "--full", f"--case={case}", "--run_mode=sim", "--jobs", "2"]
    assert not (workspace / "ran").exists()


def test_every_entry_point_gives_the_same_verdict_on_a_wrong_kernel(developer, workspace, tmp_path):
    edit(workspace / "custom/softmax/softmax_impl.py", "weights / row_sum", "weights / (row_sum + 1.0)")
    entry_points = [
        (1, tmp_path, ["python", workspace / "custom/softmax/test_softmax.py", "L0_smoke"]),
        (2, workspace, ["make", "verify", "CASE=L0_smoke"]),
        (1, workspace, ["nox", "-s", "verify", "--", "--case", "L0_smoke"]),
    ]
    for code, cwd, command in entry_points:
        done = developer.run(*command, cwd=cwd, expect=code)
        assert done.stderr.count(FAIL) == 1 and PASS not in done.stdout


def test_an_operator_runs_without_its_workspace(developer, workspace, tmp_path):
    folder = shutil.copytree(workspace / "custom/softmax", tmp_path / "elsewhere/softmax")
    assert "L1_typical" in developer.run("python", "test_softmax.py", "--list", cwd=folder).stdout


@pytest.mark.parametrize("script", sorted(path.name for path in (CHECKOUT / "scripts").glob("[!p]*.*")))
def test_each_script_reaches_the_toolkit(script, developer, workspace, tmp_path):
    runner = "bash" if script.endswith(".sh") else "python"
    assert "usage:" in developer.run(runner, workspace / "scripts" / script, "--help", cwd=tmp_path).stdout


def test_npu_never_falls_back(developer, workspace):
    done = developer.run("nox", "-s", "npu", "--", "softmax", cwd=workspace, expect=1)
    assert "make verify" in done.stdout + done.stderr and PASS not in done.stdout


def test_npu_checks_the_host_and_then_verifies_on_a_stand_in_device(developer, workspace, tmp_path):
    host = Host(tmp_path)
    host.npu_smi("a2_all_idle")
    host.cann()
    host.torch_npu()
    path = os.pathsep.join([str(host.root / "bin"), os.path.dirname(sys.executable), os.environ["PATH"]])
    machine = Machine(host.env).where(PATH=path, PYPTO_OP_CACHE=developer.env["PYPTO_OP_CACHE"])
    assert PASS in machine.run("make", "npu", "LEVELS=0", "ARGS=--wait", cwd=workspace).stdout
    assert host.events()
