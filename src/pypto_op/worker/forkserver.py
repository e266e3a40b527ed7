"""The process that imports torch and PyPTO once, and forks a child for each job.

It never compiles, since a fork after a compile hangs, and it never loads users' code, so each child
sees the files as they are now. When the front process goes away, it ends every child and itself.
"""

import contextlib
import ctypes
import faulthandler
import gc
import os
import pickle
import resource
import selectors
import shutil
import signal
import socket
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from pypto_op.records.job_files import OUTPUT, REQUEST, RESULT, SHOW_STACK, STACK, STEP
from pypto_op.records.outcome import Failure
from pypto_op.worker.adapter.errors import describe_exception

_PR_SET_PDEATHSIG = 1
_job_folder = Path()


def job_folder() -> Path:
    """In a child: a scratch folder that is removed after the job."""
    return _job_folder


def use_folder(folder: Path) -> None:
    global _job_folder
    _job_folder = folder


def announce(step: str) -> None:
    """In a child: say what is running, so that even a crash can be attributed."""
    (_job_folder / STEP).write_text(step)


@contextlib.contextmanager
def announcing(step: str) -> Iterator[None]:
    """The step stays announced if the block fails."""
    announce(step)
    yield
    announce("")


def finish(result: Any) -> NoReturn:
    """In a child: hand back the result, or a Failure, and end at once."""
    draft = _job_folder / f"{RESULT}.draft"
    draft.write_bytes(pickle.dumps(result))
    draft.rename(_job_folder / RESULT)
    flush_streams()
    os._exit(0)


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    ctypes.CDLL(None).fflush(None)


def serve(control_fd: int) -> NoReturn:
    gc.disable()
    _call(Path.cwd())  # the server's own request imports what its children need
    gc.freeze()  # so that a child's collector does not copy the shared pages
    gc.enable()

    control = socket.socket(fileno=control_fd)
    wakeup, wakeup_writer = socket.socketpair()
    wakeup_writer.setblocking(False)
    signal.set_wakeup_fd(wakeup_writer.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    selector = selectors.PollSelector()
    selector.register(control, selectors.EVENT_READ)
    selector.register(wakeup, selectors.EVENT_READ)
    channels: dict[int, socket.socket] = {}
    while True:
        for key, _ in selector.select():
            if key.fileobj is wakeup:
                wakeup.recv(4096)
            elif key.fileobj is not control:  # the front gave up on this job
                selector.unregister(key.fileobj)
                _end_group(key.data)
            else:
                folder, fds, _, _ = socket.recv_fds(control, 4096, 1)
                if not folder:
                    for pid in channels:
                        _end_group(pid)
                    shutil.rmtree(Path.cwd(), ignore_errors=True)  # a front that was killed could not
                    os._exit(0)
                channel = socket.socket(fileno=fds[0])
                pid = os.fork()
                if pid == 0:
                    signal.set_wakeup_fd(-1)
                    for inherited in (control, wakeup, wakeup_writer, channel, *channels.values()):
                        inherited.close()
                    run_job(Path(os.fsdecode(folder)))
                channels[pid] = channel
                selector.register(channel, selectors.EVENT_READ, pid)
                _tell(channel, pid)
        _reap(channels, selector)


def _reap(channels: dict[int, socket.socket], selector: selectors.BaseSelector) -> None:
    while channels and (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)):
        _end_group(ended.si_pid)  # before reaping, while nobody else can have the id
        _, status, usage = os.wait4(ended.si_pid, 0)
        if channel := channels.pop(ended.si_pid, None):
            with channel, contextlib.suppress(KeyError):
                _tell(channel, os.waitstatus_to_exitcode(status), usage.ru_maxrss * 1024)
                selector.unregister(channel)


def _tell(channel: socket.socket, *numbers: int) -> None:
    with contextlib.suppress(OSError):
        channel.send(" ".join(map(str, numbers)).encode())


def _end_group(pid: int) -> None:
    for kill in (os.kill, os.killpg):  # a new child may not have made its group yet
        with contextlib.suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)


def run_job(folder: Path, job: Callable[[], Any] | None = None) -> NoReturn:
    """In a new child: run `job`, or else the request in its folder."""
    try:
        use_folder(folder)
        _isolate(folder)
        finish(job() if job else _call(folder))
    except BaseException as error:  # SystemExit too: users' code may call sys.exit(0)
        traceback.print_exc()
        finish(error if isinstance(error, Failure) else describe_exception(error))
    finally:
        os._exit(70)


def _call(folder: Path) -> Any:
    return pickle.loads((folder / REQUEST).read_bytes())()


def _isolate(folder: Path) -> None:
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError):  # if memory runs out, the kernel should take this process first
        Path("/proc/self/oom_score_adj").write_text("1000")
    output = os.open(folder / OUTPUT, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(output, stream)
    show_crashes()


def show_crashes() -> None:
    """In a child: a crash is to end it by its signal, and leave the Python stack."""
    stack = os.open(_job_folder / STACK, os.O_WRONLY | os.O_CREAT)
    faulthandler.disable()
    for crash in (signal.SIGSEGV, signal.SIGFPE):  # PyPTO's handler turns these into exit code 1
        signal.signal(crash, signal.SIG_DFL)
    faulthandler.enable(stack)
    faulthandler.register(SHOW_STACK, stack)
