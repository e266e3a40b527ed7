"""`[tool.pypto-op.lint]` in pyproject.toml."""

import fnmatch
import glob
import sys
from pathlib import Path
from typing import Any

import msgspec

from pypto_op.errors import UserError, suggestion
from pypto_op.files import shown
from pypto_op.lint.api import installed_version
from pypto_op.spec.chip_families import read_chips

_TABLE = "[tool.pypto-op.lint]"


class LintSettings(msgspec.Struct, frozen=True, rename="kebab"):
    target_version: str = msgspec.field(default_factory=installed_version)
    chips: tuple[str, ...] = ()  # for files whose SPEC.md names none
    select: tuple[str, ...] | None = None  # None selects every rule that is on by default
    extend_select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()  # patterns; absolute once they are read

    def excludes(self, file: Path) -> bool:
        return any(fnmatch.fnmatch(str(path), pattern) for pattern in self.exclude for path in (file, *file.parents))


def settings_for(folder: Path, cache: dict[Path, LintSettings]) -> LintSettings:
    """The settings of the nearest pyproject.toml that has any, at or above `folder` and within its repository."""
    if folder not in cache:
        found = _read(folder / "pyproject.toml")
        is_top = folder.parent == folder or (folder / ".git").exists()
        cache[folder] = found or (LintSettings() if is_top else settings_for(folder.parent, cache))
    return cache[folder]


def _read(path: Path) -> LintSettings | None:
    data = path.read_bytes() if path.is_file() else b""
    if b"pypto-op" not in data:
        return None
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        table: Any = tomllib.loads(data.decode("utf-8-sig", errors="replace"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{shown(path)} is not valid TOML: {error}") from None
    for key in ("tool", "pypto-op", "lint"):
        table = table.get(key) if isinstance(table, dict) else None
    if table is None:
        return None
    known = LintSettings.__struct_encode_fields__
    if isinstance(table, dict):
        table = {key.replace("_", "-"): value for key, value in table.items()}
        for key in table.keys() - known:
            raise UserError(f"{shown(path)}: {_TABLE} has no setting {key!r}.{suggestion(key, known)}")
    try:
        settings = msgspec.convert(table, LintSettings)
    except msgspec.ValidationError as error:
        raise UserError(f"{shown(path)}: {_TABLE}: {error}") from None
    root = Path(glob.escape(str(path.parent)))
    exclude = tuple(str(root / pattern) for pattern in settings.exclude)
    return msgspec.structs.replace(settings, exclude=exclude, chips=read_chips(settings.chips))
