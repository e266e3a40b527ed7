"""`make update` and `pypto-op update`."""

import json

import pytest
from editing import edit
from template.machines import CHECKOUT, contents, pin_of, write

from pypto_op.scaffold.generate import generate
from pypto_op.scaffold.workspace.pin import Pin, _pip_url
from pypto_op.scaffold.workspace.updates import update

pytestmark = pytest.mark.slow


def test_make_update_moves_to_the_newest_commit_and_keeps_edits(newcomer, published, repo, tmp_path):
    upstream = tmp_path / "up stream"
    newcomer.run("git", "clone", published, upstream, cwd=tmp_path)
    newcomer.cookiecutter(upstream, "op=add", cwd=repo)
    edit(repo / "Makefile", "# Entry points to", "# Our ways to")
    edit(repo / "noxfile.py", "Verify, then time", "Our words")
    edit(repo / "custom/add/add_impl.py", "N = 128", "N = 128  # ours")
    ours = contents(repo)

    edit(upstream / "Makefile", "Print the ids of idle chips", "Newer words")
    edit(upstream / "noxfile.py", "Verify, then time", "Newer words")
    edit(upstream / "src/pypto_op/__init__.py", '__version__ = "', '__version__ = "1!')
    write(upstream, {"scripts/newer.sh": "#!/bin/sh\n"})
    newcomer.commit(upstream)
    said = newcomer.run("make", "update", cwd=repo).stdout

    assert pin_of(repo)["commit"] == newcomer.head(upstream)
    assert newcomer.head(upstream) in (repo / ".pre-commit-config.yaml").read_text()
    assert "pypto-op 1!" in newcomer.run("scripts/pypto-op", "--version", cwd=repo).stdout
    assert all(words in (repo / "Makefile").read_text() for words in ("Our ways", "Newer words"))
    assert "noxfile.py.new" in said and "Newer words" in (repo / "noxfile.py.new").read_text()
    assert (repo / "scripts/newer.sh").exists()
    now = contents(repo)
    assert all(now[name] == ours[name] for name in ours if name.startswith(("custom/", "noxfile.py")))
    assert newcomer.run("make", "update", cwd=repo).stdout == "Already up to date.\n"


def test_files_that_were_removed_or_were_never_ours_are_left(repo):
    write(repo, {"scripts/environment_prepare.sh": "theirs"})
    generate("add", workspace=repo)
    (repo / "noxfile.py").unlink()
    originals = repo / ".pypto-op/originals.json"
    originals.write_text(json.dumps(json.loads(originals.read_text()) | {"noxfile.py": "an older one"}))
    update(repo, Pin(str(CHECKOUT)))
    assert (repo / "scripts/environment_prepare.sh").read_text() == "theirs"
    assert not (repo / "noxfile.py").exists()


def test_update_refuses_to_go_back_or_to_run_outside_a_workspace(developer, repo):
    assert "not a workspace" in developer.run("pypto-op", "update", cwd=repo, expect=2).stderr
    generate("add", workspace=repo)
    edit(repo / ".pypto-op/pin.json", '"version": "', '"version": "1!')
    assert "--downgrade" in developer.run("pypto-op", "update", cwd=repo, expect=2).stderr


@pytest.mark.parametrize(
    ("remote", "pinned"),
    [
        ("https://me:token@example.com/org/pypto-op.git", "git+https://example.com/org/pypto-op.git"),
        ("git@example.com:org/pypto-op.git", "git+ssh://git@example.com/org/pypto-op.git"),
        ("/srv/my repos/pypto-op", "git+file:///srv/my%20repos/pypto-op"),
    ],
)
def test_a_remote_is_pinned_as_pip_reads_it_and_without_secrets(remote, pinned):
    assert _pip_url(remote) == pinned
