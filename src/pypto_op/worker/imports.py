"""In a child process: which of the user's files an operator really imports, wherever they are."""

import contextlib
import sys
from pathlib import Path
from typing import Any

from pypto_op.host.sites import is_users
from pypto_op.spec.folder import Operator
from pypto_op.worker import user_code
from pypto_op.worker.device import Device
from pypto_op.worker.loaded_operator import enter


def imported_files(device: Device, operator: Operator) -> list[Path]:
    """Also those that fail to load, since the user is about to fix them."""
    names: set[str] = set()

    def note(event: str, details: tuple[Any, ...]) -> None:
        if event == "compile":
            names.add(str(details[1]))
        elif event == "exec":
            names.add(getattr(details[0], "co_filename", ""))

    enter(device, operator, [operator.impl])
    sys.addaudithook(note)
    for path in (operator.golden, operator.impl, operator.inputs_file):
        with contextlib.suppress(Exception, SystemExit):
            user_code.load_module(path)
    return [Path(name).resolve() for name in list(names) if is_users(name)]
