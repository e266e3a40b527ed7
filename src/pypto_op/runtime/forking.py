"""A fork of this very process that answers requests, for a kernel that no other process could import."""

import contextlib
import math
import multiprocessing
import os
import signal
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pypto_op.records.outcome import DeviceSetup, Outcome
from pypto_op.runtime.workers import ResourceLimits, limit_passed, read_outcome
from pypto_op.worker import jobs

_POLL_SECONDS = 0.05


class Fork:
    """`job` is given a Device and a request. The first failure ends the process."""

    def __init__(self, setup: DeviceSetup, job: Callable[..., Any]) -> None:
        self._limits = ResourceLimits(math.inf, setup.memory_bytes)
        self._scratch = tempfile.TemporaryDirectory(prefix="pypto-op-")
        self._folder = Path(self._scratch.name)
        self._channel, theirs = multiprocessing.Pipe()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # about threads, none of which the child needs
            self._pid = os.fork()
        if not self._pid:
            jobs.serve_forked(self._folder, setup, job, theirs)
        theirs.close()

    @property
    def is_waiting(self) -> bool:
        return not self._channel.closed and not self._channel.poll()

    def ask(self, request: object) -> Outcome[Any]:
        started, excess = time.monotonic(), None
        try:
            with contextlib.suppress(EOFError, ConnectionError):
                self._channel.send(request)
                while not (excess or self._channel.poll(_POLL_SECONDS)):
                    excess = limit_passed(self._pid, self._folder, math.inf, self._limits)
                if not excess:
                    return Outcome(self._channel.recv(), None, "", time.monotonic() - started, 0)
            outcome = read_outcome(self._folder, self._end(), 0, excess, time.monotonic() - started)
        except BaseException:  # after Ctrl-C, its answer would be taken for that to the next request
            self.close()
            raise
        self.close()
        return outcome

    def close(self) -> None:
        if not self._channel.closed:
            self._end()
        self._scratch.cleanup()

    def _end(self) -> int:
        self._channel.close()
        os.kill(self._pid, signal.SIGKILL)  # nothing to one that is already ending
        return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
