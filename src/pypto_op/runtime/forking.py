"""Running a job in a fork of this very process, for a kernel that no other process could import."""

import contextlib
import os
import select
import signal
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pypto_op.records.outcome import Failure, Outcome
from pypto_op.runtime.workers import ResourceLimits, limit_passed, read_outcome
from pypto_op.worker import jobs

_POLL_SECONDS = 0.05
_Result = TypeVar("_Result")


def run_in_fork(job: Callable[[], _Result], limits: ResourceLimits) -> Outcome[_Result]:
    started = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="pypto-op-") as scratch, contextlib.ExitStack() as stack:
        folder, (ended, held) = Path(scratch), os.pipe()
        stack.callback(os.close, ended)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # about threads, none of which the child needs
            pid = os.fork()
        if not pid:
            jobs.run_forked(folder, job)
        os.close(held)
        excess: Failure | None = None
        try:
            while not excess and not select.select([ended], [], [], _POLL_SECONDS)[0]:
                excess = limit_passed(pid, folder, started + limits.seconds, limits)
        finally:
            os.kill(pid, signal.SIGKILL)  # nothing to one that is already ending
            _, status, usage = os.wait4(pid, 0)
        code = os.waitstatus_to_exitcode(status)
        return read_outcome(folder, code, usage.ru_maxrss * 1024, excess, time.monotonic() - started)
