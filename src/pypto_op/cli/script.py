"""What an operator's test_<op>.py calls.

Both functions take the script's `load`, which returns the golden, the wrapper and the comparator. It runs only in the
child process of each case.
"""

import argparse
import dataclasses
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pypto_op.api import verify
from pypto_op.cli import verify as verify_command
from pypto_op.cli.main import guarded
from pypto_op.report.console import first_problem, operator_lines
from pypto_op.spec.folder import Operator, Target, find_operator
from pypto_op.spec.stages import find_target


def main(load: Callable[[], Any], argv: Sequence[str] | None = None) -> int:
    """Verify the operator beside the script, print the verdict and return the exit code."""
    parser = argparse.ArgumentParser(description=inspect.getdoc(inspect.getmodule(load)))
    parser.add_argument("case_id", nargs="?", metavar="CASE", help="run only this case")
    verify_command.add_shared_flags(parser)
    args = parser.parse_args(argv)
    args.case += [args.case_id] if args.case_id else []

    def run() -> int:
        operator, target = _locate(load)
        return verify_command.run_on([operator.path], args, target=target)

    return guarded(run)


def check(load: Callable[[], Any], level: int, run_mode: str = "auto") -> None:
    """Raise AssertionError unless every case of `level` passes."""
    operator, target = _locate(load)
    run = verify(operator.path, levels=level, run_mode=run_mode, _target=target)
    if not run.passed:
        lines = [line for each in run.operators for line in (first_problem(each), *operator_lines(each, run)) if line]
        raise AssertionError("\n".join(lines) or run.error)


def _locate(load: Callable[[], Any]) -> tuple[Operator, Target]:
    script = Path(inspect.getfile(load)).resolve()
    operator = find_operator(script)
    target = find_target(operator, name=script.stem.removeprefix("test_") if script.parent.name == "modules" else None)
    return operator, dataclasses.replace(target, script=script, loader=load.__name__)
