"""In a child process: what `breakpoint()` does in the user's code."""

import bdb
import contextlib
import pdb
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any

from pypto_op.host.sites import is_users
from pypto_op.records.outcome import Failure, Site

KernelScope = Callable[[FrameType], tuple[Site, dict[str, Any]] | None]


def handle_breakpoints(streams: Sequence[int], kernel_scope: KernelScope) -> None:
    """`streams` are the terminal's input and output under --pdb, and else there are none."""

    def stop(*arguments: Any, **keywords: Any) -> None:
        frame = sys._getframe(1)
        scope = None if is_users(frame.f_code.co_filename) else kernel_scope(frame)
        site = scope[0] if scope else Site(frame.f_code.co_filename, frame.f_lineno)
        if not streams:
            raise Failure("input", "breakpoint() has no terminal here; run `pypto-op verify --pdb`, or remove it", site)
        if scope:
            _stop_in_kernel(*scope)
        else:
            pdb.Pdb(skip=["torch.*", "pypto*"]).set_trace(frame)

    if streams:
        sys.stdin = open(streams[0], closefd=False)  # noqa: SIM115
        sys.stdout = open(streams[1], "w", buffering=1, closefd=False)  # noqa: SIM115
    sys.breakpointhook = stop


def ignore_breakpoints() -> None:
    sys.breakpointhook = lambda *arguments, **keywords: None


@contextlib.contextmanager
def ignoring_breakpoints() -> Iterator[None]:
    before = sys.breakpointhook
    ignore_breakpoints()
    try:
        yield
    finally:
        sys.breakpointhook = before


def _stop_in_kernel(site: Site, variables: dict[str, Any]) -> None:
    """A jit body has no frame of its own, so one is made, with its file, line and variables."""

    def interact() -> None:
        debugger = pdb.Pdb()
        debugger.reset()
        debugger.botframe = frame = sys._getframe(1)
        debugger.interaction(frame, None)
        if debugger.quitting:
            raise bdb.BdbQuit

    code = compile("\n" * (site.line - 1) + "__interact__()", site.file, "exec").replace(co_name="kernel")
    exec(code, {**variables, "__interact__": interact})
