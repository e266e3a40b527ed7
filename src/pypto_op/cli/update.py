"""`pypto-op update`: move this workspace to the toolkit that is running. `make update` fetches a newer one first."""

import argparse
from pathlib import Path

from packaging.version import InvalidVersion, Version

from pypto_op import __version__
from pypto_op.errors import UserError
from pypto_op.scaffold.workspace.pin import PIN_FILE, own_pin
from pypto_op.scaffold.workspace.updates import recorded_pin, update


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "In a workspace, `make update TO=...` and `scripts/pypto-op update TO` first fetch that toolkit."
    parser.add_argument("--downgrade", action="store_true", help="allow a move to an older version")


def run(args: argparse.Namespace) -> int:
    root = next((folder for folder in (Path.cwd(), *Path.cwd().parents) if (folder / PIN_FILE).exists()), None)
    if root is None:
        raise UserError(f"there is no {PIN_FILE} here or above, so this is not a workspace; `pypto-op new` makes one")
    pinned = recorded_pin(root).get("version", "")
    if _is_newer(pinned) and not args.downgrade:
        raise UserError(f"the workspace has pypto-op {pinned}, and this is {__version__}; pass --downgrade to go back")
    print("\n".join(update(root, own_pin())) or "Already up to date.")
    return 0


def _is_newer(version: str) -> bool:
    try:
        return Version(version) > Version(__version__)
    except InvalidVersion:
        return False
