"""`pypto-op bench`."""

import argparse
import contextlib
import sys
from pathlib import Path

from pypto_op.bench import benchmark, candidates, roofline
from pypto_op.cli import options
from pypto_op.cli.progress import showing_progress
from pypto_op.errors import UserError
from pypto_op.records.benchmark import BenchReport, Timing, read_report
from pypto_op.records.run import RunResult
from pypto_op.report import roofline_plot
from pypto_op.report.bench_tables import efficiency_lines, timing_lines
from pypto_op.report.console import print_run
from pypto_op.report.formats import as_json
from pypto_op.report.saving import plot_saver, saver
from pypto_op.report.text import printable
from pypto_op.runtime.backend import DEFAULT_SECONDS, resolve_mode
from pypto_op.spec.chip_profile import COST_MODEL_CHIP, ChipProfile, read_profile
from pypto_op.spec.folder import Operator, find_operator
from pypto_op.verification.runner import Runner

TIMING_MODES = "npu measures; cpu and sim estimate with the cost model; auto is npu on a host that has NPUs, else cpu"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("operator", nargs="?", metavar="OP", help="the operator: a name under custom/, or a folder")
    options.add_selection_flags(parser)
    options.add_run_flags(parser, has_own_chip=True, modes=TIMING_MODES, default_timeout="600 on npu and 300 without")
    timing = parser.add_argument_group("what is timed")
    timing.add_argument(
        "--against",
        action="append",
        default=[],
        metavar="FILE.py:FUNCTION",
        help="also time this function, which has the golden's parameters; may be repeated",
    )
    timing.add_argument(
        "--sweep",
        action="append",
        nargs="?",
        const="",
        metavar="block=8,16,32",
        help="also time these block or tile sizes (alone: from a quarter of each to four times it); may be repeated",
    )
    results = parser.add_argument_group("results")
    add_timing_flags(timing, results)
    results.add_argument(
        "--from", dest="saved", type=Path, metavar="FILE", help="show a report that --json wrote, and run nothing"
    )
    results.add_argument(
        "--chip",
        metavar="NAME|FILE",
        help=f"give the efficiency against this chip: {COST_MODEL_CHIP}, or a profile of your own",
    )
    results.add_argument("--plot", type=Path, metavar="FILE", help="draw the roofline, as png, svg or pdf")


def add_timing_flags(timing: argparse._ActionsContainer, results: argparse._ActionsContainer) -> None:
    count = options.positive(int)
    timing.add_argument(
        "--warmup",
        type=count,
        default=Timing.warmup,
        metavar="N",
        help="untimed calls first, on an NPU (default: %(default)s)",
    )
    timing.add_argument(
        "--repeats",
        type=count,
        default=Timing.repeats,
        metavar="N",
        help="timed calls, on an NPU (default: %(default)s)",
    )
    results.add_argument("--json", type=Path, metavar="FILE", help="write the times as JSON")
    results.add_argument("--traces", type=Path, metavar="DIR", help="keep the traces here, not in the cache")


def run(args: argparse.Namespace) -> int:
    if args.saved and (args.against or args.sweep or args.json or args.case or args.levels):
        raise UserError("--from runs nothing, so it takes only --chip, --plot and an operator whose formulas to use")
    if not (args.saved or args.operator):
        raise UserError("name an operator first, as in `pypto-op bench softmax --sweep`, or give --from FILE")
    args.save_plot = plot_saver(args.plot, "roofline", roofline_plot.draw)
    return _show_saved(args) if args.saved else _bench(find_operator(args.operator), args)


def _show_saved(args: argparse.Namespace) -> int:
    report = read_report(args.saved)
    if args.operator:
        operator = find_operator(args.operator)
        if operator.name != report.op:
            raise UserError(f"{args.saved} holds the times of {report.op}, not of {operator.name}")
        roofline.add_work(report, operator.manifest)
    _print(timing_lines(report) + _roofline(report, _profile(args, report.timing_method == "device"), args))
    return _ending(report)


def _bench(operator: Operator, args: argparse.Namespace) -> int:
    on_npu = resolve_mode(args.run_mode) == "npu"
    profile = _profile(args, on_npu)
    if profile and not operator.manifest.roofline:
        raise UserError(roofline.NO_FORMULAS)
    save = saver(args.json, "bench", as_json, benchmark.empty_report(operator.name, on_npu))
    verdict, report = _measure(operator, args, on_npu)
    save(report)
    if verdict is not None and verdict.status != "pass":
        print_run(verdict)
        return report.exit_code
    _print(timing_lines(report))
    if verdict is not None and report.status == "timed":
        _print(_roofline(report, profile, args))
        print_run(verdict)  # last, so that no error follows its marker
    return _ending(report)


def _measure(operator: Operator, args: argparse.Namespace, on_npu: bool) -> tuple[RunResult | None, BenchReport]:
    competitors = list(map(candidates.competitor, dict.fromkeys(args.against)))
    sweep = None if args.sweep is None else candidates.read_sweep(args.sweep)
    plan = benchmark.Plan(competitors, sweep, Timing(args.warmup, args.repeats), args.traces)
    try:
        with contextlib.ExitStack() as stack:
            on_cpu = _start_cpu_runner(args, stack) if on_npu and sweep is not None else None
            runner = stack.enter_context(start_timing_runner(args))
            runner.on_progress = stack.enter_context(showing_progress())
            return benchmark.benchmark(runner, operator, options.selection(args), plan, on_cpu)
    except UserError as error:  # a saved report must not go on showing earlier times
        report = benchmark.empty_report(operator.name, on_npu)
        report.error = str(error)
        return None, report


def start_timing_runner(args: argparse.Namespace, on_cpu: bool = False) -> Runner:
    """One chip, so that the times can be compared. sim becomes cpu, since only what was checked is estimated."""
    if resolve_mode(args.run_mode) == "npu" and not on_cpu:
        return options.start_runner(argparse.Namespace(**vars(args) | {"jobs": None}))
    seconds = args.timeout or DEFAULT_SECONDS["sim"]
    if not on_cpu:
        return options.start_runner(argparse.Namespace(**vars(args) | {"run_mode": "cpu", "timeout": seconds}))
    return Runner("cpu", jobs=args.jobs, seconds=seconds, memory_gib=args.memory, strict=args.strict)


def _start_cpu_runner(args: argparse.Namespace, stack: contextlib.ExitStack) -> Runner | None:
    """It checks each swept size before that reaches a chip."""
    try:
        on_cpu = stack.enter_context(start_timing_runner(args, on_cpu=True))
        on_cpu.backend.prepare()
    except UserError as error:
        print(printable(f"warning: other sizes go to the chip unchecked, since {error}"), file=sys.stderr)
        return None
    return on_cpu


def _profile(args: argparse.Namespace, is_measured: bool) -> ChipProfile | None:
    if args.plot and is_measured and not args.chip:
        raise UserError(f"--plot needs the chip that is measured: --chip {COST_MODEL_CHIP}, or --chip with a profile")
    return read_profile(args.chip or COST_MODEL_CHIP) if args.chip or args.plot else None


def _roofline(report: BenchReport, profile: ChipProfile | None, args: argparse.Namespace) -> list[str]:
    if profile is None:
        return []
    points = roofline.points(report, profile)
    args.save_plot((report, profile, points))
    return efficiency_lines(report, profile, points) + ([f"roofline: {args.plot}"] if args.plot else [])


def _print(lines: list[str]) -> None:
    if lines:
        print(printable("\n".join(lines)), flush=True)


def _ending(report: BenchReport) -> int:
    if report.error:
        print(printable(f"error: {report.error}"), file=sys.stderr)
    return report.exit_code
