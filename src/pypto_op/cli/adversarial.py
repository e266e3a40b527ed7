"""What scripts/adversarial_runner.py calls. It prints only what the evaluation report holds."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from pypto_op.cli import options
from pypto_op.cli.main import guarded
from pypto_op.cli.progress import showing_progress
from pypto_op.debug import adversarial
from pypto_op.errors import UserError
from pypto_op.files import shown
from pypto_op.report import formats
from pypto_op.report.console import FAIL_MARKER, PASS_MARKER
from pypto_op.report.evaluation import EvaluatedCase, EvaluationReport, FirstFailure
from pypto_op.report.saving import saver
from pypto_op.report.text import printable
from pypto_op.runtime.backend import resolve_mode
from pypto_op.spec.folder import Operator, all_operators, find_operator, operator_at
from pypto_op.spec.stages import find_target


def main(argv: Sequence[str] | None = None) -> int:
    description = "Evaluate a kernel, and write a report that reveals nothing of the golden."
    parser = argparse.ArgumentParser(prog="adversarial_runner.py", description=description)
    parser.add_argument(
        "operator", nargs="?", metavar="OP", help="the operator; needed only if --impl lies outside its folder"
    )
    parser.add_argument(
        "--impl", type=Path, metavar="FILE", help="the kernel (default: the operator's, or the stage's)"
    )
    parser.add_argument(
        "--up-to-module", type=options.positive(int), metavar="N", help="judge by the golden of stage N"
    )
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="where the report goes (default: eval/evaluation_report.json)"
    )
    parser.add_argument("--inspect", metavar="NAME", help="compare the buffer inspection_NAME, iteration by iteration")
    parser.add_argument("--self-test", action="store_true", help="check that the goldens compose, and run no kernel")
    options.add_selection_flags(parser)
    options.add_run_flags(parser, can_be_verbose=False)
    args = parser.parse_args(argv)
    return guarded(lambda: _run(args))


def _run(args: argparse.Namespace) -> int:
    operator = _find_operator(args)
    # A self-test says nothing of the kernel, so it must not take the place of the kernel's report.
    path = args.report or (None if args.self_test else operator.path / "eval" / "evaluation_report.json")
    save = saver(path, "evaluation", formats.as_json, EvaluationReport(op_name=operator.name))
    try:
        report = _evaluate(operator, args)
    except UserError as error:  # the report must not go on showing an earlier pass
        report = EvaluationReport(op_name=operator.name, impl_file=shown(args.impl) if args.impl else "")
        report.first_failure = FirstFailure(None, None, "infra", str(error))
    report.run_mode = resolve_mode(args.run_mode)
    save(report)
    for line in [*map(_check_line, report.checks), *([f"wrote {shown(path)}"] if path else [])]:
        print(printable(line), flush=True)
    _print_outcome(report, args.self_test)
    return report.exit_code


def _find_operator(args: argparse.Namespace) -> Operator:
    if args.operator:
        return find_operator(args.operator)
    for folder in [*(path.parent for path in (args.impl, args.suite, args.report) if path), Path.cwd()]:
        if (operator := operator_at(folder)) and operator.cases_file.is_file():
            return operator
    operators = all_operators()
    named = [each for each in operators if args.impl and args.impl.name.startswith(f"{each.name}_")]
    if named or len(operators) == 1:
        return max(named or operators, key=lambda operator: len(operator.name))
    raise UserError("name the operator, or give --impl a file in its folder")


def _evaluate(operator: Operator, args: argparse.Namespace) -> EvaluationReport:
    selection = options.selection(args)
    with options.start_runner(args) as runner, showing_progress() as runner.on_progress:
        if args.self_test:
            return adversarial.self_test(runner, operator, selection)
        target = find_target(operator, module=args.up_to_module, impl=args.impl)
        return adversarial.evaluate(runner, operator, target, selection, args.inspect)


def _check_line(check: EvaluatedCase) -> str:
    line = f"  {'pass' if check.all_close else 'FAIL' if check.precision_checked else 'no values':<9} {check.id}"
    if check.inspection is None:
        return line
    onset = check.inspection.drift_onset_iter
    return f"{line}  {check.inspection.name} {'matches' if onset is None else f'drifts from iteration {onset}'}"


def _print_outcome(report: EvaluationReport, is_self_test: bool) -> None:
    if failure := report.first_failure:
        places = [report.op_name] + [f"case {failure.case_id}"] * bool(failure.case_id)
        places += [f"module {failure.failing_module_boundary}"] * bool(failure.failing_module_boundary)
        marker = FAIL_MARKER if report.status == "FAIL" and not is_self_test else "error:"
        print(marker, printable(f"{', '.join(places)}: {failure.summary}"), file=sys.stderr)
    elif is_self_test:
        print(printable(f"{report.op_name}: the goldens run and agree; no kernel was run"))
    else:
        tally = f"{report.cases_passed} of {report.cases_total} cases matched in {report.run_mode} mode"
        print(PASS_MARKER, printable(f"{report.op_name}: {tally}"))
