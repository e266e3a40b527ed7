"""Stands in for torch_npu and the devices behind it. Kernels really compute, in PyPTO's CPU interpreter.

Like a device, it refuses work before `set_device`, records a kernel for its first launch only, and gives results and
faults only when the host waits. It logs what it is asked to $STANDIN_DEVICE/events.
A word in $STANDIN_DEVICE/fault-N makes device N misbehave:

    dead        set_device fails
    silent      kernels write nothing
    stuck       every kernel hangs
    hang        these spare the toolkit's probe, and strike the first other kernel: it hangs,
    taken       or finds that another process holds the chip,
    taken-log   or finds so, says it only in PyPTO's log, and writes nothing,
    taken-once  or logs that and goes on,
    skewed      or doubles its last argument,
    segfault    or crashes,
    crowded     or runs out of memory,
    aicore      or faults,
    abort       or logs an error and ends the process,
    wedge       or faults and leaves the device dead
"""

import contextlib
import ctypes
import functools
import json
import os
import signal
import subprocess
import time
import types
from pathlib import Path

import torch

__version__ = torch.__version__.partition("+")[0]

STATE = Path(os.environ["STANDIN_DEVICE"])
TAKEN = "ErrCode: F71008! Map reg addr fail, maybe others are using current device. (ret=7)."

_device = None
_uploaded = []
_queue = []
_compiled = set()
_stock_to, _stock_cpu = torch.Tensor.to, torch.Tensor.cpu


@contextlib.contextmanager
def _without_cann():
    home = os.environ.pop("ASCEND_HOME_PATH")  # the wheel would load CANN's libraries, which are not here
    try:
        yield
    finally:
        os.environ["ASCEND_HOME_PATH"] = home


with _without_cann():
    import pypto

    from pypto_op.worker.adapter import interpreter, launch
    from pypto_op.worker.adapter.tracing import hooks, observers, tracer

from torch_npu import profiler  # noqa: E402


def _record(event, **details):
    entry = {"event": event, "device": _device, "run": os.getppid(), "pid": os.getpid(), **details}
    with (STATE / "events").open("a") as log:
        log.write(json.dumps(entry) + "\n")


def _fault():
    file = STATE / f"fault-{_device}"
    return file.read_text() if file.exists() else None


def _log(line):
    folder = Path(os.environ["ASCEND_PROCESS_LOG_PATH"], "debug/plog")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pypto-log-1.log").write_text(f"[ERROR] {line}\n")


def _set_device(device):
    global _device
    _device = device
    _record("set_device")
    if _fault() == "dead":
        raise RuntimeError(f"NPU function error: c10_npu::SetDevice({device}), error code is 507033")


def _to(tensor, *args, **kwargs):
    if not (args and str(args[0]).startswith("npu")):
        return _stock_to(tensor, *args, **kwargs)
    assert args[0] == f"npu:{_device}", f"{args[0]} is not the current device"
    _uploaded.append(tensor.clone())
    return _uploaded[-1]


def _launch(kernel, stream, tensors, definitions):
    on_device = {tensor.untyped_storage().data_ptr() for tensor in _uploaded}
    is_only_output = len(tensors) == 1  # what a wrapper allocates is not tracked
    assert is_only_output or tensors[0].untyped_storage().data_ptr() in on_device, (
        "the input was never moved to the device"
    )
    _record("launch", kernel=kernel.__name__, block=kernel.kwargs.get("block"))
    fault = _fault()
    if kernel.__name__ == "_double_and_add_one" and fault not in ("silent", "stuck"):
        fault = None
    if fault == "taken":
        raise RuntimeError(TAKEN)
    if fault == "crowded":
        raise RuntimeError("NPU out of memory. Tried to allocate 2.00 MiB")
    if fault == "segfault":
        signal.raise_signal(signal.SIGSEGV)
    _wait()  # the stream keeps launches in order
    results = [tensor.clone() for tensor in tensors]
    arguments = launch._describe(kernel, results, definitions).arguments
    fixed = [[size for axis, size in enumerate(each.shape) if axis not in each.dynamic_axes] for each in arguments]
    key = kernel, repr(kernel.kwargs), repr(fixed)
    with _without_cann(), observers.paused() if key in _compiled else contextlib.nullcontext():
        _install_hooks()
        traced = tracer.Tracer(launch._describe(kernel, results, definitions), probing=False)
        with observers.observing(traced):
            interpreter.interpret(interpreter.Interpretation(traced, "A2"), kernel, results, definitions)
    _compiled.add(key)
    Path(os.environ["TILE_FWK_OUTPUT_DIR"], "kernel_aicore").mkdir(parents=True, exist_ok=True)
    Path(os.environ["TILE_FWK_OUTPUT_DIR"], "kernel_aicore", f"{kernel.__name__}.cpp").touch()
    profiler.note_launch(kernel, tensors)
    if fault == "taken-once":
        _log(TAKEN)
    if fault == "skewed":
        results[-1] *= 2
    _queue.append((fault, [(to.data_ptr(), result) for to, result in zip(tensors, results, strict=True)]))


@functools.cache
def _install_hooks():
    """The interpreter's repairs need them. A device does not, so the toolkit must not come to think that it traces."""
    if not hooks.are_installed():
        hooks._install.__wrapped__()


def _synchronize():
    _wait()
    _record("synchronize")


def _cpu(tensor, *args, **kwargs):
    _wait()
    return _stock_cpu(tensor, *args, **kwargs)


def _wait():
    while _queue:
        fault, writes = _queue.pop(0)
        if fault in ("hang", "stuck"):
            _record("hang", helper=subprocess.Popen(["sleep", "600"]).pid)
            time.sleep(600)
        elif fault == "taken-log":
            _log(TAKEN)
        elif fault == "abort":
            _log("ErrCode: F76005! index out of range")
            os.abort()
        elif fault == "wedge":
            (STATE / f"fault-{_device}").write_text("dead")
            raise RuntimeError("npuSynchronizeDevice: NPU function error, error code is 507018")
        elif fault == "aicore":
            raise RuntimeError("npuSynchronizeDevice: NPU function error, error code is 507015")
        elif fault in (None, "taken-once", "skewed"):
            for address, result in writes:
                ctypes.memmove(address, result.data_ptr(), result.nbytes)


_library = torch.library.Library("npu", "DEF")
_library.define("empty_with_format(int[] size, *, int acl_format=2) -> Tensor")
# Memory that an earlier run happens to have left as zeros.
_library.impl("empty_with_format", lambda size, acl_format=2: torch.zeros(size), "CompositeExplicitAutograd")
empty_with_format = torch.ops.npu.empty_with_format


def get_npu_format(tensor):
    return 2


torch.Tensor.to, torch.Tensor.cpu = _to, _cpu
torch.npu = types.SimpleNamespace(
    set_device=_set_device,
    synchronize=_synchronize,
    is_available=lambda: True,
    device_count=lambda: 4,
    get_device_name=lambda device=None: "Ascend910B4",
    current_stream=lambda: types.SimpleNamespace(npu_stream=0),
)
pypto.pypto_impl.LaunchKernelTorch = _launch
