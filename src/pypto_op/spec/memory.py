"""MEMORY.md: an operator's state and evidence. Edits change single values and append rows; all else stays."""

import contextlib
import fcntl
import functools
import html
import io
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from markdown_it import MarkdownIt

from pypto_op.errors import UserError
from pypto_op.files import shown, write_atomically
from pypto_op.spec.fields import fold_keys
from pypto_op.spec.text import decode, parse_yaml

STATUS = "Agent status"
VERIFICATION_LOG = "Per-module verification log"
STAGED_FILES = "Staged module files"
DEBUG_LOG = "Development & debug log"
STATUS_FIELDS = (
    "phase",
    "decomposition_level",
    "module_count",
    "total_complexity",
    "active_module",
    "current_staged_file",
    "modules_pypto_verified",
    "next_mandatory_step",
    "correctness",
    "optimization",
    "blockers",
)
LOG_COLUMNS = ("when", "module", "file", "tensors", "rtol", "atol", "all_close", "key statistics", "command")
MAX_BYTES = 64 << 20

_SEPARATOR = re.compile(r"[\s|:-]+")


class _Block(NamedTuple):
    kind: str
    tag: str  # such as h2
    markup: str
    lines: range


class Memory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._saved, self._encoding = decode(path, MAX_BYTES)
        self._newline = next((ending for ending in ("\r\n", "\n", "\r") if ending in self._saved), "\n")
        self._lines = io.StringIO(self._saved, newline="").readlines()
        for fence in (block for block in _blocks(self._saved) if block.kind == "fence"):
            # It would swallow the rest of the file, and with it every row that we append.
            if len(fence.lines) < 2 or not self._lines[fence.lines[-1]].lstrip("> \t").startswith(fence.markup):
                raise UserError(f"{shown(path)}:{fence.lines.start + 1}: this code block is never closed")

    @property
    def status(self) -> dict[str, Any]:
        """The YAML block under "Agent status"; empty if there is none."""
        block = self._status_block()
        if block is None:
            return {}
        where = shown(self.path)
        data = parse_yaml("".join(self._lines[block.start : block.stop]), where, block.start + 1)
        return fold_keys(data or {}, STATUS_FIELDS, f"{where}: {STATUS}")

    def section(self, title: str) -> str | None:
        """The text under the first heading that holds `title`, in any letter case."""
        span = self._section(title)
        return None if span is None else re.sub(r"\r\n?", "\n", "".join(self._lines[span.start : span.stop])).strip()

    def log_rows(self) -> list[str]:
        """The rows of the verification log, oldest first, without its header."""
        rows = [self._lines[index].strip() for index in self._table(VERIFICATION_LOG)]
        return [row for row in rows[1:] if not _SEPARATOR.fullmatch(row)]

    def set_status(self, key: str, value: Any) -> None:
        before = self.status
        if before.get(key, ...) == value:
            return
        if self._status_block() is None:
            self._insert(self._end_of(STATUS), ["", "```yaml", "```"])
        lines = list(self._lines)
        self._replace_value(key, value)
        with contextlib.suppress(UserError):
            if _inline(self.status) == _inline({**before, key: value}):
                return
        self._lines = lines
        raise UserError(f"{shown(self.path)}: cannot set {key} under '{STATUS}'; write one 'key: value' to a line")

    def _replace_value(self, key: str, value: Any) -> None:
        block = self._status_block()
        assert block is not None
        indents = (found[1] for i in block if (found := re.match(r"( *)[\w\"']", self._lines[i])))
        indent, spelling = next(indents, _indent(self._lines[block.stop])), key.replace("_", "[-_ ]")
        head = re.compile(rf"{indent}([\"']?{spelling}[\"']?)\s*:", re.IGNORECASE)
        pattern = re.compile(rf"{head.pattern}(?:[^#\"']|\S#|\"[^\"]*\"|'[^']*')*?(\s+#.*)?", re.IGNORECASE)
        start = next((i for i in block if head.match(self._lines[i])), block.stop)
        stop = min(start + 1, block.stop)
        for index in (index for index in range(stop, block.stop) if self._lines[index].strip()):
            if not re.match(rf"{indent}(?:[ \t]+\S|[-\]}}])", self._lines[index]):
                break
            stop = index + 1
        remarks = [line.rstrip() for line in self._lines[start + 1 : stop] if line.lstrip().startswith("#")]
        old = pattern.fullmatch(self._lines[start].rstrip()) if start < block.stop else None
        name, remark = (indent + old[1], old[2] or "") if old else (indent + key, "")
        del self._lines[start:stop]
        if isinstance(value, list) and value:
            self._insert(start, [f"{name}:{remark}", *remarks, *(f"{indent}  - {_inline(item)}" for item in value)])
        else:
            self._insert(start, [f"{name}: {_inline(value)}{remark}", *remarks])

    def append_row(self, cells: Mapping[str, str]) -> None:
        """Add a row, keyed by LOG_COLUMNS, to the verification log."""
        row = _row([table_cell(cells[column]) for column in LOG_COLUMNS])
        table = self._table(VERIFICATION_LOG)
        if table and len(row_cells(self._lines[table[0]])) == len(LOG_COLUMNS):
            self._insert(table[-1] + 1, [_indent(self._lines[table[-1]]) + row])
        else:  # a table with other columns is the user's own, and stays as it is
            header = [_row(LOG_COLUMNS), _row(["---"] * len(LOG_COLUMNS))]
            self._insert(self._end_of(VERIFICATION_LOG), ["", *header, row])
        if self.log_rows()[-1:] != [row]:
            raise UserError(f"{shown(self.path)}: a new row under '{VERIFICATION_LOG}' would not be read back")

    def append_note(self, text: str, title: str = DEBUG_LOG) -> None:
        """Add a line to a section, unless it is there already."""
        if text not in (self.section(title) or ""):
            end = self._end_of(title)
            self._insert(end, [f"- {text}"] if self._lines[end - 1].startswith("- ") else ["", f"- {text}"])

    def take_changes(self) -> dict[Path, bytes]:
        """For a caller that saves it together with other files."""
        before, self._saved = self._saved, "".join(self._lines)
        return {} if self._saved == before else {self.path: self._saved.encode(self._encoding, "backslashreplace")}

    def save(self) -> None:
        for path, content in self.take_changes().items():
            write_atomically(path, content)

    def _section(self, title: str) -> range | None:
        blocks = _blocks("".join(self._lines))
        for position, block in enumerate(blocks):
            if block.kind == "heading" and _words(title) in _words(self._lines[block.lines.start]):
                later = (each for each in blocks[position + 1 :] if each.kind == "heading" and each.tag <= block.tag)
                return range(block.lines.stop, next((each.lines.start for each in later), len(self._lines)))
        return None

    def _blocks_in(self, title: str, *kinds: str) -> list[_Block]:
        section = self._section(title) or ()
        return [each for each in _blocks("".join(self._lines)) if each.kind in kinds and each.lines.start in section]

    def _status_block(self) -> range | None:
        return next((fence.lines[1:-1] for fence in self._blocks_in(STATUS, "fence")), None)

    def _table(self, title: str) -> list[int]:
        """The lines of the last table in a section. One that lacks its separator row is a paragraph to Markdown."""
        blocks = self._blocks_in(title, "table", "paragraph", "code_block")
        tables = (
            [index for index in each.lines if each.kind == "table" or self._lines[index].lstrip().startswith("|")]
            for each in blocks[::-1]
        )
        return next(filter(None, tables), [])

    def _end_of(self, title: str) -> int:
        """The line after a section's last text. A missing section is added."""
        span = self._section(title)
        if span is None:
            self._insert(len(self._lines), ["", f"## {title}"])
            return len(self._lines)
        return next((index + 1 for index in reversed(span) if self._lines[index].strip()), span.start)

    def _insert(self, index: int, lines: Sequence[str]) -> None:
        if index and not self._lines[index - 1].endswith(("\n", "\r")):
            self._lines[index - 1] += self._newline
        self._lines[index:index] = [line + self._newline for line in lines]


@contextlib.contextmanager
def editing(path: Path) -> Iterator[Memory]:
    """Read, change and save MEMORY.md, one run at a time. The lock is on the folder, so it leaves no file."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # some network file systems have no locks
            fcntl.flock(folder, fcntl.LOCK_EX)
        memory = Memory(path)
        yield memory
        memory.save()
    finally:
        os.close(folder)


def table_cell(text: str) -> str:
    """`text` as one Markdown table cell that shows it literally."""
    escaped = re.sub(r"([\\|`*\[\]]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(text.split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def row_cells(row: str) -> list[str]:
    """The text that each cell of a table's row shows."""
    cells = re.findall(r"((?:\\.|[^|])*)\|", row.strip().removeprefix("|").removesuffix("|") + "|")
    return [html.unescape(re.sub(r"\\([^\w\s]|_)", r"\1", " ".join(cell.split()))) for cell in cells]


@functools.lru_cache(maxsize=8)
def _blocks(text: str) -> list[_Block]:
    # People draw a line under a paragraph and mean no heading, unless that is how they write all of them.
    underlines_headings = re.search(rf"^{STATUS}\s*\n-+\s*$", text, re.IGNORECASE | re.MULTILINE)
    unused = ["inline"] if underlines_headings else ["inline", "lheading"]
    tokens = MarkdownIt("commonmark").enable("table").disable(unused).parse(text.lstrip("\ufeff"))
    return [
        _Block(each.type.removesuffix("_open"), each.tag, each.markup, range(*each.map)) for each in tokens if each.map
    ]


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _words(title: str) -> str:
    return " ".join(re.findall(r"\w+", title.lower().replace(" and ", " ")))


def _inline(value: Any) -> str:
    """One line of YAML. JSON is valid there, and bare words read better."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(key)}: {_inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, str) and re.fullmatch(r"[A-Za-z][\w./]*", value) and parse_yaml(value, "") == value:
        return value
    return json.dumps(value, ensure_ascii=False, default=str)
