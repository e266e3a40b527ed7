"""`pypto-op catalog`."""

import argparse
from pathlib import Path

from pypto_op.api import choose_operators
from pypto_op.errors import UserError
from pypto_op.export.catalog import write_catalog
from pypto_op.files import shown
from pypto_op.report.text import counted, printable
from pypto_op.spec.chip_profile import read_profile
from pypto_op.spec.layout import workspace_root


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path("site"), metavar="DIR", help="the folder for the site (default: site)"
    )
    parser.add_argument(
        "--chip",
        metavar="NAME|FILE",
        help="the chip on which saved times were measured, for their rooflines: a name, or a profile",
    )


def run(args: argparse.Namespace) -> int:
    operators = choose_operators([], every=True, changed=None)
    if args.out.exists() and not args.out.is_dir():
        raise UserError(f"--out: {shown(args.out)} is a file, not a folder")
    profile = read_profile(args.chip) if args.chip else None
    for problem in write_catalog(operators, workspace_root(), args.out, profile):
        print(printable(f"warning: {problem}"))
    print(f"Wrote {shown(args.out / 'index.html')}, with {counted(len(operators), 'operator')}")
    return 0
