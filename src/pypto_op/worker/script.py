"""In a child process: being `python SCRIPT ARG...`, with the NPU mapped onto the CPU."""

import builtins
import ctypes
import dataclasses
import os
import pickle
import runpy
import signal
import sys
import tempfile
import traceback
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from pypto_op.host import cann
from pypto_op.records.outcome import DeviceSetup
from pypto_op.records.script import ScriptRequest
from pypto_op.worker import fake_npu, forkserver, jobs, subprocesses
from pypto_op.worker.device import Device
from pypto_op.worker.fake_npu.runtime import Unsupported
from pypto_op.worker.fake_npu.tensors import DeviceState

_TOOLKIT = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")


def run(device: Device, request: ScriptRequest) -> None:
    """Ends the process as Python would: it joins threads, calls `atexit` functions and closes files."""
    _take_streams(request.streams)
    os.write(request.journal, pickle.dumps(os.getpid()))
    _map_npu(device, request.journal, request.cann_home)
    subprocesses.map_in_future(device.setup, f"/proc/{os.getpid()}/fd/{request.journal}")
    ctypes.pythonapi.Py_Exit(_run_as_main(request.command, request.libraries))


def join(setup: DeviceSetup, journal: str, folder: Path) -> None:
    """In a Python process that the script started."""
    home = os.environ.pop(cann.HOME, None)
    jobs.preload(with_pypto=True)
    forkserver.use_folder(Path(tempfile.mkdtemp(dir=folder)))
    device = Device(dataclasses.replace(setup, cwd=os.getcwd()))
    _map_npu(device, os.open(journal, os.O_WRONLY | os.O_APPEND), home)


def _map_npu(device: Device, journal: int, cann_home: str | None) -> None:
    def note(entry: object) -> None:
        os.write(journal, pickle.dumps(entry))

    if cann_home:
        os.environ[cann.HOME] = cann_home
    DeviceState.poison_empty, Unsupported.listener = True, note
    fake_npu.install()
    device.adapter.report_launches(note)


def _take_streams(streams: Sequence[int]) -> None:
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115


def _run_as_main(command: list[str], libraries: list[str]) -> int:
    main = sys.modules["__main__"] = ModuleType("__main__")
    sys.dont_write_bytecode = True
    try:
        if command[0] == "-m":
            sys.argv[:], sys.path[:] = ["-m", *command[2:]], [os.getcwd(), *libraries]
            runpy._run_module_as_main(command[1])  # type: ignore[attr-defined]  # what `python -m` calls
        else:
            path = os.path.abspath(command[0])
            loader = SourceFileLoader("__main__", path)
            vars(main).update(__file__=path, __loader__=loader, __builtins__=builtins, __cached__=None)
            sys.argv[:], sys.path[:] = command, [os.path.dirname(os.path.realpath(path)), *libraries]
            exec(loader.source_to_code(loader.get_data(path), path), vars(main))
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return (stop.code or 0) & 0xFF
        print(stop.code, file=sys.stderr)
        return 1
    except BaseException as error:
        _report(error)
        return 128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    return 0


def _report(error: BaseException) -> None:
    """Python's own report, without the toolkit's frames."""
    if sys.excepthook is not sys.__excepthook__:
        sys.excepthook(type(error), error, error.__traceback__)
        return
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_TOOLKIT)]
    sys.stderr.writelines(report.format())
