"""Instrumenting a syntax tree, so that it reports its loops and assignments. The file itself is never changed."""

import ast
from collections.abc import Iterator
from typing import Any

WATCHER = "__pypto_op__"  # the builtin that the added statements call: a recording.Watcher


def instrument_module(tree: ast.AST, file: str) -> ast.AST:
    return ast.fix_missing_locations(_Instrument(file, is_python=True).visit(tree))  # type: ignore[no-any-return]


def instrument_kernel(tree: ast.AST, file: str) -> ast.AST:
    """For a function that PyPTO's parser walks. It knows no `try`, and no `break` that would need one."""
    return ast.fix_missing_locations(_Instrument(file, is_python=False).visit(tree))  # type: ignore[no-any-return]


class _Instrument(ast.NodeTransformer):
    def __init__(self, file: str, is_python: bool) -> None:
        self._file, self._is_python = file, is_python
        self._is_watched = False

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        # A generator's loops stay open while its caller runs, so they would seem to be the caller's.
        is_generator = any(isinstance(each, ast.Yield | ast.YieldFrom) for each in ast.walk(node))
        outer, self._is_watched = self._is_watched, not is_generator
        self.generic_visit(node)
        self._is_watched = outer
        return node

    def visit(self, node: ast.AST) -> Any:
        visited = super().visit(node)
        if not self._is_watched:
            return visited
        match node:
            case ast.For() | ast.While():
                return self._loop(node)
            case ast.Assign(targets=targets):
                return self._assignment(node, targets)
            case ast.AugAssign(target=target) | ast.AnnAssign(target=target, value=ast.expr()):
                return self._assignment(node, [target])
            case ast.Expr(value=ast.Call(func=ast.Attribute(attr=method))) if method.endswith("_"):
                return self._assignment(node, _updated_in_place(node.value))
        return visited

    def _loop(self, node: ast.For | ast.While) -> list[ast.stmt]:
        targets = [node.target] if isinstance(node, ast.For) else []
        variables = [each for each in _flat(targets) if isinstance(each, ast.Name)]
        index_name = variables[0].id if variables else "pass"
        node.body[:0] = [self._tell(node, "advance()"), *(self._assigned(node, each.id) for each in variables)]
        enter, leave = self._tell(node, f"enter({index_name!r}, {self._place(node)})"), self._tell(node, "leave()")
        return [enter, ast.Try([node], [], [], [leave])] if self._is_python else [enter, node, leave]

    def _assignment(self, node: ast.stmt, targets: list[ast.expr]) -> list[ast.stmt]:
        before, after = [], []
        for target in _flat(targets):
            if isinstance(target, ast.Name):
                after.append(self._assigned(node, target.id))
            elif isinstance(target, ast.Subscript) and isinstance(target.value, ast.Name):
                name = target.value.id
                before.append(self._tell(node, f"filling({name!r}, {name}, {self._place(node)})"))
                if self._is_python:
                    after.append(
                        self._tell(node, f"filled({name!r}, lambda: {ast.unparse(target)}, {self._place(node)})")
                    )
        return [*before, node, *after]

    def _assigned(self, node: ast.stmt, name: str) -> ast.stmt:
        return self._tell(node, f"assigned({name!r}, {name}, {self._place(node)})")

    def _place(self, node: ast.stmt) -> str:
        return f"{self._file!r}, {node.lineno}"

    def _tell(self, node: ast.stmt, call: str) -> ast.stmt:
        (statement,) = ast.parse(f"{WATCHER}.{call}").body
        for each in ast.walk(statement):
            ast.copy_location(each, node)
        return statement


def _flat(targets: list[ast.expr]) -> Iterator[ast.expr]:
    for target in targets:
        yield from _flat(target.elts) if isinstance(target, ast.Tuple | ast.List) else [target]


def _updated_in_place(call: ast.expr) -> list[ast.expr]:
    """The `acc` of `acc.mul_(a).add_(b)`."""
    while isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
        call = call.func.value
    return [call] if isinstance(call, ast.Name) else []
