"""Running an existing script in CPU mode, on this process's own standard streams."""

import contextlib
import fcntl
import io
import math
import os
import pickle
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from pypto_op.host import cann
from pypto_op.records.outcome import Failure, Outcome
from pypto_op.records.script import KernelRun, ScriptRequest, ScriptResult
from pypto_op.runtime.backend import Backend
from pypto_op.runtime.workers import read_logs
from pypto_op.worker import jobs

_SECONDS_TO_END = 1.5
_FORWARDED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_script(command: Sequence[str], seconds: float | None, sanitize: bool, **options: Any) -> ScriptResult:
    """`options` are those of `Backend`. The child appends to a journal, so the count is right however it ends."""
    with contextlib.ExitStack() as stack:
        journal = stack.enter_context(tempfile.TemporaryFile())
        fcntl.fcntl(journal, fcntl.F_SETFL, os.O_APPEND)  # the script's own processes write to it too
        logs = stack.enter_context(tempfile.TemporaryDirectory(prefix="pypto-op-"))
        streams = [stack.enter_context(_duplicate(stream)) for stream in range(3)]
        stack.enter_context(_forwarding_signals(journal))
        backend = Backend(
            "cpu",
            jobs=1,
            seconds=seconds or math.inf,
            pass_fds=[*streams, journal.fileno()],
            variables={"ASCEND_SLOG_PRINT_TO_STDOUT": "0", "ASCEND_PROCESS_LOG_PATH": logs},  # PyPTO reads them once
            **options,
        )
        stack.enter_context(backend)
        request = ScriptRequest(list(command), sys.path[1:], streams, journal.fileno(), os.environ.get(cann.HOME))
        with backend.using(sanitize=sanitize):
            outcome = backend.run(jobs.run_script, request)
        result = _result(outcome, _entries(journal))
        if result.failure:
            backend.add_cause(result.failure, outcome.output + read_logs(Path(logs)))
        return result


def _result(outcome: Outcome[None], entries: list[Any]) -> ScriptResult:
    result = ScriptResult(outcome.exit_code if outcome.exit_code >= 0 else 128 - outcome.exit_code)
    result.launches = [entry for entry in entries if isinstance(entry, KernelRun)]
    result.unsupported = list(dict.fromkeys(entry for entry in entries if isinstance(entry, str)))
    result.failure = next((entry for entry in entries if isinstance(entry, Failure)), None)
    ending = outcome.failure
    if ending and ending.kind != "crash":  # the toolkit stopped it, so it has no exit code of its own
        result.exit_code, result.failure = 2, ending
    elif ending and outcome.exit_code < 0 and -outcome.exit_code not in _FORWARDED:
        result.failure = result.failure or ending
    if any(finding.severity == "error" for launch in result.launches for finding in launch.findings):
        result.exit_code = result.exit_code or 1
    return result


def _entries(journal: IO[bytes]) -> list[Any]:
    """The child's process id, and then what happened."""
    written = io.BytesIO(os.pread(journal.fileno(), os.fstat(journal.fileno()).st_size, 0))
    entries = []
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            entries.append(pickle.load(written))
    return entries


@contextlib.contextmanager
def _duplicate(stream: int) -> Iterator[int]:
    copy = os.dup(stream)
    try:
        yield copy
    finally:
        os.close(copy)


@contextlib.contextmanager
def _forwarding_signals(journal: IO[bytes]) -> Iterator[None]:
    """The child has a session of its own, which the terminal's Ctrl-C does not reach."""

    def forward(number: int, frame: object) -> None:
        entries = _entries(journal)
        if not entries or number in already:  # a second signal, the user's or the timer's, ends the script
            raise KeyboardInterrupt(number)
        already.add(number)
        timers.append(threading.Timer(_SECONDS_TO_END, os.kill, (os.getpid(), number)))
        timers[-1].start()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(entries[0], number)

    already: set[int] = set()
    timers: list[threading.Timer] = []
    wanted = [number for number in _FORWARDED if signal.getsignal(number) is not signal.SIG_IGN]
    before = {number: signal.signal(number, forward) for number in wanted}
    try:
        yield
    finally:
        for timer in timers:
            timer.cancel()
        for number, handler in before.items():
            signal.signal(number, handler)
