"""Writing the copies of a kernel and its golden that a snapshot manifest asks for."""

import ast
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from pypto_op.errors import UserError, suggestion
from pypto_op.files import shown, write_atomically
from pypto_op.spec.expressions import parse
from pypto_op.spec.python_source import read_source
from pypto_op.spec.snapshots import BUFFER_PREFIX, Intermediate, ProbePoint, Snapshots

_NOTICE = "# Written by the snapshot generator, and written again by every run: make your changes in the original."
_IMPORTS = ["import pypto", "from pypto_op.backends.engine import buffers as _buffers"]
_MARKER = re.compile(r"(\s*)#\s*(<<<|>>>)\s*SNAPSHOT\s*:\s*(\w+)\s*")
_WIRING = ("sig_impl", "sig_jit", "call_impl", "host_wrapper_inspect_alloc", "host_wrapper_inspect_pass")
_SCRIPT = """\
#!/usr/bin/env bash
{notice}
here="$(cd "$(dirname "${{BASH_SOURCE[0]}}")" && pwd)"
script="$here/../../../scripts/snapshot_bisect.py"
set -- "$here"/{manifest} "$@"
[ -f "$script" ] && exec "${{PYTHON:-python3}}" "$script" "$@"
exec "${{PYTHON:-python3}}" -c 'import sys, pypto_op.cli.snapshot as s; sys.exit(s.bisect_main())' "$@"
"""


def write_copies(snapshots: Snapshots) -> list[Path]:
    """Returns the instrumented kernel, the golden's counterpart, and the script that runs them."""
    script = snapshots.folder / "run_snapshot_bisect.sh"
    manifest = shlex.quote(os.path.relpath(snapshots.path, snapshots.folder))
    texts = {
        snapshots.instrumented.impl: kernel_copy(snapshots),
        snapshots.instrumented.golden: golden_copy(snapshots),
        script: _SCRIPT.format(notice=_NOTICE, manifest=manifest),
    }
    for path in texts:
        if path.exists() and _NOTICE.encode() not in path.read_bytes():
            raise UserError(f"{shown(path)} exists and was not written by this generator; move it away")
    for path, text in texts.items():
        write_atomically(path, text)
    script.chmod(script.stat().st_mode | 0o111)
    return list(texts)


def kernel_copy(snapshots: Snapshots) -> str:
    copy, entries = _Copy(snapshots.target.impl), snapshots.manifest.intermediates
    markers = list(_markers(copy))
    for entry in entries:
        places = [(line, indent) for point, line, indent in markers if point == entry.probe_point]
        if not places:
            pair = f"`# <<< SNAPSHOT:{entry.probe_point}` and `# >>> SNAPSHOT:{entry.probe_point}`"
            raise UserError(f"{copy.where} needs the lines {pair}, at the place to capture {entry.name}")
        known = {place: copy.names_at(place[0]) for place in places}
        if not any(entry.name in names for names in known.values()):
            hint = suggestion(entry.name, known[places[0]])
            raise UserError(f"{copy.where}:{places[0][0]}: there is no variable {entry.name!r} at this marker.{hint}")
        for line, indent in (place for place in places if entry.name in known[place]):
            copy.after[line].append(f"{indent}_buffers.store({entry.name!r}, {entry.name})")
    kernels = copy.kernels
    if not kernels:
        raise UserError(f"{copy.where} has no function that is decorated with pypto.frontend.jit")
    for kernel in kernels:
        _add_buffers(copy, kernel, [entry.name for entry in entries])
    opening = [each for each in copy.tree.body if not _must_come_first(each)]
    first_line = min(each.lineno for each in [opening[0], *getattr(opening[0], "decorator_list", [])])
    copy.after[first_line - 1][:0] = [line for line in _IMPORTS if line not in copy.lines]
    return copy.text()


def assigning_lines(snapshots: Snapshots) -> dict[str, int]:
    """For each intermediate, the last line before its marker that assigns it."""
    copy = _Copy(snapshots.target.impl)
    markers, variables = {point: line for point, line, _ in _markers(copy)}, list(_variables(copy.tree))
    return {
        entry.name: max(at for name, at in variables if name == entry.name and at <= markers[entry.probe_point])
        for entry in snapshots.manifest.intermediates
    }


def golden_copy(snapshots: Snapshots) -> str:
    """The golden's own variables are captured as they are; an expression gets a variable of its own."""
    copy = _Copy(snapshots.target.golden)
    for entry in snapshots.manifest.intermediates:
        if entry.golden_expression and entry.golden_name.startswith(BUFFER_PREFIX):
            expression = parse(entry.golden_expression, entry.name)
            for statement in _places(copy, entry, expression):
                assignment = f"{entry.golden_name} = {ast.unparse(expression)}"
                copy.after[statement.end_lineno or 0].append(copy.indent(statement) + assignment)
    return copy.text()


class _Copy:
    """A source file, and the lines to add after each of its own, which are counted from 1."""

    def __init__(self, path: Path) -> None:
        source = read_source(path)
        self.where, self.tree, self.lines, self.kernels = shown(path), source.tree, source.lines, source.kernels
        self.functions = [node for node in ast.walk(self.tree) if isinstance(node, ast.FunctionDef)]
        self.after: dict[int, list[str]] = defaultdict(list)

    def indent(self, node: ast.stmt) -> str:
        return self.lines[node.lineno - 1].removesuffix(self.lines[node.lineno - 1].lstrip())

    def names_at(self, line: int) -> set[str]:
        """The variables that the function around `line` has been given by then."""
        begun = [each for each in self.functions if each.lineno <= line]
        around = [each for each in begun if line <= (each.end_lineno or 0)] or sorted(begun, key=_end)[-1:]
        return {name for function in around for name, at in _variables(function) if at <= line}

    def text(self) -> str:
        # A coding line is void from the third line on, and the copy is UTF-8 whatever the original was.
        numbered = enumerate([f"{_NOTICE}\n", *self.lines])
        return "\n".join(each for number, line in numbered for each in (line, *self.after[number]))


def _markers(copy: _Copy) -> Iterator[tuple[str, int, str]]:
    """The point, the line before the closing marker, and the indent of each pair."""
    known, opened = (*get_args(ProbePoint), *_WIRING), ""
    for number, line in enumerate(copy.lines, start=1):
        if marker := _MARKER.fullmatch(line):
            point, closes = marker[3].lower(), marker[2] == ">>>"
            if point not in known:
                raise UserError(f"{copy.where}:{number}: unknown marker {marker[3]!r}.{suggestion(point, known[:3])}")
            if opened != (point if closes else ""):
                raise UserError(f"{copy.where}:{number}: the marker {opened or point} is not one of a pair")
            opened = "" if closes else point
            if closes:
                yield point, number - 1, marker[1]
    if opened:
        raise UserError(f"{copy.where}: the marker {opened} is not one of a pair")


def _add_buffers(copy: _Copy, kernel: ast.FunctionDef, names: list[str]) -> None:
    indent = copy.indent(kernel.body[0])
    supplied = f"{copy.indent(kernel)}@_buffers.supplied({', '.join(map(repr, names))})"
    copy.after[kernel.decorator_list[0].lineno - 1].append(supplied)
    parameters = "".join(f"\n{indent}{BUFFER_PREFIX}{name}: pypto.Tensor()," for name in names)
    copy.lines[kernel.lineno - 1] = copy.lines[kernel.lineno - 1].replace("(", f"({parameters}", 1)
    buffers = "".join(f"\n{indent}    {name}={BUFFER_PREFIX}{name}," for name in names) + f"\n{indent}"
    # After the signature, which a marker may follow at once.
    signature = [each for each in ast.walk(kernel.args) if isinstance(each, ast.arg | ast.expr)]
    last = max((each.end_lineno or 0 for each in signature), default=kernel.lineno)
    colon = max(at for at in range(last, kernel.body[0].lineno) if copy.lines[at - 1].partition("#")[0].strip())
    copy.after[colon].insert(0, f"{indent}_buffers.use({buffers})")


def _places(copy: _Copy, entry: Intermediate, expression: ast.expr) -> list[ast.stmt]:
    """In each block, the last statement that changes the expression's value, once all its variables exist."""
    local = {name for function in copy.functions for name, _ in _variables(function)}
    needed = {node.id for node in ast.walk(expression) if isinstance(node, ast.Name)} & local
    blocks = (getattr(node, part, None) for node in ast.walk(copy.tree) for part in ("body", "orelse"))
    places = []
    for block in (each for each in blocks if isinstance(each, list)):
        changing = [each for each in block if _is_assignment(each) and needed & dict(_variables(each)).keys()]
        places += [each for each in changing[-1:] if needed <= copy.names_at(each.lineno)]
    if not places:
        text = entry.golden_expression
        raise UserError(f"{copy.where}: no function assigns the variables of {text!r}, the golden's {entry.name}")
    return places


def _variables(node: ast.AST) -> Iterator[tuple[str, int]]:
    for each in ast.walk(node):
        match each:
            case ast.Name(id=name, ctx=ast.Store()) | ast.Subscript(ast.Name(id=name), ctx=ast.Store()) | ast.arg(name):
                yield name, each.lineno


def _is_assignment(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign)


def _must_come_first(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or (isinstance(statement, ast.ImportFrom) and statement.module == "__future__")


def _end(function: ast.FunctionDef) -> int:
    return function.end_lineno or 0
