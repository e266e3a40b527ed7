"""Finding operators among the files that pytest walks, and closing what their items started."""

from __future__ import annotations

import functools
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pypto_op.pytest_plugin import EVIDENCE_PROPERTY
from pypto_op.spec.layout import OPERATORS, enclosing_folders, operator_name

if TYPE_CHECKING:
    from pypto_op.pytest_plugin.items import OperatorFile, SharedRunner
    from pypto_op.spec.folder import Operator


class Hooks:
    def __init__(self) -> None:
        self._import_path = list(sys.path)  # before pytest adds each test script's folder
        self._operator_in = functools.cache(_operator_in)
        self._runner: SharedRunner | None = None
        self._files: list[OperatorFile] = []
        self._evidence: Counter[str] = Counter()

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """test_inputs.py is named like a test, but holds none; it imports torch, and its name is in every operator."""
        operator = collection_path.name == "test_inputs.py" and self._owner(collection_path)
        return True if operator else None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        operator = self._owner(file_path)
        if not operator or file_path.parent.resolve() / file_path.name != _anchor(operator):
            return None
        from pypto_op.pytest_plugin.items import OperatorFile, SharedRunner

        self._runner = self._runner or SharedRunner(parent.config, self._import_path)
        self._files.append(OperatorFile.from_parent(parent, path=file_path, operator=operator, runner=self._runner))
        return self._files[-1]

    @pytest.hookimpl(trylast=True)  # after -k has chosen
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        """A script's test_<op>_l0 would run the same cases again, with an import and a chip of its own."""
        chosen = set(items)
        covered = {file.operator for file in self._files if file.case_items and chosen.issuperset(file.case_items)}
        if repeats := {item for item in items if covered and _only_checks(item) and self._owner(item.path) in covered}:
            config.hook.pytest_deselected(items=[item for item in items if item in repeats])
            items[:] = [item for item in items if item not in repeats]

    def pytest_sessionfinish(self) -> None:
        if self._runner:
            self._runner.close()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and report.passed:
            self._evidence.update(str(value) for name, value in report.user_properties if name == EVIDENCE_PROPERTY)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for evidence, count in sorted(self._evidence.items()):
            terminalreporter.write_line(f"pypto-op: {count} passed {evidence}")

    def _owner(self, file: Path) -> Operator | None:
        return next(filter(None, map(self._operator_in, enclosing_folders(file.parent))), None)


def _operator_in(folder: Path) -> Operator | None:
    """A file called x_impl.py is not enough, since any project may have one."""
    if not (name := operator_name(folder.resolve())):
        return None
    from pypto_op.spec.folder import Operator

    operator = Operator(name, folder.resolve())
    if operator.cases_file.is_file():
        return operator
    return operator if folder.parent.name == OPERATORS and operator.impl.exists() and operator.golden.exists() else None


def _anchor(operator: Operator) -> Path:
    """The file under which the operator's items are listed."""
    return next(path for path in (operator.script, operator.cases_file, operator.impl) if path.exists())


def _only_checks(item: pytest.Item) -> bool:
    """Whether it is a function whose whole body is `check(load, level=N)`."""
    function: Any = getattr(item, "function", None)
    code = getattr(function, "__code__", None)
    if code is None or code.co_names != ("check", "load") or {"npu", "cpu", "sim"} & set(code.co_consts):
        return False
    return getattr(function.__globals__.get("check"), "__module__", "") == "pypto_op.cli.script"
