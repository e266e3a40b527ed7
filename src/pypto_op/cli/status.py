"""`pypto-op status`."""

import argparse

from pypto_op.report.text import printable
from pypto_op.spec.folder import find_operator
from pypto_op.verification.status import status_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("operator", metavar="OP", help="the operator: a name under custom/, or a folder")
    parser.add_argument("--check", action="store_true", help="exit with 2 if a success criterion is unmet")


def run(args: argparse.Namespace) -> int:
    operator = find_operator(args.operator)
    report = status_report(operator)
    unmet = {"Unmet success criteria": report.unmet or ["None: the operator is done."]}
    lines = [f"# {operator.name}: status report"]
    for title, items in (report.sections | unmet).items():
        lines += ["", f"## {title}", *(f"- {item}" for item in items)]
    print(printable("\n".join(lines)))
    return 2 if args.check and report.unmet else 0
