"""Finding the YAML front matter of a Markdown file, also below a title or after a formatter has run."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pypto_op.errors import UserError
from pypto_op.files import shown
from pypto_op.spec.text import parse_yaml, read_text

_OPENING_FENCE = re.compile(r"^---[ \t]*\n", re.MULTILINE)
_CLOSING_FENCE = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
# To mdformat, the opening fence is a rule, and the closing one makes a heading of the lines above it.
_REFORMATTED = re.compile(r"^_{10,}\n\n((?:[^\n#].*\n|\n)*?)(?:## (.*)|_{10,}|#.*)$", re.MULTILINE)
_TOKEN = re.compile(r"""(?<![^\s\[{,])(?:"[^"]*"|'[^']*')|(?<!\S)(?P<key>[\w-]+):(?!\S)|[\[\]{}]|(?<!\S)#""")
_INNERMOST_KEYS = ("shape", "dtype", "range", "value_range", "inplace", "in_place", "constant", "min", "max")


@dataclass(frozen=True)
class Document:
    path: Path
    text: str
    front_matter: dict[str, Any] | None = None
    start: int = 0  # of the front matter, in `text`

    def where(self, key: object) -> str:
        """The file, and the line of a key of the front matter."""
        found = re.compile(rf"(?<!\w){_spellings(str(key))}", re.IGNORECASE).search(self.text, self.start)
        return _place(self.path, self.text, found.start() if found else self.start)


def read_document(path: Path, keys: Collection[str]) -> Document:
    """`keys` tell front matter from prose between two rules. One of them that lies outside it is refused."""
    text = read_text(path)
    document = _fenced(path, text, keys) or _reformatted(path, text, keys) or Document(path, text)
    read = {re.sub("[- ]", "_", str(key).lower()) for key in document.front_matter or ()}
    before, outside = r"(?:## |[ \t]*)", text
    if document.front_matter is not None:  # beside real front matter, a code block is an example
        before, outside = "", re.sub(r"(?ms)^```.*?^```", lambda block: re.sub(".", " ", block[0]), text)
    for key in (key for key in keys if key not in read and ("_" in key or key == "tolerance")):  # no words of prose
        value = r"\s*\{?\s*[ar]tol" if key == "tolerance" else ""
        if stray := re.search(rf"^{before}{key}[ \t]*[:：=]{value}", outside, re.MULTILINE | re.IGNORECASE):
            place = _place(path, text, stray.start())
            raise UserError(f"{place}: {key} is outside the front matter; put it between two '---' lines at the top")
    return document


def _fenced(path: Path, text: str, keys: Collection[str]) -> Document | None:
    for opening in _OPENING_FENCE.finditer(text):
        closing = _CLOSING_FENCE.search(text, opening.end())
        block = text[opening.end() : closing.start() if closing else None]
        if text[: opening.start()].strip() and not _opens_with_key(block, keys):
            continue
        if closing is None:
            raise UserError(f"{_place(path, text, opening.start())}: the front matter has no closing '---' line")
        data = parse_yaml(block, shown(path), text.count("\n", 0, opening.end()) + 1)
        if data is not None and not isinstance(data, dict):
            raise UserError(f"{_place(path, text, opening.end())}: the front matter must be 'key: value' lines")
        return Document(path, text, data or {}, opening.end())
    return None


def _reformatted(path: Path, text: str, keys: Collection[str]) -> Document | None:
    for found in _REFORMATTED.finditer(text):
        joined = re.sub(r"\\([^\w\s]|_)", r"\1", " ".join(f"{found[1]} {found[2] or ''}".split()))
        if not _opens_with_key(joined or text[found.end() :].strip().removeprefix("## "), keys):
            continue
        # A list, or a comment, has lost what told where it ends.
        indented = _indented(joined, keys) if found[2] and not re.search("^- ", found[1], re.MULTILINE) else None
        if indented is None:
            raise UserError(
                f"{_place(path, text, found.start(1))}: a formatter has rewritten the front matter, and it cannot be "
                "read for sure. Restore it; mdformat leaves it alone once mdformat-frontmatter is installed"
            )
        data = parse_yaml(indented, f"{_place(path, text, found.start(1))}: front matter")
        return Document(path, text, data, found.start(1))
    return None


def _indented(joined: str, keys: Collection[str]) -> str | None:
    """YAML whose lines were joined, with a line for each key again. None if there is more than one way."""
    starts, depth = [], 0
    for token in _TOKEN.finditer(joined):
        if token[0] == "#":
            return None
        depth += (token[0] in "[{") - (token[0] in "]}")
        starts += [token.start()] if token["key"] and not depth else []
    lines, inside = [], 0
    for start, stop in zip(starts, [*starts[1:], None], strict=False):
        key, _, value = joined[start:stop].partition(":")
        if key.lower() == "description" and inside == 2:  # a tensor's, or the operator's
            return None
        level = 0 if key.lower() in keys else inside if key.lower() in _INNERMOST_KEYS else min(inside, 1)
        lines.append(f"{'  ' * level}{key}:{value}")
        inside = level if value.strip() else level + 1
    return "\n".join(lines) if starts[:1] == [0] else None


def _opens_with_key(block: str, keys: Collection[str]) -> bool:
    """Whether it starts as YAML does, and holds a key that prose would not."""
    names = "|".join(_spellings(key) for key in keys if "_" in key)
    has_key = re.search(rf"(?<!\S)(?:(?i:{names})|tolerance|inputs)\s*:", block)
    return bool(has_key and re.match(r"(?:\s*#.*\n)*\s*[\w-]+\s*:", block))


def _spellings(key: str) -> str:
    return "[-_ ]".join(map(re.escape, key.split("_")))


def _place(path: Path, text: str, position: int) -> str:
    line = text.count("\n", 0, position) + 1
    return f"{shown(path)}:{line}"
