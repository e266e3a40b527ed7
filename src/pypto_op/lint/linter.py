"""From paths to findings."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from pypto_op.errors import UserError
from pypto_op.files import shown
from pypto_op.lint.analysis.events import Program
from pypto_op.lint.analysis.program import analyse
from pypto_op.lint.api import api_for
from pypto_op.lint.engine import Engine, distinct, finding, in_source
from pypto_op.lint.folder import Folder
from pypto_op.lint.garbage import collect_if_due, collection_paused
from pypto_op.lint.layout import has_operator_name, operator_folder
from pypto_op.lint.rule import Finding, Problem, Rule
from pypto_op.lint.rules import selected, syntax_error, too_complex
from pypto_op.lint.settings import LintSettings, settings_for
from pypto_op.lint.source import MAX_BYTES, Source
from pypto_op.spec.chip_families import DEFAULT_CHIP
from pypto_op.spec.layout import OPERATORS, file_in
from pypto_op.spec.python_source import InvalidPythonError, python_text

_SKIPPED_FOLDERS = {"__pycache__", "_debug", "build", "dist", "node_modules", "site-packages"}


class Linter:
    def __init__(self, overrides: Mapping[str, object] | None = None) -> None:
        """`overrides` are fields of LintSettings that take the place of a workspace's."""
        self._overrides = dict(overrides or {})
        self._settings: dict[Path, LintSettings] = {}
        self._engines: dict[LintSettings, Engine] = {}
        self.file_count = 0
        self._engine(replace(LintSettings(), **self._overrides))  # a bad option is an error even with no file to lint

    def lint(self, paths: Iterable[Path]) -> list[Finding]:
        """Lint files and folders, and each operator folder that holds one of them."""
        findings: list[Finding] = []
        files = list(dict.fromkeys(Path(os.path.abspath(file)) for path in paths for file in _files(path)))
        files = [file for file in files if not settings_for(file.parent, self._settings).excludes(file)]
        folders = {parent: operator_folder(parent) for parent in {file.parent for file in files}}
        programs: dict[Path, Program | None] = {}
        with collection_paused():
            for file in filter(_is_python, files):
                collect_if_due()
                self.file_count += 1
                if folders[file.parent]:  # only a folder's rules read a program again
                    programs[file] = self._lint_file(file, findings)
                else:
                    self._lint_file(file, findings)
            for folder in sorted(set(filter(None, folders.values()))):
                findings += self._lint_folder(folder, programs)
        return distinct(findings)

    def _lint_file(self, path: Path, findings: list[Finding]) -> Program | None:
        settings = self._settings_for(path.parent)
        engine = self._engine(settings)

        def report(rule: Rule, message: str, line: int = 1, column: int = 1, text: str = "") -> None:
            if rule in engine.rules:
                findings.append(finding(rule, Problem(message), path, line, column, text))

        if path.stat().st_size > MAX_BYTES:
            report(too_complex.rule, f"the file is larger than the limit of {MAX_BYTES >> 20} MiB, and was not checked")
            return None
        try:
            source = Source(path, python_text(path))
        except InvalidPythonError as error:
            report(syntax_error.rule, error.problem, error.line, error.column, error.text)
            return None
        if "pypto" not in source.text and not has_operator_name(path):
            return None
        program = analyse(source, api_for(settings.target_version))
        program.chips = self._chips_for(path, settings)
        findings += engine.judge(program)
        return program

    def _chips_for(self, path: Path, settings: LintSettings) -> tuple[str, ...]:
        """An operator that names none is verified for the default chip, so it is linted for that."""
        folder = operator_folder(path.parent)
        if "chips" in self._overrides or not folder:
            return settings.chips
        return _stated_chips(file_in(folder, "SPEC.md")) or settings.chips or (DEFAULT_CHIP,)

    def _lint_folder(self, path: Path, programs: dict[Path, Program | None]) -> Iterator[Finding]:
        def program_of(file: Path) -> Program | None:
            if file not in programs:
                programs[file] = self._lint_file(file, []) if file.is_file() else None
            return programs[file]

        folder = Folder.at(path, program_of)
        if folder is None:
            return
        for rule, check in self._engine(self._settings_for(path)).checks_for(folder):
            for problem in check(folder):
                assert isinstance(problem, Problem) and problem.path
                if problem.node and (program := program_of(problem.path)):
                    yield from in_source(rule, problem, program.source, problem.node)
                else:
                    yield finding(rule, problem, problem.path, problem.line)

    def _settings_for(self, folder: Path) -> LintSettings:
        return replace(settings_for(folder, self._settings), **self._overrides)

    def _engine(self, settings: LintSettings) -> Engine:
        if settings not in self._engines:
            api_for(settings.target_version)  # refuses a bad version
            self._engines[settings] = Engine(selected(settings))
        return self._engines[settings]


def _stated_chips(spec: Path) -> tuple[str, ...]:
    if not spec.is_file() or b"chips" not in spec.read_bytes().replace(b"\0", b""):
        return ()
    from pypto_op.spec.manifest import read_manifest  # slow to import

    with contextlib.suppress(UserError):  # another rule reports a SPEC.md that cannot be read
        return read_manifest(spec).chips
    return ()


def _is_python(file: Path) -> bool:
    return file.suffix == ".py" or (not file.suffix and _has_python_shebang(file))


def _has_python_shebang(path: Path) -> bool:
    with path.open("rb") as file:
        first_line = file.readline(200)
    return first_line.startswith(b"#!") and b"python" in first_line


def _files(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
        return
    if not path.is_dir():
        raise UserError(f"{shown(path)} is not a file or folder" if path.exists() else f"{shown(path)} does not exist")

    def refuse(error: OSError) -> None:
        raise UserError(f"cannot read {shown(error.filename)}: {error.strerror}")

    for parent, folders, names in os.walk(path, onerror=refuse):
        folders[:] = sorted(name for name in folders if not _is_skipped(Path(parent, name)))
        files = (Path(parent, name) for name in sorted(names) if name.endswith(".py") or name.upper() == "SPEC.MD")
        yield from (file for file in files if file.is_file())


def _is_skipped(folder: Path) -> bool:
    """Hidden folders, build products, virtual environments and templates."""
    if folder.name.startswith(".") or "{{" in folder.name or (folder / "pyvenv.cfg").exists():
        return True
    return folder.name in _SKIPPED_FOLDERS and folder.parent.name != OPERATORS
