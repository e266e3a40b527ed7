"""The files that a workspace receives, and what each is called where the user has one of that name."""

import re
import shlex
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import yaml

from pypto_op.scaffold.answers import TEMPLATE
from pypto_op.scaffold.workspace.pin import Pin, git

OWN_TARGETS = "\n# Only in pypto-op's own repository"
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
PRE_COMMIT_CONFIG = ".pre-commit-config.yaml"
IGNORED = "__pycache__/\n.nox/\n.pytest_cache/\n"


@dataclass(frozen=True)
class WorkspaceFile:
    name: str  # relative to the workspace
    text: str
    advice: str = ""  # what the user must do for the file to take effect

    def is_in(self, root: Path) -> bool:
        return (root / self.name).is_file() and (root / self.name).read_bytes() == self.text.encode()


def workspace_files(root: Path, pin: Pin, ours: Collection[str]) -> list[WorkspaceFile]:
    """The workspace's files. `ours` names those that we wrote earlier."""

    # A run that was interrupted may have written a file without noting it.
    unnoted = [file.name for file in _files(root, pin, lambda *names: None) if file.is_in(root)]

    def theirs(*names: str) -> Path | None:
        return next((root / name for name in names if name not in {*ours, *unnoted} and (root / name).exists()), None)

    return _files(root, pin, theirs)


def _files(root: Path, pin: Pin, theirs: Callable[..., Path | None]) -> list[WorkspaceFile]:
    scripts = sorted(path for path in (TEMPLATE / "scripts").iterdir() if path.is_file())
    return [
        _makefile(theirs(*MAKEFILES)),
        _noxfile(theirs("noxfile.py")),
        _pre_commit_config(theirs(PRE_COMMIT_CONFIG), root, pin),
        WorkspaceFile("custom/.gitignore", IGNORED)
        if theirs(".gitignore")
        else WorkspaceFile(".gitignore", f"{IGNORED}/dist/\n"),
        *(WorkspaceFile(f"scripts/{path.name}", _read(path)) for path in scripts),
    ]


def _makefile(theirs: Path | None) -> WorkspaceFile:
    text = _read(TEMPLATE / "Makefile").partition(OWN_TARGETS)[0]
    if theirs is None:
        return WorkspaceFile("Makefile", text)
    rules = re.findall(r"(?m)^([^\t#=:\n]+):(?!:?=)", theirs.read_text(encoding="utf-8", errors="replace"))
    taken = [name for name in re.findall(r"(?m)^([a-z]+):.*## ", text) if name in " ".join(rules).split()]
    for name in taken:
        text = re.sub(rf"(?m)^(\.PHONY:.* |){name}(?=[: \n])", rf"\1pypto-{name}", text)
    text = f"pypto_default_goal := $(.DEFAULT_GOAL)\n\n{text}\n.DEFAULT_GOAL := $(pypto_default_goal)\n"
    renamed = f"\nYour own targets stay; ours are {', '.join(f'pypto-{name}' for name in taken)}." if taken else ""
    return WorkspaceFile("pypto-op.mk", text, f"Add this line to your {theirs.name}:\n    include pypto-op.mk{renamed}")


def _noxfile(theirs: Path | None) -> WorkspaceFile:
    text = _read(TEMPLATE / "noxfile.py")
    if theirs is None:
        return WorkspaceFile("noxfile.py", text)
    line = 'import runpy; runpy.run_path("noxfile_pypto_op.py")'
    return WorkspaceFile("noxfile_pypto_op.py", text, f"Add this line to the end of your noxfile.py:\n    {line}")


def _pre_commit_config(theirs: Path | None, root: Path, pin: Pin) -> WorkspaceFile:
    hook = yaml.safe_load(_read(TEMPLATE / ".pre-commit-hooks.yaml"))[0]
    if pin.repository:
        repository = {"repo": pin.repository, "rev": pin.commit, "hooks": [{"id": hook["id"]}]}
    else:  # pre-commit fetches hooks only from git, so run the same hook through the workspace's script
        script = f"{git(root, 'rev-parse', '--show-prefix') or ''}scripts/pypto-op"
        entry = hook["entry"].replace("pypto-op", f"python3 {shlex.quote(script)}", 1)
        repository = {"repo": "local", "hooks": [{**hook, "entry": entry, "language": "system"}]}
    text = yaml.safe_dump({"repos": [repository]}, sort_keys=False, allow_unicode=True, width=120)
    if theirs is None:
        return WorkspaceFile(PRE_COMMIT_CONFIG, text)
    name = ".pre-commit-config.pypto-op.yaml"
    return WorkspaceFile(name, text, f"Copy the entry in {name} under `repos:` in your {PRE_COMMIT_CONFIG}.")


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")
