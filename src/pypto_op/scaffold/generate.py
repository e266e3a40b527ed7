"""Writing a new operator, for `pypto-op new` and for cookiecutter's hook."""

import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pypto_op.errors import UserError
from pypto_op.files import shown, write_atomically
from pypto_op.scaffold.answers import Answers
from pypto_op.scaffold.journal import write_together
from pypto_op.scaffold.render import extra_files, kind_facts, operator_files
from pypto_op.scaffold.workspace.pin import Pin, own_pin, template_pin
from pypto_op.scaffold.workspace.updates import add_workspace_files
from pypto_op.spec.layout import OPERATORS


def generate(
    op: str,
    kind: str = "elementwise",
    dtype: str = "float32",
    description: str = "",
    workspace: Path = Path(),
    say: Callable[[str], object] = lambda _: None,
) -> Path:
    """Write `custom/<op>/`, and the workspace files that are absent. Return the operator's folder."""
    facts = kind_facts(Answers.parse({"op": op, "kind": kind, "dtype": dtype, "description": description}))
    folder = operator_folder(op, workspace).absolute()
    say(create(folder, operator_files(facts) | extra_files(facts)))
    return folder


def after_cookiecutter(answers: Mapping[str, Any], folder: Path) -> str:
    """What cookiecutter cannot do itself: the kind's own files, and everything outside the folder."""
    extras = extra_files(kind_facts(Answers.parse(answers)))
    added = add_missing(folder, extras)
    # A hook cannot tell `-f` from `-f -s`, so it overwrites under neither.
    kept = [f"Kept {name}; delete it to have it written again." for name in extras if folder / name not in added]
    return "\n".join([*kept, welcome(folder, template_pin(answers["_template"], Path(answers["_start"])))])


def welcome(folder: Path, pin: Pin) -> str:
    """Add the workspace files around a new operator, and say what to do next."""
    try:
        notes = add_workspace_files(folder.parents[1], pin)
    except (UserError, OSError) as error:  # the operator is whole, and a failed hook would delete it
        notes = [f"warning: some workspace files are missing: {error}"]
    return "\n".join([f"Created {OPERATORS}/{folder.name}/", *notes, f"Next: make verify OP={folder.name}"])


def operator_folder(op: str, start: Path) -> Path:
    """Where an operator goes, from a workspace or from its custom/ folder."""
    operators = start if start.absolute().name == OPERATORS else start / OPERATORS
    if operators.exists() and not operators.is_dir():
        raise UserError(f"{shown(operators)} is a file, and operators need a folder of that name")
    return operators / op


def create(folder: Path, files: Mapping[Path, str]) -> str:
    """Write a whole new folder, or nothing, and return the welcome. The folder comes last, so a rerun can finish."""
    if os.path.lexists(folder):
        raise UserError(f"{shown(folder)} already exists; choose another name")
    draft = folder.with_name(f".{folder.name}.pypto-op-draft")
    shutil.rmtree(draft, ignore_errors=True)
    try:
        for name, text in files.items():
            write_atomically(draft / name, text)
        greeting = welcome(folder.absolute(), own_pin())
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return greeting


def add_missing(folder: Path, files: Mapping[Path, str]) -> list[Path]:
    """Write those of the files that are absent, and return them."""
    absent = [name for name in files if not os.path.lexists(folder / name)]
    write_together(folder, {folder / name: files[name].encode(errors="backslashreplace") for name in absent})
    return [folder / name for name in absent]
