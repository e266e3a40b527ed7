"""One line of `pypto-op doctor`."""

import shlex
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pypto_op.errors import UserError

# The default index has only CUDA builds of torch, beside which torch_npu does not load.
CPU_TORCH = ("--extra-index-url", "https://download.pytorch.org/whl/cpu")


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warn", "fail", "skip"]
    detail: str
    fix: str = ""


def require(checks: Iterable[Check], purpose: str) -> None:
    """Raise one error that names every failed check and its fix."""
    if failed := [f"{check.name}: {check.detail}. Fix: {check.fix}" for check in checks if check.status == "fail"]:
        raise UserError("\n  ".join([f"this host cannot {purpose}", *failed]))


def pip_install(*requirements: str) -> str:
    return shlex.join([sys.executable, "-m", "pip", "install", *requirements])
