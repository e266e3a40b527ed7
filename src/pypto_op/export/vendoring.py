"""Copying a kernel's files into a package, with their imports of each other following them."""

import ast
import keyword
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pypto_op.errors import UserError
from pypto_op.files import shown
from pypto_op.spec.folder import Operator
from pypto_op.spec.python_source import PythonSource, joined_as_utf_8, read_source


@dataclass(frozen=True)
class Vendored:
    impl: str  # the name of the module that has the wrapper
    files: dict[Path, bytes]  # by their path in the wheel


def vendor(operator: Operator, loaded: Sequence[Path], prefix: str) -> Vendored:
    """The files keep their places relative to each other, so a path that is built from `__file__` still holds."""
    files = list(dict.fromkeys(path.resolve() for path in [*operator.sources([operator.impl]), *loaded]))
    modules = [path for path in files if path.suffix == ".py"]
    root = Path(
        os.path.commonpath([path.parent.parent if path.name == "__init__.py" else path.parent for path in files])
    )
    search = [
        *(path.resolve() for path in operator.import_path()),
        *(folder for path in modules for folder in path.parents),
    ]
    copies = _Copies(root, prefix, modules, list(dict.fromkeys(search)))
    contents = {path: copies.rewritten(read_source(path)) if path in modules else path.read_bytes() for path in files}
    folders = {folder for path in modules for folder in path.parents if folder.is_relative_to(root)}
    contents = {folder / "__init__.py": b"" for folder in folders} | contents
    placed = {Path(*prefix.split("."), path.relative_to(root)): content for path, content in contents.items()}
    return Vendored(copies.name_of(operator.impl.resolve().with_suffix("")), placed)


@dataclass(frozen=True)
class _Copies:
    root: Path
    prefix: str
    modules: list[Path]
    search: list[Path]  # the folders that an import may start from

    def name_of(self, path: Path) -> str:
        parts = path.relative_to(self.root).parts
        for part in (part for part in parts if not part.isidentifier() or keyword.iskeyword(part)):
            raise UserError(f"{shown(path)} cannot be imported from a package, since {part!r} is no Python name")
        return ".".join([self.prefix, *parts])

    def rewritten(self, source: PythonSource) -> bytes:
        """Every line keeps its number."""
        _refuse_unshippable(source)
        lines = [line.encode() for line in source.lines]  # ast counts columns in bytes
        for node in sorted(_imports(source), key=lambda node: (node.lineno, node.col_offset), reverse=True):
            if (text := self._import(node)) != ast.unparse(node):
                first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
                joined = lines[first][: node.col_offset] + text.encode() + lines[last][node.end_col_offset :]
                lines[first : last + 1] = [joined, *[b""] * (last - first)]
        return joined_as_utf_8(lines)

    def _import(self, node: ast.Import | ast.ImportFrom) -> str:
        if isinstance(node, ast.ImportFrom):
            start = None if node.level else self._start_of(node.module or "")
            module = self.name_of(start.joinpath(*str(node.module).split("."))) if start else node.module
            return ast.unparse(ast.ImportFrom(module, node.names, node.level))
        if not any(self._start_of(alias.name) for alias in node.names):
            return ast.unparse(node)
        return "; ".join(map(self._plain_import, node.names))

    def _plain_import(self, alias: ast.alias) -> str:
        if not (start := self._start_of(alias.name)):
            return ast.unparse(ast.Import([alias]))
        top, *rest = alias.name.split(".")
        whole = self.name_of(start.joinpath(top, *rest))
        if alias.asname or not rest:
            return f"import {whole} as {alias.asname or top}"
        return f"import {whole}; import {self.name_of(start / top)} as {top}"

    def _start_of(self, module: str) -> Path | None:
        """The folder from which this name leads to one of the copied modules, or to a package of them."""
        for folder in self.search:
            path = folder.joinpath(*module.split("."))
            is_package = any(each.is_relative_to(path) for each in self.modules)
            if is_package and path.is_relative_to(self.root) and module.partition(".")[0] not in ("pypto", "torch"):
                return folder
            if path.with_suffix(".py") in self.modules:
                return folder
        return None


def _refuse_unshippable(source: PythonSource) -> None:
    for node in _imports(source):
        names = [node.module or ""] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
        if {"pypto_op", "detailed_tensor_compare"} & {name.partition(".")[0] for name in names}:
            raise UserError(f"{shown(source.path)}:{node.lineno} imports pypto-op, which the wheel must not need")
    for kernel in source.kernels:
        named = {node.id for each in kernel.decorator_list for node in ast.walk(each) if isinstance(node, ast.Name)}
        assignments = (each for each in source.tree.body if isinstance(each, ast.Assign))
        constants = [each.value for each in assignments if ast.unparse(each.targets[0]) in named]
        if any(map(_asks_for_sim, [*kernel.decorator_list, *constants])):
            raise UserError(
                f"{shown(source.path)}:{kernel.lineno}: {kernel.name} asks for RunMode.SIM, in which an NPU host "
                "would compute nothing; remove `run_mode`"
            )


def _imports(source: PythonSource) -> list[ast.Import | ast.ImportFrom]:
    return [node for node in ast.walk(source.tree) if isinstance(node, ast.Import | ast.ImportFrom)]


def _asks_for_sim(decorator: ast.expr) -> bool:
    """By name, unless it chooses between the two modes; or by its value, 1."""
    text = ast.unparse(decorator)
    return text.count("RunMode.SIM") > text.count("RunMode.NPU") or bool(re.search(r"\brun_mode(': |=)1[,})]", text))
