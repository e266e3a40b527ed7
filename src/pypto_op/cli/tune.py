"""`pypto-op tune`."""

import argparse
import contextlib
import re
import sys
import time

from pypto_op.bench import benchmark, candidates, tuning
from pypto_op.bench.trials import Workload
from pypto_op.cli import options
from pypto_op.cli.bench import TIMING_MODES, add_timing_flags, start_timing_runner
from pypto_op.errors import UserError
from pypto_op.files import shown
from pypto_op.records.benchmark import BenchReport, Entry, Timing
from pypto_op.report.bench_tables import trial_line, tuning_lines
from pypto_op.report.console import print_run
from pypto_op.report.formats import as_json
from pypto_op.report.saving import saver
from pypto_op.report.text import printable
from pypto_op.runtime.backend import resolve_mode
from pypto_op.spec import winners
from pypto_op.spec.folder import Operator, find_operator

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("operator", metavar="OP", help="the operator: a name under custom/, or a folder")
    options.add_selection_flags(parser)
    limit = "600 on npu and 300 without; a trial gets five times what the operator took, and at least 30"
    options.add_run_flags(parser, can_be_verbose=False, modes=TIMING_MODES, default_timeout=limit)
    search = parser.add_argument_group("the search")
    search.add_argument(
        "--budget", default="10m", metavar="90s|10m|1h", help="start no more trials after this long (default: 10m)"
    )
    search.add_argument(
        "--sweep",
        action="append",
        default=[],
        metavar="block=8,16,32",
        help="try only these sizes; may be repeated (default: each keyword, from a sixteenth of it to 16 times it)",
    )
    add_timing_flags(search, parser.add_argument_group("results"))


def run(args: argparse.Namespace) -> int:
    deadline = time.monotonic() + _seconds(args.budget)
    operator, on_npu = find_operator(args.operator), resolve_mode(args.run_mode) == "npu"
    winners.read_winners(operator)  # a file that is not ours is refused before any work
    timing = Timing(args.warmup, args.repeats)
    plan = tuning.TuningPlan(
        deadline, candidates.read_sweep(args.sweep), timing, args.traces, args.timeout, _show_trial
    )
    save = saver(args.json, "bench", as_json, benchmark.empty_report(operator.name, on_npu))
    with contextlib.ExitStack() as stack:
        on_cpu = stack.enter_context(start_timing_runner(args, on_cpu=True)) if on_npu else None
        search = tuning.Tuning(stack.enter_context(start_timing_runner(args)), on_cpu, operator, plan)
        try:
            verdict = search.run(options.selection(args))
        except UserError as error:
            search.report.status, search.report.error = "error", str(error)
            raise
        finally:
            save(search.report)
            _show_winners(search.report, operator)
    if search.report.status != "timed" and verdict.status == "pass":
        raise UserError(search.report.error)
    print_run(verdict)
    return search.report.exit_code


def _seconds(text: str) -> float:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *([smh]?)", text.strip().lower())
    if not found or not float(found[1]):
        raise UserError(f"--budget: write a time above zero, as in 90s, 10m or 1h, not {text!r}")
    return float(found[1]) * _UNITS[found[2]]


def _show_trial(workload: Workload, entry: Entry) -> None:
    sys.stdout.write(printable(trial_line(workload.verified.id, entry, workload.sizes.defaults)) + "\n")
    sys.stdout.flush()


def _show_winners(report: BenchReport, operator: Operator) -> None:
    lines = tuning_lines(report)
    if any(case.winner for case in report.cases):
        lines.append(f"{operator.name}: the winners are in {shown(operator.tuning)}")
        if not winners.is_used(operator):
            lines += [f"{operator.name}: to use them, end {shown(operator.impl)} with:", winners.lines_to_use(operator)]
    for line in lines:
        print(printable(line), flush=True)
