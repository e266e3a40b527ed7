"""Running jobs in forked children, within limits on time and memory. Threads may share one `Workers`."""

import atexit
import codecs
import contextlib
import functools
import os
import pickle
import re
import resource
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pypto_op.errors import UserError
from pypto_op.host import disk
from pypto_op.host.sites import is_users
from pypto_op.records import job_files
from pypto_op.records.outcome import Failure, Outcome, Site
from pypto_op.worker import jobs

_START = """
import ast, sys
fd, path = ast.literal_eval(sys.argv[1])
sys.path += [entry for entry in path if entry not in sys.path]
from pypto_op.worker.forkserver import serve
serve(fd)
"""
_STARTUP_SECONDS = 600
_POLL_SECONDS = 0.02
_MAX_OUTPUT_BYTES = 1 << 30
_KEPT_OUTPUT_BYTES = 1 << 20
_MAX_IDLE = 2
_IDLE_LOCK = threading.Lock()
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class ResourceLimits:
    seconds: float
    memory_bytes: int


@dataclass(frozen=True)
class _ServerSetup:
    env: Mapping[str, str]
    path: list[str]
    with_pypto: bool
    pass_fds: tuple[int, ...]
    pid: int = field(default_factory=os.getpid)


class Workers:
    """A fork server and its children. Use `Workers.start`, and then `release` or `close`."""

    _idle: ClassVar[list["Workers"]] = []

    @classmethod
    def start(cls, env: Mapping[str, str], with_pypto: bool, pass_fds: Sequence[int] = ()) -> "Workers":
        """Importing takes seconds, so the server of an earlier run is used again if it would be the same."""
        env = {**env, "PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8:backslashreplace"}
        env.pop("PYTEST_CURRENT_TEST", None)  # which changes with every test
        if entries := list(filter(None, env.get("PYTHONPATH", "").split(os.pathsep))):
            env["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, entries))
        setup = _ServerSetup(env, [os.path.abspath(entry) for entry in sys.path if entry], with_pypto, tuple(pass_fds))
        with _IDLE_LOCK:
            for idle in cls._idle:
                if idle._setup == setup and idle._server.poll() is None:
                    cls._idle.remove(idle)
                    return idle
        return cls(setup)

    def __init__(self, setup: _ServerSetup) -> None:
        self._setup = setup
        self._folder = Path(tempfile.mkdtemp(prefix="pypto-op-"))
        (self._folder / job_files.REQUEST).write_bytes(pickle.dumps(functools.partial(jobs.preload, setup.with_pypto)))
        self._control, theirs = _channel_pair()
        with theirs, (self._folder / job_files.OUTPUT).open("wb") as output:
            self._server = subprocess.Popen(
                [sys.executable, "-c", _START, repr((theirs.fileno(), setup.path))],
                cwd=self._folder,
                env=setup.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno(), *setup.pass_fds],
                start_new_session=True,  # Ctrl-C is ours to handle
            )
        self._has_forked = False
        atexit.register(self.close)

    def run(self, job: Callable[[], _Result], limits: ResourceLimits, keep_in: Path | None = None) -> Outcome[_Result]:
        """Call `job`, which must pickle, in a new child. Its logs and what PyPTO generated go to `keep_in`."""
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        try:
            (folder / job_files.REQUEST).write_bytes(pickle.dumps(job))
            channel, pid = self._fork(folder)
            started = time.monotonic()
            with channel:
                code, peak_bytes, excess = self._wait(channel, pid, folder, limits)
            outcome = read_outcome(folder, code, peak_bytes, excess, time.monotonic() - started)
            for name in (job_files.OUTPUT, job_files.LOGS, job_files.GENERATED) if keep_in else ():
                with contextlib.suppress(OSError):  # a full cache costs the files, never the verdict
                    shutil.move(folder / name, f"{keep_in}/{name}")
            return replace(outcome, files=keep_in)
        except OSError as error:
            raise UserError(disk.shortage(folder) or f"cannot use {folder}: {error.strerror}") from None
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def release(self) -> None:
        """Keep the server for a later run in this process. Call it only when no job is running."""
        if self._setup.pass_fds:
            self.close()
            return
        with _IDLE_LOCK:
            self._idle.append(self)
            while len(self._idle) > _MAX_IDLE:
                self._idle.pop(0).close()

    def close(self) -> None:
        """End the server and every job that is still running."""
        atexit.unregister(self.close)
        if self._setup.pid != os.getpid():  # a fork of the process that owns it
            return
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._server.wait(1 if self._has_forked else 0)
        self._server.kill()
        self._server.wait()
        self._control.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _fork(self, folder: Path) -> tuple[socket.socket, int]:
        channel, theirs = _channel_pair()
        channel.settimeout(_STARTUP_SECONDS)
        with contextlib.suppress(OSError, ValueError):
            with theirs:
                socket.send_fds(self._control, [os.fsencode(folder)], [theirs.fileno()])
            pid = int(channel.recv(64))
            self._has_forked = True
            return channel, pid
        channel.close()
        raise self._server_gone()

    def _wait(
        self, channel: socket.socket, pid: int, folder: Path, limits: ResourceLimits
    ) -> tuple[int, int, Failure | None]:
        deadline = time.monotonic() + limits.seconds
        excess = None
        channel.settimeout(_POLL_SECONDS)
        while True:
            try:
                code, peak_bytes = map(int, channel.recv(64).split())
                return code, peak_bytes, excess
            except TimeoutError:
                if excess and time.monotonic() > deadline:  # stuck in a driver, where even SIGKILL waits
                    return -signal.SIGKILL, 0, excess
                if not excess and (excess := limit_passed(pid, folder, deadline, limits)):
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, job_files.SHOW_STACK)
                    time.sleep(_POLL_SECONDS * 3)
                    channel.shutdown(socket.SHUT_WR)
                    deadline = time.monotonic() + 10
            except (ValueError, OSError):
                raise self._server_gone() from None

    def _server_gone(self) -> UserError:
        last_lines = _tail(self._folder / job_files.OUTPUT).strip().splitlines() or ["it gave no reason"]
        if shortage := disk.shortage(self._folder):
            return UserError(shortage)
        return UserError(f"the process that loads torch and PyPTO ended: {last_lines[-1]}\nRun `pypto-op doctor`.")


def read_outcome(folder: Path, code: int, peak_bytes: int, excess: Failure | None, seconds: float) -> Outcome[Any]:
    """What a child that has ended left in its folder."""
    stack, result = _tail(folder / job_files.STACK), folder / job_files.RESULT
    value: Any = pickle.loads(result.read_bytes()) if result.exists() else _death(excess, code, stack)
    if isinstance(value, Failure) and (shortage := disk.shortage(folder)):
        value = Failure("host", shortage)
    failure = value if isinstance(value, Failure) else None
    if failure:
        failure.step = _tail(folder / job_files.STEP)
    logs = read_logs(folder / job_files.LOGS)  # here, since a crash would lose them
    output = _tail(folder / job_files.OUTPUT) + logs + stack
    return Outcome(None if failure else value, failure, output, seconds, peak_bytes, code)


def available_memory() -> int:
    """Bytes that could still be used, within the container's limit if there is one."""
    free = re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())
    bounds = [int(free[1]) << 10 if free else os.sysconf("SC_PHYS_PAGES") * resource.getpagesize()]
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            bounds.append(int(Path(limit).read_text()))
    return min(bounds)


def read_logs(folder: Path) -> str:
    return "".join(map(_tail, sorted(folder.rglob("*.log"))))


def _channel_pair() -> tuple[socket.socket, socket.socket]:
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def limit_passed(pid: int, folder: Path, deadline: float, limits: ResourceLimits) -> Failure | None:
    if time.monotonic() > deadline:
        return Failure("timeout", f"timed out after {limits.seconds:g} s; if it only needs longer, raise --timeout")
    with contextlib.suppress(OSError, IndexError):  # the child has just begun, or just ended
        if int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize() > limits.memory_bytes:
            limit = f"{limits.memory_bytes / 2**30:.2g} GiB"
            return Failure("memory", f"passed the memory limit of {limit}; use a smaller case, or raise --memory")
        if (folder / job_files.OUTPUT).stat().st_size > _MAX_OUTPUT_BYTES:
            return Failure("timeout", f"was stopped after printing more than {_MAX_OUTPUT_BYTES >> 30} GiB")
    return None


def _death(excess: Failure | None, code: int, stack: str) -> Failure:
    if code < 0:
        name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
        cause = f"crashed with {name} ({signal.strsignal(-code)})"
    else:
        cause = f"the process ended with exit code {code} before it gave a result"
    failure = excess or Failure("crash", cause)
    frames = re.findall(r'File "(.+)", line (\d+)', stack)
    sites = (Site(codecs.decode(file, "unicode_escape"), int(line)) for file, line in frames)
    failure.site = next((site for site in sites if is_users(site.file)), None)
    return failure


def _tail(path: Path) -> str:
    if not path.exists():
        return ""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _KEPT_OUTPUT_BYTES))
        return file.read().decode(errors="replace")
