"""An operator's cases as pytest items. They record nothing in MEMORY.md, since no one of them covers the operator."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from pypto_op.errors import UserError
from pypto_op.pytest_plugin import EVIDENCE_PROPERTY
from pypto_op.records.run import OperatorResult
from pypto_op.report.console import EVIDENCE, first_problem, operator_lines
from pypto_op.report.text import printable
from pypto_op.spec.folder import Operator
from pypto_op.spec.stages import read_staging
from pypto_op.verification.goldens import check_goldens, has_several
from pypto_op.verification.runner import Runner
from pypto_op.verification.selection import Selection
from pypto_op.verification.verdict import as_run, judge


class SharedRunner:
    """Started by the first item that runs, so under xdist it is each worker that claims a chip, on its own host."""

    def __init__(self, config: pytest.Config, import_path: list[str]) -> None:
        self._options, self._import_path = config.option, import_path
        self._runner: Runner | None = None

    def get(self) -> Runner:
        if self._runner is None:
            options = self._options
            limits = {"seconds": options.pypto_timeout, "memory_gib": options.pypto_memory}
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(sys, "path", self._import_path)  # or one operator could import another's modules
                self._runner = Runner(
                    options.pypto_run_mode,
                    wait=options.pypto_wait,
                    wait_flag="--pypto-wait",
                    chip=options.pypto_chip,
                    strict=options.pypto_strict,
                    **limits,
                )
        return self._runner

    def close(self) -> None:
        if self._runner:
            self._runner.backend.close()
            self._runner = None


class OperatorFile(pytest.File):
    def __init__(self, *, operator: Operator, runner: SharedRunner, **node: Any) -> None:
        super().__init__(**node)
        self.operator, self.runner = operator, runner
        self.case_items: list[pytest.Item] = []

    def collect(self) -> Iterator[pytest.Item]:
        try:
            cases, staging = self.operator.cases, read_staging(self.operator)
        except UserError:  # a collection error would stop every other operator too; verifying says what is wrong
            self.case_items = [self._item(CasesItem, "all cases", selection=Selection())]
            yield from self.case_items
            return
        if has_several(self.operator, staging):
            yield self._item(GoldensItem, "goldens agree")
        for case in cases:
            item = self._item(CasesItem, printable(case.id), selection=Selection(case_ids=(case.id,)))
            item.extra_keyword_matches.add(f"level{case.level}")
            self.case_items.append(item)
            yield item
        if self.config.option.pypto_full:
            yield self._item(CasesItem, "derived cases", selection=Selection(full=True))

    def _item(self, kind: type["OperatorItem"], name: str, **more: Any) -> "OperatorItem":
        return kind.from_parent(self, name=name, operator=self.operator, runner=self.runner, **more)


class OperatorItem(pytest.Item):
    def __init__(self, *, operator: Operator, runner: SharedRunner, **node: Any) -> None:
        super().__init__(**node)
        self.operator, self._runner = operator, runner

    def runtest(self) -> None:
        try:
            problem = self.find_problem(self._runner.get())
        except UserError as error:
            problem = f"no verdict: {error}"
        if problem:
            pytest.fail(printable(problem), pytrace=False)

    def find_problem(self, runner: Runner) -> str:
        """Empty for a pass."""
        raise NotImplementedError

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.operator.name}: {self.name}"


class CasesItem(OperatorItem):
    def __init__(self, *, selection: Selection, **item: Any) -> None:
        super().__init__(**item)
        self._selection = selection

    def find_problem(self, runner: Runner) -> str:
        result = judge(runner, self.operator, self._selection)
        if self._selection.case_ids and _is_empty(result):  # it proves nothing alone, so it stands with the others
            result = judge(runner, self.operator, Selection())
        run = as_run(runner, [result])
        details = operator_lines(result, run)
        self.user_properties += [("run_mode", run.run_mode), *run.versions.items()]
        if result.status == "unchecked":
            pytest.skip("sim mode: compiled; values not checked")
        if result.status != "pass":
            kind = "wrong result" if result.status == "fail" else "no verdict"
            return "\n".join([f"{kind}: {first_problem(result)}", *details])
        print(printable("\n".join(details)))
        self.user_properties.append((EVIDENCE_PROPERTY, EVIDENCE[run.run_mode]))
        return ""


class GoldensItem(OperatorItem):
    """With the further seeds and shapes of the interfaces, which no single case covers."""

    def find_problem(self, runner: Runner) -> str:
        agreement = check_goldens(runner, self.operator, read_staging(self.operator), Selection())
        if agreement.disagreements:
            return f"no verdict: {min(agreement.disagreements).message}"
        if not agreement.is_complete:
            pytest.skip(printable("; ".join(["not every golden ran", *agreement.notes])))
        if runner.backend.mode == "sim":
            pytest.skip("sim mode: the goldens agree, but values not checked")
        return ""


def _is_empty(result: OperatorResult) -> bool:
    return any(case.leaves and not any(leaf.elements for leaf in case.leaves) for case in result.cases)
