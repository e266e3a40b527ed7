"""Users' text files as data: any usual encoding, JSON and YAML, within stated limits."""

import codecs
import json
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import charset_normalizer
import yaml

from pypto_op.errors import UserError
from pypto_op.files import shown

MAX_FILE_BYTES = 4 << 20
MAX_DEPTH = 32
MAX_NODES = 500_000

_ENCODINGS = ["utf_8", "utf_16", "gb18030"]


def decode(path: Path, max_bytes: int = MAX_FILE_BYTES) -> tuple[str, str]:
    """The file's exact text, with any BOM as U+FEFF, and the encoding that writes it back byte for byte."""
    try:
        if path.exists() and not path.is_file():
            raise UserError(f"{shown(path)} is not a regular file")
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise UserError(f"cannot read {shown(path)}: {error.strerror}") from None
    if len(data) > max_bytes:
        raise UserError(f"{shown(path)} is larger than the limit of {max_bytes >> 20} MiB")
    if encoding := _encoding(data):
        return data.decode(encoding), encoding
    raise UserError(f"{shown(path)} is not UTF-8, UTF-16 or GBK text; save it as UTF-8")


def decode_log(data: bytes) -> str:
    """A log may be cut anywhere, or hold any bytes."""
    return data.decode(_encoding(data) or "utf-8", errors="replace").lstrip("\ufeff")


def read_text(path: Path, max_bytes: int = MAX_FILE_BYTES) -> str:
    return re.sub(r"\r\n?", "\n", decode(path, max_bytes)[0].lstrip("\ufeff"))


def read_json(path: Path) -> Any:
    where = shown(path)
    try:
        data = json.loads(read_text(path), object_pairs_hook=lambda pairs: _unique(pairs, where))
    except json.JSONDecodeError as error:
        raise UserError(f"{where}:{error.lineno}:{error.colno}: not valid JSON: {_json_mistake(error)}") from None
    except RecursionError:
        raise _too_deep(where) from None
    except ValueError as error:
        raise UserError(f"{where}: {error}") from None
    return _within_limits(data, where)


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path), shown(path))


def parse_yaml(text: str, where: str, first_line: int = 1) -> Any:
    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
            _unique([(key.value, None) for key, _ in node.value if isinstance(key, yaml.ScalarNode)], where)
            return super().construct_mapping(node, deep)

    # YAML 1.1 reads 1e-3 as text; people mean a number.
    exponent = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)[eE][-+]?\d+$")
    Loader.add_implicit_resolver("tag:yaml.org,2002:float", exponent, list("-+.0123456789"))
    try:
        data = yaml.load(text, Loader)
    except yaml.MarkedYAMLError as error:
        line = first_line + (error.problem_mark.line if error.problem_mark else 0)
        raise UserError(f"{where}:{line}: not valid YAML: {error.problem}") from None
    except RecursionError:
        raise _too_deep(where) from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # the last three: a tag's bad value
        raise UserError(f"{where}: not valid YAML: {str(error).splitlines()[0]}") from None
    return _within_limits(data, where)


def _encoding(data: bytes) -> str | None:
    """The first of ours that fits. The library's own ranking takes some short UTF-8 texts for GBK."""
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    fitting = {name for match in matches for name in match.could_be_from_charset}
    name = next((name for name in _ENCODINGS if name in fitting), None)
    return f"utf_16_{'be' if data.startswith(codecs.BOM_UTF16_BE) else 'le'}" if name == "utf_16" else name


def _json_mistake(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not error.doc.strip():
        return "the file is empty"
    if rest.startswith(("//", "/*", "#")):
        return 'it has no comments; use a key that starts with _, such as "_note"'
    if before.endswith(",") and rest.startswith(("]", "}")):
        return "remove the comma before this bracket"
    return f"{error.msg}, at {rest[:20]!r}" if rest else f"{error.msg}, at the end of the file"


def _unique(pairs: Iterable[tuple[str, Any]], where: str) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping and not key.startswith("_"):
            raise UserError(f"{where}: the key {key!r} is given twice in one mapping")
        mapping[key] = value
    return mapping


def _within_limits(data: Any, where: str) -> Any:
    level, seen = [data], 0
    for _ in range(MAX_DEPTH):
        containers = [item for item in level if isinstance(item, dict | list)]
        seen += sum(map(len, containers))
        if seen > MAX_NODES:  # counted before expanding, since YAML aliases multiply
            raise UserError(f"{where} holds more than the limit of {MAX_NODES:,} values")
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
        if not level:
            return data
    raise _too_deep(where)


def _too_deep(where: str) -> UserError:
    return UserError(f"{where} is nested deeper than the limit of {MAX_DEPTH} levels")
