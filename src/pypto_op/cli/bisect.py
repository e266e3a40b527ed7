"""`pypto-op bisect`."""

import argparse
from pathlib import Path

from pypto_op.cli import options
from pypto_op.cli.progress import showing_progress
from pypto_op.debug.bisection import bisect
from pypto_op.errors import UserError
from pypto_op.records.drift import BisectReport
from pypto_op.report import drift_plot
from pypto_op.report.drift import print_report
from pypto_op.report.formats import as_json
from pypto_op.report.saving import UNFINISHED, plot_saver, saver
from pypto_op.spec.folder import find_operator


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("operator", metavar="OP", help="the operator: a name under custom/, or a folder")
    parser.add_argument(
        "--module",
        type=options.positive(int),
        metavar="N",
        help="look into stage N (default: the operator's kernel, or the first wrong stage if that passes)",
    )
    parser.add_argument(
        "--checkpoints",
        action="store_true",
        help="compare what the kernel saves with pass_verify_save and the golden with torch.save",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the result as JSON")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw error against iteration: png, svg or pdf")
    options.add_selection_flags(parser)
    options.add_run_flags(
        parser, can_be_verbose=False, modes="only cpu, which is also what auto means here", default_timeout="60"
    )


def run(args: argparse.Namespace) -> int:
    unfinished = BisectReport(status="error", op=args.operator, message=UNFINISHED)
    savers = [saver(args.json, "bisect", as_json, unfinished), plot_saver(args.plot, "drift plot", drift_plot.draw)]
    try:
        report = _bisect(args)
    except UserError as error:  # the report must not go on showing an earlier result
        report = BisectReport(status="error", op=args.operator, message=str(error))
    for save in savers:
        save(report)
    print_report(report)
    return report.exit_code


def _bisect(args: argparse.Namespace) -> BisectReport:
    if args.run_mode not in ("auto", "cpu"):
        raise UserError("bisect reads values out of the CPU interpreter; on a device, use inspection tensors")
    args.run_mode = "cpu"
    operator, selection = find_operator(args.operator), options.selection(args)
    with options.start_runner(args) as runner, showing_progress() as runner.on_progress:
        return bisect(runner, operator, selection, args.module, args.checkpoints)
