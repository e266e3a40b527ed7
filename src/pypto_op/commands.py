"""Running other programs, any of which can hang."""

import atexit
import contextlib
import itertools
import math
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pypto_op.errors import UserError

_WAIT_SECONDS = 10
_SECONDS_TO_DIE = 1  # a process that is stuck in the driver outlives even SIGKILL

_running: set[subprocess.Popen[bytes]] = set()
_interrupted = threading.Event()


class HungError(UserError):
    """A program gave no answer in time, and was ended."""


@dataclass(frozen=True)
class CommandResult:
    code: int
    stdout: str
    stderr: str = ""

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    @property
    def last_lines(self) -> str:
        lines = [line.strip() for line in self.output.splitlines() if line.strip()]
        return "; ".join(lines[-2:])[-400:] or f"no output, exit code {self.code}"


def run(
    command: Sequence[str],
    *,
    seconds: float = math.inf,
    name: str = "",
    env: Mapping[str, str] | None = None,
    cwd: Path | str | None = None,
    capture: bool = True,
    on_wait: Callable[[int], None] = lambda seconds: None,
) -> CommandResult:
    """On a time-out or Ctrl-C, everything that it started is ended too. `on_wait` is called now and then."""
    # Files, since a pipe would keep us waiting for any grandchild that holds it.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        streams: Any = {"stdout": out, "stderr": err} if capture else {}
        try:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, env=env, cwd=cwd, start_new_session=True, **streams
            )
        except OSError as error:
            raise UserError(f"cannot run {command[0]}: {error.strerror}") from None
        _running.add(process)
        try:
            stop_if_interrupted()
            for waited in itertools.count(0, _WAIT_SECONDS):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    code = process.wait(min(_WAIT_SECONDS, seconds - waited))
                    break
                if waited + _WAIT_SECONDS >= seconds:
                    raise HungError(
                        f"{name or command[0]} timed out: it gave no answer in {seconds:g} s, and was ended"
                    )
                on_wait(waited + _WAIT_SECONDS)
        finally:
            _end(process)
            _running.discard(process)
        stop_if_interrupted()
        out.seek(0)
        err.seek(0)
        return CommandResult(code, os.fsdecode(out.read()), os.fsdecode(err.read()))


def seconds_from(variable: str, default: float) -> float:
    text = os.environ.get(variable)
    with contextlib.suppress(ValueError):
        if 0 < (seconds := float(text or default)) < math.inf:
            return seconds
    raise UserError(f"{variable} must be a positive number of seconds, not {text!r}")


def interrupt() -> None:
    """Ctrl-C reaches only the main thread. This ends the programs of the others, and lets them start no more."""
    _interrupted.set()
    for process in list(_running):
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)


def resume() -> None:
    _interrupted.clear()


def stop_if_interrupted() -> None:
    if _interrupted.is_set() and threading.current_thread() is not threading.main_thread():
        raise KeyboardInterrupt


def git(folder: Path | str, *arguments: str) -> CommandResult:
    return run(["git", "--no-optional-locks", "-C", str(folder), *arguments])


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.returncode is None:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGKILL)
            process.wait(_SECONDS_TO_DIE)


atexit.register(interrupt)
