"""Giving a workspace its files, and moving them to a newer version, without losing anything of the user's."""

import json
import os
import tempfile
from dataclasses import replace
from itertools import count
from pathlib import Path

from pypto_op import commands
from pypto_op.errors import UserError
from pypto_op.files import shown, write_atomically
from pypto_op.scaffold.answers import TEMPLATE
from pypto_op.scaffold.workspace.files import WorkspaceFile, workspace_files
from pypto_op.scaffold.workspace.pin import PIN_FILE, STATE, Pin, fingerprint

# Each file as we last wrote it, which is what tells the user's edits from our own changes.
ORIGINALS = STATE / "originals.json"


def add_workspace_files(root: Path, pin: Pin) -> list[str]:
    """Add the workspace files that are absent, and return what the user should be told."""
    if root.resolve() == TEMPLATE:
        return []
    if (root / PIN_FILE).exists():
        if recorded_pin(root).get("fingerprint") != fingerprint():
            return ["This workspace is pinned to another version of pypto-op; `make update` moves it."]
    else:
        _write_pin(root, pin)
    originals = _read_json(root / ORIGINALS)
    added, notes = [], []
    for file in workspace_files(root, pin, originals):
        if not os.path.lexists(root / file.name) or (file.name not in originals and file.is_in(root)):
            _write(root / file.name, file.text)
            originals[file.name] = file.text
            added.append(file.name.partition("/")[0] + "/" if file.name.startswith("scripts/") else file.name)
            notes.append(file.advice)
        elif file.name not in originals:
            notes.append(f"Kept your own {file.name}.")
    if "scripts/" in added:
        notes.append("scripts/pypto-op is the pypto-op command, with nothing to install first.")
    if added:
        _write_originals(root, originals)
        notes.insert(0, f"Added {', '.join(dict.fromkeys(added))}; commit them, and {STATE}/ too.")
    return [note for note in notes if note]


def update(root: Path, pin: Pin) -> list[str]:
    """Bring the workspace files and the pin to the running toolkit, and say what happened to each."""
    previous, originals = recorded_pin(root), _read_json(root / ORIGINALS)
    notes = []
    for file in workspace_files(root, pin, originals):
        original = originals.get(file.name)
        if original == file.text or (original is None and os.path.lexists(root / file.name) and not file.is_in(root)):
            continue
        if outcome := _update_file(root / file.name, original, file):
            notes.append(f"{file.name}: {outcome}")
        originals[file.name] = file.text
    _write_originals(root, originals)
    _write_pin(root, pin)
    for wheel in set((root / STATE).glob("pypto_op-*.whl")) - {root / pin.source}:
        wheel.unlink()
    if previous != recorded_pin(root):
        notes.append(f"The toolkit is now {pin.source}{f' at {pin.commit[:12]}' if pin.commit else ''}.")
    return notes


def recorded_pin(root: Path) -> dict[str, str]:
    return _read_json(root / PIN_FILE)


def _update_file(path: Path, original: str | None, file: WorkspaceFile) -> str | None:
    if original is None:
        _write(path, file.text)
        return f"added. {file.advice}".strip()
    if not path.is_file():
        return None  # the user removed it
    current = path.read_bytes()
    if current in (original.encode(), file.text.encode()):
        write_atomically(path, file.text)
        return f"updated. {file.advice}".strip() if file.name.endswith(".yaml") else "updated."
    if (merged := _merged(current, original.encode(), file.text.encode())) is not None:
        write_atomically(path, merged)
        return "updated, with your edits kept."
    names = (path.with_name(f"{path.name}.new{number or ''}") for number in count())
    beside = next(
        name for name in names if not os.path.lexists(name) or replace(file, name=name.name).is_in(path.parent)
    )
    write_atomically(beside, file.text)
    return f"left as it is, since your edits clash with the new version. Merge {beside.name} into it by hand."


def _merged(current: bytes, original: bytes, new: bytes) -> bytes | None:
    """The three-way merge, or None if it has conflicts. It keeps the line endings of `current`."""
    with tempfile.TemporaryDirectory() as folder:
        versions = {"current": current.replace(b"\r\n", b"\n"), "original": original, "new": new}
        for name, content in versions.items():
            Path(folder, name).write_bytes(content)
        merge = commands.git(folder, "merge-file", "--stdout", *versions)
    return None if merge.code else os.fsencode(merge.stdout.replace("\n", "\r\n" if b"\r\n" in current else "\n"))


def _write(path: Path, text: str) -> None:
    write_atomically(path, text, executable=text.startswith("#!"))


def _write_pin(root: Path, pin: Pin) -> None:
    if pin.archive:
        write_atomically(root / pin.source, pin.archive)
    write_atomically(root / PIN_FILE, pin.text())


def _write_originals(root: Path, originals: dict[str, str]) -> None:
    write_atomically(root / ORIGINALS, json.dumps(originals, indent=2, sort_keys=True) + "\n")


def _read_json(path: Path) -> dict[str, str]:
    try:
        content = json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError:
        content = None
    if not isinstance(content, dict) or not all(isinstance(value, str) for value in content.values()):
        raise UserError(f"{shown(path)} is damaged; restore it from git")
    return content
