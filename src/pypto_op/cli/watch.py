"""`pypto-op watch`. It records nothing in MEMORY.md, whose log would gain a row on every save."""

import argparse
import dataclasses
import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import TypeVar

from pypto_op.cli import options
from pypto_op.errors import UserError
from pypto_op.files import shown
from pypto_op.records.run import OperatorResult
from pypto_op.report.console import print_run
from pypto_op.report.text import printable
from pypto_op.runtime.backend import resolve_mode
from pypto_op.spec.folder import Operator, find_operator
from pypto_op.verification.lint_advice import add_lint_advice
from pypto_op.verification.runner import Runner
from pypto_op.verification.selection import Selection
from pypto_op.verification.verdict import as_run, judge
from pypto_op.verification.watched import Watched
from pypto_op.worker import jobs

_CHECK_SECONDS = 0.1
_PATIENCE_SECONDS = 3  # about what a new runner costs

_Result = TypeVar("_Result")


class _StartAfresh(Exception):
    """The runner is of no further use."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("operator", metavar="OP", help="the operator: a name under custom/, or a folder")
    options.add_selection_flags(parser)
    options.add_run_flags(parser)


def run(args: argparse.Namespace) -> int:
    """Ends only on Ctrl-C, or when no kernel could run on this host."""
    operator, selection = find_operator(args.operator), options.selection(args)
    watched = Watched(operator, [selection.suite.absolute()] if selection.suite else [])
    if not args.jobs and resolve_mode(args.run_mode) != "npu":
        args.jobs = len(os.sched_getaffinity(0)) + 1  # so that an odd case does not run alone at the end
    _say(f"Watching {shown(operator.path)}; Ctrl-C ends it. Only `verify` records evidence")
    while True:
        try:
            with ThreadPoolExecutor(1) as thread, options.start_runner(args) as runner:
                runner.backend.prepare()
                _Session(runner, thread, operator, selection, watched).loop()
        except _StartAfresh as reason:
            _say(f"{reason}; starting afresh")


@dataclasses.dataclass
class _Session:
    runner: Runner
    thread: ThreadPoolExecutor
    operator: Operator
    selection: Selection
    watched: Watched

    def loop(self) -> None:
        earlier: OperatorResult | None = None
        while True:
            started = time.monotonic()
            self.watched.accept()
            fresh = dataclasses.replace(self.operator)  # an Operator keeps the manifest and cases that it has read
            result = self._finish(judge, self.runner, fresh, self.selection, None, earlier)
            if is_void := bool(self.watched.changed()):
                _say("Saved again during the run, so its verdict is void")
            else:
                before = earlier.targets if earlier else []
                if kept := [each.name for each in result.targets if any(each is old for old in before)]:
                    result.notes.append(f"unchanged since passing, so not run again: {', '.join(kept)}")
                run = as_run(self.runner, [result])
                add_lint_advice(run)
                print_run(run)
                _say(f"{time.monotonic() - started:.2f} s; waiting for a save")
                self.watched.add(self._imported_files())
            self.runner.backend.release_chips()
            saved = self.watched.wait()
            _say(f"\n{time.strftime('%H:%M:%S')} {', '.join(map(shown, saved))} changed")
            earlier = None if is_void else _without_saved(result, saved)

    def _imported_files(self) -> list[Path]:
        try:
            return self._finish(self.runner.backend.run, jobs.imported_files, self.operator).value or []
        except UserError as error:
            raise _StartAfresh(str(error).partition("\n")[0]) from None

    def _finish(self, work: Callable[..., _Result], *arguments: object) -> _Result:
        """Whoever fixes a kernel that hangs should not have to wait for each case to time out."""
        future: Future[_Result] = self.thread.submit(work, *arguments)
        outdated_at = None
        while not wait([future], _CHECK_SECONDS).done:
            outdated_at = outdated_at or (time.monotonic() if self.watched.changed() else None)
            if outdated_at and time.monotonic() - outdated_at > _PATIENCE_SECONDS:
                raise _StartAfresh("Saved again during a long run")
        return future.result()


def _without_saved(result: OperatorResult, saved: list[Path]) -> OperatorResult | None:
    """None if a file was saved that is no target's impl, since any of them may depend on it."""
    others = [each for each in result.targets if Path(each.file).resolve() not in saved]
    if len(result.targets) - len(others) != len(saved):
        return None
    return OperatorResult(result.op, result.path, result.status, others, goldens_evidence=result.goldens_evidence)


def _say(text: str) -> None:
    print(printable(text), flush=True)
