"""Writing a report to the file that the user named."""

import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pypto_op.errors import UserError
from pypto_op.files import write_atomically

# What tells an earlier report of each kind from a file of the user's.
SIGNATURES = {
    "verify": '"run_mode"',
    "junit": "<testsuite",
    "html": "pypto-op",
    "bisect": '"first_drift"',
    "snapshots": '"modes"',
    "evaluation": '"up_to_module"',
    "bench": '"timing_method"',
    "drift plot": "pypto-op bisect",
    "roofline": "pypto-op roofline",
}
_PLOT_FORMATS = (".png", ".svg", ".pdf")
_Record = TypeVar("_Record")


def saver(path: Path | None, kind: str, render: Callable[[_Record], str | bytes]) -> Callable[[_Record], None]:
    """Refuse now a path that is not ours to write, and return what writes the report, if there is a path."""
    if path is None:
        return lambda record: None
    if path.is_dir():
        raise UserError(f"{path} is a folder; give the report a file name")
    content = path.read_bytes() if path.is_file() else b""
    head = content if content.startswith(b"%PDF") else content[:4096]  # a PDF keeps its metadata at the end
    if content and SIGNATURES[kind].encode() not in head:
        raise UserError(f"{path} exists and is not an earlier report; choose another name, or remove it")
    return lambda record: write_atomically(path, render(record))


def plot_saver(path: Path | None, kind: str, draw: Callable[[_Record, str], bytes]) -> Callable[[_Record], None]:
    """`draw` is given the record and the name of a format."""
    suffix = (path.suffix.lower() if path else "") or ".png"
    if suffix not in _PLOT_FORMATS:
        raise UserError(f"--plot: {path} must end in one of: {', '.join(_PLOT_FORMATS)}")
    if path and not importlib.util.find_spec("matplotlib"):
        raise UserError("--plot needs matplotlib: pip install matplotlib")
    return saver(path, kind, lambda record: draw(record, suffix[1:]))
