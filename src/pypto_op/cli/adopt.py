"""`pypto-op adopt`: add the missing files to an operator that has only a golden and an impl."""

import argparse

from pypto_op.cli.new import add_input_option
from pypto_op.files import own_command, shown
from pypto_op.scaffold.own_code.adopt import adopt
from pypto_op.scaffold.own_code.signature import read_input_option
from pypto_op.spec.folder import find_operator


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="the operator's folder, or its name under custom/")
    add_input_option(parser)


def run(args: argparse.Namespace) -> int:
    operator = find_operator(args.path)
    adopt(operator, dict(map(read_input_option, args.input)), say=print)
    print(f"Next: {own_command()} verify {shown(operator.path)}")
    return 0
