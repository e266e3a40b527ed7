"""Writing a report to the file that the user named."""

import contextlib
import importlib.util
import json
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pypto_op.errors import UserError
from pypto_op.files import write_atomically

# What tells an earlier report of each kind from a file of the user's: a plot's metadata, its keys, or how it opens.
SIGNATURES = {"drift plot": "pypto-op bisect", "roofline": "pypto-op roofline"}
_KEYS = {
    "verify": {"status", "run_mode", "versions", "operators", "schema_version"},
    "bisect": {"status", "op", "first_drift", "schema_version"},
    "snapshots": {"op", "modes", "intermediates"},
    "evaluation": {"op_name", "status", "up_to_module"},
    "bench": {"timing_method", "op", "status", "run_mode", "schema_version"},
}
_OPENINGS = {
    "junit": rb'<\?xml[^>]*>\s*<testsuites name="pypto-op"',
    "conformance": rb"# pypto-op conformance report",
    "html": rb'<!doctype html>\s*<html[^>]*>\s*<head>\s*<meta[^>]*>\s*<meta name="generator" content="pypto-op">',
}
UNFINISHED = "the run did not finish"
_PLOT_FORMATS = (".png", ".svg", ".pdf")
_Record = TypeVar("_Record")


def saver(
    path: Path | None, kind: str, render: Callable[[_Record], str | bytes], unfinished: _Record | None = None
) -> Callable[[_Record], None]:
    """Refuse now a path that is not ours to write, and return what writes the report, if there is a path.

    An earlier report gives way to `unfinished` at once, so that a run which is cut short leaves no pass in it.
    """
    if path is None:
        return lambda record: None
    _check_writable(path)
    content = path.read_bytes() if path.is_file() else b""
    if content and not is_report(content, kind):
        raise UserError(f"{path} exists and is not an earlier report; choose another name, or remove it")
    if content and unfinished is not None:
        write_atomically(path, render(unfinished))
    return lambda record: write_atomically(path, render(record))


def plot_saver(path: Path | None, kind: str, draw: Callable[[_Record, str], bytes]) -> Callable[[_Record], None]:
    """`draw` is given the record and the name of a format."""
    suffix = (path.suffix.lower() if path else "") or ".png"
    if suffix not in _PLOT_FORMATS:
        raise UserError(f"--plot: {path} must end in one of: {', '.join(_PLOT_FORMATS)}")
    if path and not importlib.util.find_spec("matplotlib"):
        raise UserError("--plot needs matplotlib: pip install matplotlib")
    return saver(path, kind, lambda record: draw(record, suffix[1:]))


def _check_writable(path: Path) -> None:
    if path.is_dir():
        raise UserError(f"{path} is a folder; give the report a file name")
    if path.exists() and not os.access(path, os.W_OK):
        raise UserError(f"cannot write {path}: it is read-only")
    if path.is_file() or not path.exists():
        try:
            tempfile.TemporaryFile(dir=next(filter(Path.exists, path.resolve().parents))).close()
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}") from None


def is_report(content: bytes, kind: str) -> bool:
    if kind in _OPENINGS:
        return bool(re.match(_OPENINGS[kind], content))
    if kind in SIGNATURES:  # as PNG, SVG and PDF hold it
        return bool(re.search(rb"(tEXt\w+\0|<dc:title>|/(Creator|Title) \()" + SIGNATURES[kind].encode(), content))
    with contextlib.suppress(ValueError, AttributeError, RecursionError):
        return bool(json.loads(content).keys() >= _KEYS[kind])
    return False
