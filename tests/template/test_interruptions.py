"""A command that is killed at any point, and is run again, ends as one that was never killed."""

import json
import os
import random
import shutil
import signal
import sys

import pytest

from pypto_op.cli.main import main
from pypto_op.scaffold.generate import generate

CHANGES = {"os.rename", "os.remove", "os.mkdir", "os.chmod", "os.rmdir"}


def run_until(words, root, last_change):
    """In a fork, which kills itself before that change to the workspace. Returns whether it was killed."""
    if pid := os.fork():
        return os.WIFSIGNALED(os.waitpid(pid, 0)[1])
    count = 0

    def watch(event, details):
        nonlocal count
        is_change = event in CHANGES or (event == "open" and details[2] & os.O_WRONLY)
        if is_change and os.path.abspath(str(details[0])).startswith(str(root)):
            count += 1
            if count == last_change:
                os.kill(os.getpid(), signal.SIGKILL)

    try:
        os.chdir(root)
        sys.addaudithook(watch)
        main(words)
    finally:
        os._exit(0)


def contents(root):
    files = (path for path in root.rglob("*") if path.is_file())
    return {str(path.relative_to(root)): (path.read_bytes(), os.access(path, os.X_OK)) for path in files}


def bare(root):
    folder = generate("demo", "reduction", workspace=root)
    for path in [*folder.glob("*.md"), folder / "test_demo.py", root / "Makefile"]:
        path.unlink()


def outdated(root):
    generate("demo", workspace=root)
    originals = json.loads((root / ".pypto-op/originals.json").read_text())
    for name, edits in {"Makefile": "", "noxfile.py": "# mine\n", "scripts/pypto-op": ""}.items():
        originals[name] = f"# old\n{originals[name]}"
        (root / name).write_text(originals[name] + edits)
    originals[".gitignore"] = "old\n"
    (root / ".gitignore").write_text("a clash\n")
    (root / ".pypto-op/originals.json").write_text(json.dumps(originals))


def last_stage_differs(root):
    folder = generate("demo", "scan", workspace=root)
    assert main(["verify", str(folder), "--run_mode", "cpu"]) == 0
    (folder / "demo_impl.py").write_text("MINE = 1\n")


@pytest.mark.parametrize(
    ("words", "prepare"),
    [
        (["new", "demo"], lambda root: None),
        (["adopt", "demo"], bare),
        (["stage", "demo"], lambda root: generate("demo", workspace=root)),
        (["update"], outdated),
        pytest.param(["stage", "demo", "--finish"], last_stage_differs, marks=pytest.mark.slow),
    ],
    ids=["new", "adopt", "stage", "update", "finish"],
)
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_killed_and_run_again(tmp_path, words, prepare):
    start, root = tmp_path / "start", tmp_path / "workspace"
    root.mkdir()
    prepare(root)
    shutil.copytree(root, start)
    assert not run_until(words, root, 0)
    expected = contents(root)
    assert expected != contents(start)
    choices, most, kills = random.Random(0), 100, 0
    while kills < 8:
        shutil.rmtree(root)
        shutil.copytree(start, root)
        point = choices.randint(1, most)
        if not run_until(words, root, point):
            most = point - 1
            continue
        kills += 1
        run_until(words, root, 0)
        assert contents(root) == expected, f"killed before change {point}"


def test_a_workspace_file_that_was_written_but_not_noted_is_ours(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scripts").touch()
    assert "some workspace files are missing" in command("new", "demo")[1]
    (tmp_path / "scripts").unlink()
    assert command("update")[0] == 0
    assert (tmp_path / "scripts/pypto-op").exists()
    assert not (tmp_path / "pypto-op.mk").exists()
