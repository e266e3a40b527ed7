"""Both ends of `interpret()`: the user's process, which hands each launch to a fork of itself, and that fork."""

import contextlib
import ctypes
import functools
import gc
import io
import itertools
import os
import pickle
import shutil
import signal
import sys
from collections.abc import Callable, Hashable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

import torch
from torch.utils._pytree import tree_map_only

from pypto_op.errors import KernelError
from pypto_op.host import cann
from pypto_op.records.job_files import LOGS
from pypto_op.records.outcome import DeviceSetup, Site
from pypto_op.records.script import InterpretedLaunch
from pypto_op.worker import forkserver
from pypto_op.worker.adapter import native
from pypto_op.worker.adapter.errors import without_logs
from pypto_op.worker.device import Device

Job = Callable[[Device, list[bytes]], InterpretedLaunch]
Run = Callable[[Hashable, Job, list[bytes], Site], InterpretedLaunch]  # equal keys may share a fork, and its job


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


def serve_forked(folder: Path, setup: DeviceSetup, job: Job, channel: Connection) -> NoReturn:
    """Leaves behind what belongs to the user's process: its threads, streams and signal handlers."""

    def serve() -> None:
        gc.freeze()  # or the collector would copy every page
        signal.set_wakeup_fd(-1)
        torch.set_num_threads(1)
        os.environ.pop(cann.HOME, None)
        sys.stdout = sys.stderr = open(1, "w", closefd=False)  # noqa: SIM115
        device = Device(setup)
        device.adapter.compile_for(())
        while True:
            try:
                launch = job(device, channel.recv())
            finally:
                _take_own_log(folder / LOGS)
            if not launch.findings:  # the compiler's checks give some, which each launch is to repeat
                device.adapter.skip_compiler_checks()
            channel.send(launch)

    forkserver.run_job(folder, serve)


def _take_own_log(folder: Path) -> None:
    """PyPTO chose the folder of its logs when the user imported it, and names each after its process."""
    folder.mkdir(exist_ok=True)
    for file in map(Path.resolve, list(Path("/proc/self/fd").iterdir())):
        if file.match(f"pypto-log-{os.getpid()}_*.log") and not file.is_relative_to(folder):
            shutil.move(file, folder)


def _launch(run: Run, kernel: object, call: Callable[..., Any], site: Site, args: Any, kwargs: Any) -> None:
    if torch.compiler.is_compiling():  # a launch cannot be traced, so the graph ends here
        torch.compiler.disable(_launch)(run, kernel, call, site, args, kwargs)
        return
    tensors = [each for each in (*args, *kwargs.values()) if isinstance(each, torch.Tensor)]
    for device in {each.device.type for each in tensors} - {"cpu"}:
        raise KernelError(f"{site}: interpret() takes CPU tensors, and one is on {device}", site.file, site.line)

    def job(device: Device, contents: list[bytes]) -> InterpretedLaunch:
        """In the fork, whose own copy of these tensors stands for those of each later launch too."""
        _fill(tensors, dict(enumerate(contents)))
        with device.adapter.recording() as launches, contextlib.redirect_stdout(io.StringIO()) as printed:
            call(*args, **kwargs)
        changed = {at: now for at, now in enumerate(map(_contents, tensors)) if now != contents[at]}
        return InterpretedLaunch(changed, launches[0].findings, launches[0].limits, without_logs(printed.getvalue()))

    forkserver.flush_streams()
    _fill(tensors, run((kernel, _signature(tensors, args, kwargs)), job, list(map(_contents, tensors)), site).contents)


def _signature(tensors: list[torch.Tensor], args: Any, kwargs: Any) -> Hashable:
    """All of the arguments but the tensors' values, and how those that overlap lie in memory."""
    described = tree_map_only(torch.Tensor, lambda each: (each.shape, each.dtype, each.is_contiguous()), (args, kwargs))
    gaps = [
        (second.data_ptr() - first.data_ptr(), first, second) for first, second in itertools.combinations(tensors, 2)
    ]
    overlaps = [gap if -second.nbytes < gap < first.nbytes else None for gap, first, second in gaps]
    try:
        return pickle.dumps((described, overlaps))
    except Exception:  # an argument whose state cannot be told is equal to none
        return object()


def _fill(tensors: list[torch.Tensor], contents: dict[int, bytes]) -> None:
    for at, content in contents.items():
        ctypes.memmove(tensors[at].data_ptr(), content, len(content))


def _contents(tensor: torch.Tensor) -> bytes:
    """A launch refuses a tensor that is not contiguous."""
    return ctypes.string_at(tensor.data_ptr(), tensor.nbytes) if tensor.is_contiguous() and tensor.numel() else b""
