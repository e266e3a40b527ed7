"""Changing several files of a folder as one step: what a killed command left undone, the next one finishes."""

import base64
import json
from collections.abc import Mapping
from pathlib import Path

from pypto_op.errors import UserError
from pypto_op.files import content_digest, shown, write_atomically

_JOURNAL = ".pypto-op-unfinished"


def write_together(folder: Path, files: Mapping[Path, bytes]) -> None:
    """The journal holds each file's name, the digest of what it replaces, and its content."""
    changes = [
        (str(path.relative_to(folder)), content_digest(path), base64.b64encode(content).decode())
        for path, content in files.items()
    ]
    if changes:
        write_atomically(folder / _JOURNAL, json.dumps(changes))
        finish_interrupted(folder)


def finish_interrupted(folder: Path) -> list[Path]:
    """Returns the files of the change that was under way, if there was one. One that was edited since is kept."""
    journal = folder / _JOURNAL
    if not journal.exists():
        return []
    try:
        changes = [
            (Path(name), before, base64.b64decode(data)) for name, before, data in json.loads(journal.read_bytes())
        ]
    except (ValueError, TypeError):
        raise UserError(f"{shown(journal)} is damaged; delete it") from None
    if any(".." in name.parts or name.is_absolute() for name, _, _ in changes):
        raise UserError(f"{shown(journal)} names a file outside its folder; delete it")
    for name, before, content in changes:
        if content_digest(folder / name) == before:
            write_atomically(folder / name, content)
    journal.unlink()
    return [folder / name for name, _, _ in changes]
