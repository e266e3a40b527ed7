"""Checking a mapping from a user's file against a schema, with errors that name the file and the field."""

import re
from collections.abc import Collection, Iterable
from typing import Annotated, Any, TypeVar

import msgspec

from pypto_op.errors import UserError, closest, suggestion

SCHEMA_VERSION = 1

Bound = Annotated[float, msgspec.Meta(ge=0, le=1e30)]
_Schema = TypeVar("_Schema", bound=msgspec.Struct)
_TYPO_SIMILARITY = 0.66


class StatedTolerance(msgspec.Struct, frozen=True):
    rtol: Bound | None = None
    atol: Bound | None = None
    reason: str = ""


def fold_keys(raw: Any, known: Collection[str], where: str) -> dict[str, Any]:
    """The mapping without comment keys, and with known keys in their proper spelling."""
    if not isinstance(raw, dict):
        raise UserError(f"{where}: expected a mapping of keys to values, got {raw!r:.60}")
    folded: dict[str, Any] = {}
    for key, value in raw.items():
        written = str(key).strip()
        plain = re.sub(r"[- ]", "_", written.lower())
        name = plain if plain in known else written
        if name in folded:
            raise UserError(f"{where}: the key {name!r} is given twice")
        if not name.startswith("_"):
            folded[name] = value
    return folded


def is_comment(key: str, value: Any) -> bool:
    """For a mapping whose keys are the user's own names, which may start with _ too."""
    return key.startswith("_") and isinstance(value, str)


def refuse_typos(keys: Iterable[str], known: Collection[str], where: str) -> list[str]:
    """Refuse a key that resembles a known one; return a warning for each of the others."""
    warnings = []
    for key in keys:
        if closest(key, known, _TYPO_SIMILARITY):
            raise UserError(f"{where}: unknown key {key!r}.{suggestion(key, known)}")
        warnings.append(f"{where}: nothing reads the key {key!r}; start it with _ if it is a comment")
    return warnings


def read_fields(raw: Any, schema: type[_Schema], where: str, warnings: list[str] | None = None) -> _Schema:
    """Convert `raw` to `schema`. Foreign keys go to `warnings`, or are errors when there is no such list."""
    known = schema.__struct_fields__
    fields = fold_keys(raw, known, where)
    foreign = [key for key in fields if key not in known]
    if warnings is not None:
        warnings += refuse_typos(foreign, known, where)
    elif foreign:
        raise UserError(f"{where}: unknown key {foreign[0]!r}.{suggestion(foreign[0], known)}")
    if str(fields.get("schema_version", SCHEMA_VERSION)) not in (f"{SCHEMA_VERSION}", f"{SCHEMA_VERSION}.0"):
        raise UserError(
            f"{where}: schema_version is {fields['schema_version']!r}, but this pypto-op reads version "
            f"{SCHEMA_VERSION}; run `make update`"
        )
    try:
        return msgspec.convert({key: value for key, value in fields.items() if value is not None}, schema, strict=False)
    except msgspec.ValidationError as error:
        problem, _, field = str(error).partition(" - at `$.")
        field = field.rstrip("`")
        found = f" (found {fields[field]!r:.60})" if field in fields else ""
        raise UserError(f"{where}: {field + ': ' if field else ''}{problem}{found}") from None
