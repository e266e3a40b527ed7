"""A stage's source under another name, and how it differs from the production kernel.

Files are handled as bytes, so that a copy keeps its encoding and line endings.
"""

import ast
import difflib
import re
from pathlib import Path

from pypto_op.files import shown
from pypto_op.spec.folder import Operator, Target
from pypto_op.spec.python_source import PythonSource, python_text, read_source
from pypto_op.spec.stages import Staging


def renamed(source: bytes, old: Target, new: str) -> bytes:
    """An operator's own name may also be a function's, as in pypto.softmax, so only its entry points change."""
    name = rb"(?<![A-Za-z0-9.])" + re.escape(old.name.encode())
    if old.module:
        pattern = name + rb"(?![0-9])"
    else:  # not as the end of another operator's name, as norm is of rms_norm
        pattern = rb"(?<![A-Za-z0-9]_)" + name + rb"(?=_(?:wrapper|kernel|core|golden|impl|tuning)\b)"
    return re.sub(pattern, lambda _: new.encode(), source)


def production_form(operator: Operator, stage: Target, source: bytes) -> bytes:
    """What <op>_impl.py holds when `stage`, whose file holds `source`, is the last."""
    if stage.impl == stage.golden:
        source = _without(source, f"{stage.name}_golden", stage.impl)
    return renamed(source, stage, operator.name)


def difference_from_last_stage(operator: Operator, staging: Staging) -> str:
    """How <op>_impl.py differs from the last stage, apart from names, comments and layout. Empty if it does not."""
    assert staging.last
    ours = _statements(read_source(operator.impl))
    *earlier, last = ([text for text, _ in _stage_statements(operator, stage)] for stage in staging.stages.values())
    opcodes = difflib.SequenceMatcher(None, last, [text for text, _ in ours], autojunk=False).get_opcodes()
    for change, start, stop, position, _ in opcodes:
        if change != "equal":
            line = ours[min(position, len(ours) - 1)][1] if ours else 1
            place = f"{shown(operator.impl)}:{line} differs from the last stage, {staging.last.impl.name}"
            if start == stop:
                return place
            holders = (number for number, texts in zip(staging.stages, earlier, strict=False) if last[start] in texts)
            return f"{place}, in code that came in with {staging.title(next(holders, staging.module_count))}"
    return ""


def _stage_statements(operator: Operator, stage: Target) -> list[tuple[str, int]]:
    return _statements(
        PythonSource(stage.impl, production_form(operator, stage, python_text(stage.impl).encode()).decode())
    )


def _statements(source: PythonSource) -> list[tuple[str, int]]:
    """The text and line of each statement. A compound one gives its heading, and then the statements inside."""
    found = []

    def visit(node: ast.AST, place: str) -> None:
        bodies = {name: getattr(node, name) for name in ("body", "orelse", "finalbody") if hasattr(node, name)}
        if isinstance(node, ast.stmt):
            vars(node).update({name: [] for name in bodies})
            found.append((place + ast.unparse(node), node.lineno))
        for name, body in bodies.items():
            for child in body:
                if not (isinstance(child, ast.Expr) and isinstance(child.value, ast.Constant)):
                    visit(child, f"{place}{name} ")

    visit(source.tree, "")
    return found


def _without(source: bytes, name: str, path: Path) -> bytes:
    """An older stage file without its golden, or the test code that uses that."""
    kept, unwanted, lines = read_source(path).tree.body, {name}, source.splitlines(keepends=True)
    while node := next((each for each in kept if _mentions(each, unwanted)), None):
        kept.remove(node)
        unwanted |= {node.name} if isinstance(node, ast.FunctionDef) else set()
        first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
        lines[first - 1 : node.end_lineno] = [b""] * len(lines[first - 1 : node.end_lineno])
    return re.sub(rb"((?:\r?\n){3})(?:\r?\n)+", rb"\1", b"".join(lines)).rstrip() + b"\n"


def _mentions(statement: ast.stmt, names: set[str]) -> bool:
    return any(getattr(node, "id", getattr(node, "name", None)) in names for node in ast.walk(statement))
