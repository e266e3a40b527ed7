"""Files that are named like an operator's own, but are not the ones that are read."""

import re
from pathlib import Path

from pypto_op.errors import UserError
from pypto_op.files import shown
from pypto_op.spec.folder import Operator

_OTHER_SUFFIXES = {".md": (".markdown", ".yaml", ".yml"), ".json": (".yaml", ".yml", ".jsonc")}


def check_lookalikes(operator: Operator) -> list[str]:
    """Refuses one that stands in place of a missing file, and returns a note for each of the others."""
    files = [path for pattern in ("*", "[!._]*/*") for path in sorted(operator.path.glob(pattern)) if path.is_file()]
    notes = [
        f"{shown(path)} is not read, since stages are in modules/"
        for path in files
        if re.fullmatch(rf"{re.escape(operator.name)}_module\d+_impl\.py", path.name) and path.parent.name != "modules"
    ]
    for own in (operator.spec, operator.cases_file, operator.inputs_file, operator.impl, operator.golden):
        for path in (path for path in files if path not in (own, operator.script) and _resembles(path, own)):
            if not own.exists():
                raise UserError(f"{shown(path)} is not read; if it is meant to be, rename it to {shown(own)}")
            if path.read_bytes() != own.read_bytes():
                notes.append(f"{shown(path)} is not read, since {shown(own)} is")
    return notes


def _resembles(path: Path, own: Path) -> bool:
    suffixes = (own.suffix, ".txt", *_OTHER_SUFFIXES.get(own.suffix, ()))
    return path.suffix.lower() in suffixes and not path.name.startswith("_") and _word(path) == _word(own)


def _word(path: Path) -> str:
    return re.sub(r"[\W_]|s$", "", path.name.partition(".")[0].lower())
