"""Both ends of `interpret()`: the user's process, which hands each launch to a fork of itself, and that fork."""

import contextlib
import ctypes
import functools
import io
import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

import torch

from pypto_op.errors import KernelError
from pypto_op.host import cann
from pypto_op.records.job_files import LOGS
from pypto_op.records.outcome import Site
from pypto_op.records.script import InterpretedLaunch
from pypto_op.worker import forkserver
from pypto_op.worker.adapter import native
from pypto_op.worker.adapter.errors import without_logs
from pypto_op.worker.device import Device

Run = Callable[[Callable[[Device], InterpretedLaunch], Site], InterpretedLaunch]


@contextlib.contextmanager
def redirect_launches(patch: str | None, run: Run) -> Iterator[None]:
    if patch and "pypto" not in sys.modules:  # it works only if it is loaded first
        os.environ[native.PATCH_VARIABLE] = patch
        native.load_pypto()
        del os.environ[native.PATCH_VARIABLE]
    native.load_calculator()
    from pypto_op.worker.adapter.api import Adapter

    with Adapter.redirecting_calls(functools.partial(_launch, run)):
        yield


def run_forked(folder: Path, job: Callable[[], Any]) -> NoReturn:
    """Leaves behind what belongs to the user's process: its threads, streams and signal handlers."""

    def isolated() -> Any:
        signal.set_wakeup_fd(-1)
        torch.set_num_threads(1)
        os.environ.pop(cann.HOME, None)
        sys.stdout = sys.stderr = open(1, "w", closefd=False)  # noqa: SIM115
        try:
            return job()
        finally:
            _take_own_log(folder / LOGS)

    forkserver.run_job(folder, isolated)


def _take_own_log(folder: Path) -> None:
    """PyPTO chose the folder of its logs when the user imported it, and names each after its process."""
    folder.mkdir(exist_ok=True)
    for file in map(Path.resolve, list(Path("/proc/self/fd").iterdir())):
        if file.match(f"pypto-log-{os.getpid()}_*.log") and not file.is_relative_to(folder):
            shutil.move(file, folder)


def _launch(run: Run, call: Callable[..., Any], site: Site, *args: Any, **kwargs: Any) -> None:
    if torch.compiler.is_compiling():  # a launch cannot be traced, so the graph ends here
        return torch.compiler.disable(_launch)(run, call, site, *args, **kwargs)  # type: ignore[no-any-return]
    tensors = [each for each in (*args, *kwargs.values()) if isinstance(each, torch.Tensor)]
    for device in {each.device.type for each in tensors} - {"cpu"}:
        raise KernelError(f"{site}: interpret() takes CPU tensors, and one is on {device}", site.file, site.line)

    def job(device: Device) -> InterpretedLaunch:
        device.adapter.compile_for(())
        before = list(map(_contents, tensors))
        with device.adapter.recording() as launches, contextlib.redirect_stdout(io.StringIO()) as printed:
            call(*args, **kwargs)
        changed = {at: now for at, now in enumerate(map(_contents, tensors)) if now != before[at]}
        return InterpretedLaunch(changed, launches[0].findings, launches[0].limits, without_logs(printed.getvalue()))

    forkserver.flush_streams()
    for at, contents in run(job, site).contents.items():
        ctypes.memmove(tensors[at].data_ptr(), contents, len(contents))
    return None


def _contents(tensor: torch.Tensor) -> bytes:
    """A launch refuses a tensor that is not contiguous."""
    return ctypes.string_at(tensor.data_ptr(), tensor.nbytes) if tensor.is_contiguous() and tensor.numel() else b""
