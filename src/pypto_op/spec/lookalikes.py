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
        if own.is_symlink() and not own.exists():
            raise UserError(f"{shown(own)} is a link to {own.readlink()}, which is missing")
        for path in (path for path in files if path not in (own, operator.script) and _resembles(path, own, operator)):
            if not own.exists():
                raise UserError(f"{shown(path)} is not read; if it is meant to be, rename it to {shown(own)}")
            if path.read_bytes() != own.read_bytes():
                notes.append(f"{shown(path)} is not read, since {shown(own)} is")
    return notes


def _resembles(path: Path, own: Path, operator: Operator) -> bool:
    if own == operator.inputs_file and not own.exists() and path.suffix == ".py":
        return _word(path.name) == _word(own.name) or (
            path.parent.name == "eval" and b"def make_inputs(" in path.read_bytes()
        )
    suffixes = (own.suffix, f"{own.suffix}.txt", *_OTHER_SUFFIXES.get(own.suffix, ()))
    words = _word(path.name), _word(path.name.removeprefix(operator.name))
    return path.name.lower().endswith(suffixes) and not path.name.startswith("_") and _word(own.name) in words


def _word(name: str) -> str:
    """Without what a download or a file manager adds."""
    return re.sub(r"[\W_]|s$", "", re.sub(r" ?(\(\d+\)|- copy|- 副本)$", "", name.partition(".")[0].lower()))
