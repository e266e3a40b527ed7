"""Reading a user's Python file as Python would, without running it."""

import ast
import io
import re
import tokenize
import warnings
from functools import cached_property
from pathlib import Path

from pypto_op.errors import UserError
from pypto_op.files import shown

_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")
_SUPPRESSION = re.compile(r"#\s*pypto-op:\s*ignore\b(?:\[([^\]]*)\])?")
_ENCODING_DECLARATION = re.compile(rb"[ \t\f]*#.*?coding[:=][ \t]*[-\w.]+")  # PEP 263


class InvalidPythonError(UserError):
    def __init__(self, path: Path, problem: str, line: int = 1, column: int = 1, text: str = "") -> None:
        super().__init__(f"{shown(path)}:{line} is not valid Python: {problem}")
        self.problem, self.line, self.column, self.text = problem, line, column, text


class PythonSource:
    def __init__(self, path: Path, text: str) -> None:
        self.path, self.text, self.lines = path, text, text.split("\n")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self.tree = ast.parse(text)
        except SyntaxError as error:
            line, column = max(error.lineno or 1, 1), max(error.offset or 1, 1)
            raise InvalidPythonError(path, error.msg, line, column, (error.text or "").split("\n")[0]) from None
        except (RecursionError, MemoryError):
            raise InvalidPythonError(path, "the code is nested too deeply for Python to compile") from None
        except ValueError as error:
            raise InvalidPythonError(path, str(error)) from None

    def statements(self) -> list[ast.stmt]:
        """At any depth, in the order of `ast.walk`, which is far slower since it enters every expression."""
        nodes: list[ast.AST] = [self.tree]
        for node in nodes:
            nodes += [inner for block in _BLOCKS for inner in getattr(node, block, ())]
        return [node for node in nodes if isinstance(node, ast.stmt)]

    @cached_property
    def functions(self) -> dict[str, ast.FunctionDef]:
        """Those at the top level."""
        return {node.name: node for node in self.tree.body if isinstance(node, ast.FunctionDef)}

    @cached_property
    def kernels(self) -> list[ast.FunctionDef]:
        """The functions, at any depth, that PyPTO's jit decorates."""
        functions = (node for node in self.statements() if isinstance(node, ast.FunctionDef))
        return [function for function in functions if any(map(_is_jit, function.decorator_list))]

    @property
    def jit_count(self) -> int:
        """How many times the file applies PyPTO's jit, as a decorator or in a call."""
        return sum(_is_jit(node) for node in ast.walk(self.tree) if isinstance(node, ast.Attribute | ast.Name))

    @cached_property
    def strings(self) -> list[ast.Constant]:
        """The string literals, without docstrings."""
        nodes = list(ast.walk(self.tree))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        constants = [node for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
        return [node for node in constants if isinstance(node.value, str)]

    @cached_property
    def suppressions(self) -> dict[int, list[str]]:
        """The rules that each line's `# pypto-op: ignore[...]` comment names."""
        if "pypto-op:" not in self.text:
            return {}
        found = {}
        try:
            for token in tokenize.generate_tokens(io.StringIO(self.text).readline):
                if token.type == tokenize.COMMENT and (match := _SUPPRESSION.search(token.string)):
                    found[token.start[0]] = re.findall(r"[^\s,]+", match[1] or "")
        except (tokenize.TokenError, SyntaxError):  # tokenize is stricter than the parser about a few continuations
            pass
        return found

    def suppresses(self, rule: str, line: int) -> bool:
        """Whether a comment names `rule` anywhere in the statement, or in the header of the block, that has `line`."""
        commented = [number for number, rules in self.suppressions.items() if rule in rules]
        statements = self.statements() if commented else []
        spans = (range(line, line + 1), *map(_own_lines, statements))  # an `except` line is in no statement's header
        return any(line in lines and any(each in lines for each in commented) for lines in spans)


def python_text(path: Path) -> str:
    try:
        with tokenize.open(path) as file:
            return file.read()
    except OSError as error:
        raise UserError(f"cannot read {shown(path)}: {error.strerror}") from None
    except (SyntaxError, ValueError, LookupError) as error:
        line = error.object.count(b"\n", 0, error.start) + 1 if isinstance(error, UnicodeDecodeError) else 1
        problem = "the file is neither UTF-8 nor in a known encoding that it declares; save it as UTF-8"
        raise InvalidPythonError(path, problem, line) from None


def read_source(path: Path) -> PythonSource:
    return PythonSource(path, python_text(path))


def source_line(path: Path, number: int) -> str:
    return "".join(python_text(path).split("\n")[number - 1 : number]).strip()


def joined_as_utf_8(lines: list[bytes]) -> bytes:
    """A copy of a file in UTF-8, which no longer declares the original's encoding."""
    head = [b"# coding: utf-8" if _ENCODING_DECLARATION.match(line) else line for line in lines[:2]]
    return b"\n".join([*head, *lines[2:]])


def _own_lines(statement: ast.stmt) -> range:
    first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
    body = [statement.cases[0].pattern] if isinstance(statement, ast.Match) else getattr(statement, "body", None)
    return range(first, max(body[0].lineno, first + 1) if body else (statement.end_lineno or first) + 1)


def _is_jit(node: ast.expr) -> bool:
    name = ast.unparse(node.func if isinstance(node, ast.Call) else node)
    return name.rpartition(".")[2] == "jit" and not name.startswith("torch")
