"""PyPTO, as the rest of the worker sees it. Importing this module imports PyPTO."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any
from unittest import mock

import pypto
import torch

from pypto_op.records.outcome import DeviceSetup, Failure, Options, Site
from pypto_op.records.script import KernelRun
from pypto_op.spec.conformance import ConformanceCase
from pypto_op.worker.adapter import canary, conformance, cost_model, native, redirect
from pypto_op.worker.adapter.capturing.buffers import Buffers
from pypto_op.worker.adapter.capturing.capture import Capture
from pypto_op.worker.adapter.capturing.recorder import Recorder
from pypto_op.worker.adapter.graph_api import GraphApi
from pypto_op.worker.adapter.jit import jit_class
from pypto_op.worker.adapter.launch import Launcher, refuse_misfits
from pypto_op.worker.adapter.tracing import hooks
from pypto_op.worker.adapter.versions import internals
from pypto_op.worker.adapter.versions.interface import Rewrite
from pypto_op.worker.checks.provenance import Provenance
from pypto_op.worker.checks.trace import Trace

if TYPE_CHECKING:
    from pypto_op.worker.device import Device


class Adapter:
    """Takes over PyPTO's jit for the rest of this process. PyPTO's own files go in `folder`."""

    def __init__(self, setup: DeviceSetup, folder: Path) -> None:
        self._folder = folder
        self._launcher = Launcher(setup.mode, setup.options, folder, setup.memory_bytes)

    @property
    def launch_count(self) -> int:
        return self._launcher.count

    def recording(self, provenance: Provenance | None = None) -> AbstractContextManager[list[Trace]]:
        """Gives a trace of each launch in the block. Raises Failure if one failed, even if the caller caught that."""
        return self._launcher.recording(provenance)

    def unobserved(self) -> AbstractContextManager[list[str]]:
        """Launch with no checks, which would take longer than a kernel does. Gives the names of those launched."""
        return self._launcher.unobserved()

    def checking_arguments_only(self) -> AbstractContextManager[object]:
        """A launch then raises Failure unless its tensors fit the annotations, and does nothing more."""
        return mock.patch.object(jit_class, "_execute_kernel", refuse_misfits)

    def compile_for(self, stated_chips: tuple[str, ...]) -> None:
        """Or for those of --chip. On a device, PyPTO compiles for the chip that it finds."""
        self._launcher.chips = self._launcher.options.chips_for(stated_chips)
        if self._launcher.chips[0] == "A5" and self._launcher.mode != "npu":
            internals.compile_for_a5()

    def skip_compiler_checks(self) -> None:
        """For a launch that has passed them before."""
        self._launcher.is_repeat = True

    def trace_if_possible(self) -> None:
        """Also on a device, where kernels are otherwise not traced."""
        if not internals.missing_hook():
            hooks.install(self._launcher.mode)

    def report_launches(self, listener: Callable[[KernelRun | Failure], None]) -> None:
        """For a script, which launches kernels when it likes."""
        self.compile_for(())
        self._launcher.listener = listener
        GraphApi(self._launcher, listener)
        internals.silence_diagnostics()

    def recorder(self, rewrite: Rewrite, buffers_on: "Device | None" = None) -> Recorder:
        """Collects the values inside each kernel: from the interpreter, or else in buffers on a device."""
        hooks.install(self._launcher.mode)
        return Buffers(self._launcher, rewrite, buffers_on) if buffers_on else Capture(self._launcher, rewrite)

    @staticmethod
    def kernel_scope(frame: FrameType | None) -> tuple[Site, dict[str, Any]] | None:
        """The line and the variables of the kernel that `frame` is part of recording."""
        while frame and not (site := internals.statement_site(frame)):
            frame = frame.f_back
        return (site, internals.variables_in(frame)) if frame and site else None

    def use_cost_model(self) -> None:
        """From now on kernels are simulated, and compute nothing."""
        self._launcher = Launcher("sim", Options(chips=self._launcher.chips), self._folder, memory_bytes=0)
        cost_model.prepare(self._folder)

    def estimates(self) -> list[tuple[float, Path]]:
        """Microseconds and a Perfetto trace for each launch so far."""
        return cost_model.estimates(self._folder, self.launch_count)

    def conformance_kernel(
        self, case: ConformanceCase, tensors: Mapping[str, torch.Tensor]
    ) -> Callable[..., Any] | None:
        """None if the case is for another version of PyPTO."""
        return conformance.kernel(case, tensors, self._folder) if conformance.applies(case) else None

    def canary_input(self) -> torch.Tensor:
        return torch.arange(canary.ROWS * canary.COLUMNS, dtype=torch.float32).reshape(canary.ROWS, canary.COLUMNS)

    def double_and_add_one(self, x: torch.Tensor) -> torch.Tensor:
        result = canary.wrapper(x)
        if self._launcher.mode == "cpu" and (patch := native.patch()) and not patch.patch_took_effect():
            raise Failure("host", "the interpreter patch has no effect on this build")
        return result

    @staticmethod
    def redirecting_calls(launch: Callable[..., None]) -> AbstractContextManager[None]:
        """For a process that has no Adapter: `launch` is given each call, with what to call in a fork that has one."""
        return redirect.redirecting_calls(launch)

    @staticmethod
    def wrap_kernel_calls(decorator: Callable[[Callable[..., Any]], Callable[..., Any]]) -> None:
        """Apply `decorator` to every call of a jit function."""
        jit_class.__call__ = decorator(jit_class.__call__)

    @staticmethod
    def replace_device_only_functions(replacement: Callable[[str], object]) -> None:
        """Without CANN these compute nothing, and do not say so. `replacement` is given the name of each."""
        pypto.pypto_impl.DeviceRunOnceDataFromHost = replacement("pypto.runtime._device_run_once_data_from_host")
