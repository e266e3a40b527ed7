"""`pypto-op verify`."""

import argparse
import contextlib
from collections.abc import Sequence
from pathlib import Path

from pypto_op import api
from pypto_op.cli import options
from pypto_op.cli.progress import showing_progress
from pypto_op.report.console import print_run
from pypto_op.report.text import printable
from pypto_op.spec.folder import Target

_OPTIONS = (
    *("case", "levels", "full", "suite", "json", "junit", "html"),
    *("run_mode", "jobs", "timeout", "memory", "wait", "verbose", "strict", "pdb"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("operators", nargs="*", metavar="OP", help="an operator: a name under custom/, or a folder")
    parser.add_argument("--all", action="store_true", help="verify every operator under custom/")
    parser.add_argument("--changed", metavar="REF", help="verify only the operators that differ from this git revision")
    parser.add_argument("--or-all", action="store_true", help=argparse.SUPPRESS)  # make and nox: all, if none is named
    add_shared_flags(parser)


def add_shared_flags(parser: argparse.ArgumentParser) -> None:
    """The flags that an operator's test script takes too."""
    parser.add_argument("--list", action="store_true", help="list the cases, and run nothing")
    options.add_selection_flags(parser)
    options.add_run_flags(parser)
    parser.add_argument("--pdb", action="store_true", help="stop in pdb at each breakpoint(), one case at a time")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the result as JSON")
    parser.add_argument("--junit", type=Path, metavar="FILE", help="write the result as JUnit XML")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write a page that maps the errors of each output")


def run(args: argparse.Namespace) -> int:
    every = args.all or (args.or_all and not args.operators)
    return run_on(args.operators, args, every=every, changed=args.changed)


def run_on(
    names: Sequence[str | Path],
    args: argparse.Namespace,
    every: bool = False,
    changed: str | None = None,
    target: Target | None = None,
) -> int:
    if args.list:
        operators, selection = api.choose_operators(names, every, changed), options.selection(args)
        for operator in operators:
            for case, _ in selection.choose(operator):
                columns = [operator.name] * (len(operators) > 1) + [case.id, f"level {case.level}", case.description]
                print(printable("  ".join(columns).rstrip()))
        return 0
    options.remind_of_idle_npu(args)
    keywords = {name: getattr(args, name) for name in _OPTIONS} | {"chip": args.chips}
    with contextlib.nullcontext() if args.pdb else showing_progress() as on_progress:
        result = api.verify(*names, all=every, changed=changed, on_progress=on_progress, _target=target, **keywords)
    if result.operators or result.error:
        print_run(result)
    else:
        print(f"No operator differs from {changed}, so nothing was verified.")
    return result.exit_code
