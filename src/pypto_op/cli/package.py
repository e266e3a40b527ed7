"""`pypto-op package`."""

import argparse
import re
from pathlib import Path

from pypto_op import api
from pypto_op.cli import options
from pypto_op.errors import UserError
from pypto_op.export import wheel
from pypto_op.files import shown
from pypto_op.report.text import printable
from pypto_op.spec.layout import workspace_root


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "operators", nargs="*", metavar="OP", help="an operator to package (default: every one with current evidence)"
    )
    parser.add_argument(
        "--name", help="the package's name, also under torch.ops (default: the workspace's name, then _ops)"
    )
    parser.add_argument("--version", default="0.1.0", help="the wheel's version (default: 0.1.0)")
    parser.add_argument(
        "--out", type=Path, default=Path("dist"), metavar="DIR", help="the folder for the wheel (default: dist)"
    )
    options.add_run_flags(
        parser, can_be_verbose=False, modes="auto is npu on a host that has NPUs, else cpu; sim cannot check a package"
    )


def run(args: argparse.Namespace) -> int:
    name = _default_name() if args.name is None else args.name
    wheel.check_names(name, args.version)
    if args.run_mode == "sim":
        raise UserError("the package is tried on one case of each operator, which sim mode cannot do")
    if args.out.exists() and not args.out.is_dir():
        raise UserError(f"--out: {shown(args.out)} is a file, not a folder")
    operators = api.choose_operators(args.operators, not args.operators, None)
    evidence = wheel.verified(operators, _say, may_skip=not args.operators)
    with options.start_runner(args) as runner:
        path = wheel.build_wheel(runner.backend, evidence, name, args.version, args.out, _say)
    for operator, state in evidence.items():
        _say(f"  {name}.{operator.name}: {wheel.evidence_text(state)}")
    _say(f"Built {shown(path)}")
    return 0


def _default_name() -> str:
    stem = re.sub(r"[^a-z0-9]+", "_", workspace_root().name.lower()).lstrip("0123456789_").rstrip("_") or "custom"
    return stem if stem.endswith("_ops") else f"{stem}_ops"


def _say(text: str) -> None:
    print(printable(text))
