"""`pypto-op new`: generate an operator."""

import argparse
from pathlib import Path

from pypto_op.errors import UserError
from pypto_op.scaffold.answers import DTYPES, Answers, kinds
from pypto_op.scaffold.generate import generate
from pypto_op.scaffold.own_code.from_golden import from_golden
from pypto_op.scaffold.own_code.signature import read_input_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("op", metavar="OP", help="the operator's name; it goes in custom/OP/")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--kind", help=f"a working kernel to start from: {', '.join(kinds())} (default: elementwise)")
    start.add_argument("--golden", metavar="FILE[:FUNCTION]", help="start from your own torch function")
    parser.add_argument(
        "--dtype",
        default="float32",
        help=f"the tensors' dtype: {', '.join(d.torch for d in DTYPES)} (default: float32)",
    )
    parser.add_argument("--description", default="", metavar="TEXT", help="one line for the README and SPEC.md")
    add_input_option(parser)


def add_input_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="NAME=SHAPE[:DTYPE]",
        help="an input of your golden, as in x=M,128:float16, where M is dynamic; may be repeated "
        "(default: worked out from the code)",
    )


def run(args: argparse.Namespace) -> int:
    kind = args.kind or "elementwise"
    if args.golden is not None:
        answers = Answers.parse({**vars(args), "kind": kind})
        from_golden(answers, args.golden, dict(map(read_input_option, args.input)), Path(), say=print)
    elif args.input:
        raise UserError("--input describes a function given with --golden; a kind has its own inputs")
    else:
        generate(args.op, kind, args.dtype, args.description, say=print)
    return 0
