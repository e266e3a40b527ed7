"""Which files and folders the operator conventions apply to.

Public code also uses the names `*_impl.py` and `test_*.py`, with conventions of its own. So a name is enough only in a
workspace; anywhere else, the file must also define or import what the conventions call for.
"""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

from pypto_op.lint.source import Source
from pypto_op.spec.layout import OPERATORS, enclosing_folders, file_in

_FILE_NAME = re.compile(r"test_(?P<test>.+)\.py|(?P<impl>.+)_impl\.py|(?P<golden>.+)_golden\.py")


class Role(NamedTuple):
    kind: Literal["impl", "golden", "test"] | None
    op: str = ""
    in_workspace: bool = False


def has_operator_name(path: Path) -> bool:
    return _FILE_NAME.fullmatch(path.name) is not None


def operator_folder(path: Path) -> Path | None:
    """The folder at or above `path` that is under custom/, or that has a SPEC.md beside an impl."""
    for candidate in enclosing_folders(Path(os.path.abspath(path))):
        if candidate.parent.name == OPERATORS and not candidate.name.startswith((".", "_")):
            return candidate
        if any(candidate.glob("*_impl.py")) and file_in(candidate, "SPEC.md").is_file():
            return candidate
    return None


def role_of(source: Source, imports: list[str]) -> Role:
    path = source.path
    match = _FILE_NAME.fullmatch(path.name)
    if match is None:
        return Role(None)
    op = match["test"] or match["impl"] or match["golden"]
    folder = operator_folder(path.parent)
    if folder is None:
        parent = Path(os.path.abspath(path)).parent
        in_workspace = parent.name == OPERATORS
        if not in_workspace and _has_another_layout(parent, op):
            return Role(None)
    else:  # a folder may also hold helpers such as common_impl.py and eval/test_inputs.py
        partner = f"{op}_golden.py" if match["impl"] else f"{op}_impl.py"
        in_workspace = op == folder.name or op.startswith(f"{folder.name}_module") or path.with_name(partner).is_file()
    if match["test"]:
        imported = [name.split(".") for name in imports]
        is_ours = any(f"{op}_golden" in name[:-1] or name[-1] in (f"{op}_golden", f"{op}_wrapper") for name in imported)
        return Role("test" if in_workspace or is_ours else None, op, in_workspace)
    kind: Literal["impl", "golden"] = "impl" if match["impl"] else "golden"
    is_ours = (f"{op}_wrapper" if kind == "impl" else f"{op}_golden") in source.functions
    return Role(kind if in_workspace or is_ours else None, op, in_workspace)


def _has_another_layout(folder: Path, op: str) -> bool:
    """The file is one part of an operator that is kept in some other project's way."""
    is_split_up = folder.name in ("src", "golden", "tests") and op in folder.parts[-4:-1]
    return is_split_up or (folder.name == op and (folder / "README.md").is_file())
