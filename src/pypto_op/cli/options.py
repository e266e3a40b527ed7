"""The flags that every command which runs kernels shares."""

import argparse
import contextlib
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pypto_op.errors import UserError
from pypto_op.host import chips
from pypto_op.runtime.backend import RUN_MODES
from pypto_op.verification.runner import Runner
from pypto_op.verification.selection import Selection

_Number = TypeVar("_Number", int, float)
_REMINDER_SECONDS = 5


def add_run_flags(
    parser: argparse.ArgumentParser,
    can_be_verbose: bool = True,
    has_own_chip: bool = False,
    modes: str = "auto is npu on a host that has NPUs, else cpu; sim compiles but checks no values",
    default_timeout: str = "60 on cpu, 300 in sim, 600 on npu",
) -> None:
    """`modes` and `default_timeout` go into the help, since commands differ in them."""
    parser.add_argument(
        "--run_mode",
        "--run-mode",
        type=str.lower,
        choices=RUN_MODES,
        default="auto",
        help=f"where kernels run: {modes}",
    )
    parser.add_argument(
        "--jobs",
        "-j",
        type=positive(int),
        metavar="N",
        help="how many cases run at a time (default: every core, or a chip for each operator)",
    )
    parser.add_argument(
        "--timeout",
        type=positive(float),
        default=os.environ.get("PYPTO_OP_TIMEOUT") or None,
        metavar="SECONDS",
        help=f"the time limit for each case (default: $PYPTO_OP_TIMEOUT, else {default_timeout})",
    )
    parser.add_argument(
        "--memory",
        type=positive(float),
        metavar="GIB",
        help="the memory limit for each case (default: a share of what is free)",
    )
    parser.add_argument("--wait", action="store_true", help="queue for a chip when all are busy")
    add_device_flags(parser, has_own_chip)
    parser.set_defaults(verbose=False)
    if can_be_verbose:
        parser.add_argument("--verbose", "-v", action="store_true", help="show what each case printed")


def add_device_flags(parser: argparse.ArgumentParser, has_own_chip: bool = False) -> None:
    parser.set_defaults(chips=None)
    if not has_own_chip:
        parser.add_argument(
            "--chip",
            dest="chips",
            action="append",
            metavar="A2|A3|A5",
            help="the chip whose rules apply; may be repeated (default: SPEC.md's chips, else this host's, else A2)",
        )
    parser.add_argument("--strict", action="store_true", help="make each warning about the device an error")


def add_selection_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--case", action="append", default=[], metavar="ID", help="run only this case; may be repeated")
    parser.add_argument("--levels", metavar="2,3", help="run only the cases of these levels, written 2,3 or L2,L3")
    parser.add_argument(
        "--full",
        action="store_true",
        help="also run derived cases: other sizes, values and block sizes, and second calls",
    )
    parser.add_argument(
        "--suite",
        type=Path,
        metavar="FILE",
        help="take the cases from this file, in place of the operator's own",
    )


def start_runner(args: argparse.Namespace) -> Runner:
    limits = {"jobs": args.jobs, "seconds": args.timeout, "memory_gib": args.memory}
    remind_of_idle_npu(args)
    return Runner(args.run_mode, verbose=args.verbose, wait=args.wait, chip=args.chips, strict=args.strict, **limits)


def remind_of_idle_npu(args: argparse.Namespace) -> None:
    with contextlib.suppress(UserError):  # a broken driver may be the very reason for choosing another mode
        if args.run_mode in ("cpu", "sim") and chips.has_npu() and chips.idle_ids(_REMINDER_SECONDS):
            print("reminder: this host has an idle NPU; verify on it with --run_mode npu", file=sys.stderr)


def selection(args: argparse.Namespace) -> Selection:
    return Selection.parse(args.case, args.levels, args.full, args.suite)


def positive(kind: Callable[[str], _Number]) -> Callable[[str], _Number]:
    def positive_number(text: str) -> _Number:
        if not 0 < kind(text) < math.inf:
            raise ValueError(text)
        return kind(text)

    positive_number.__name__ = "positive number"  # argparse names the type in its complaint
    return positive_number
