"""`pypto-op stage`."""

import argparse

from pypto_op.files import shown
from pypto_op.scaffold.stage import finish, start_next
from pypto_op.spec.folder import find_operator
from pypto_op.verification.selection import Selection


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("operator", metavar="OP", help="the operator: a name under custom/, or a folder")
    parser.add_argument("--finish", action="store_true", help="make the last stage <op>_impl.py, keeping a backup")


def run(args: argparse.Namespace) -> int:
    operator = find_operator(args.operator)
    verify = Selection().command(operator)
    if args.finish:
        finished = finish(operator)
        if finished.backup:
            print(f"Kept the earlier kernel as {shown(finished.backup)}")
        print(f"{shown(operator.impl)} {'is now' if finished.changed else 'already equals'} {finished.stage.name}")
        print(f"Next: {verify}")
        return 0
    started = start_next(operator)
    print(f"Started stage {started.number} of {started.module_count}:")
    print(*(f"  {shown(path)}" for path in started.files), sep="\n")
    if started.number == 1:
        print("It is a copy of the operator. Cut its golden and kernel down to module 1.")
    else:
        print(f"It is a copy of the stage before. Add module {started.number} to its golden and kernel.")
    print(f"Declare what it returns in eval/module_interfaces.yaml, then: {verify}")
    return 0
