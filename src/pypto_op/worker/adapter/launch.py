"""The one path by which every kernel is launched, in every mode."""

import contextlib
import linecache
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pypto
import torch

from pypto_op.records.outcome import Failure, Mode, Options, Site
from pypto_op.records.script import KernelRun
from pypto_op.worker import forkserver
from pypto_op.worker.adapter import interpreter, native, refusals
from pypto_op.worker.adapter.kernel_failure import kernel_failure
from pypto_op.worker.adapter.repairs import compensation, limits
from pypto_op.worker.adapter.tracing import hooks
from pypto_op.worker.adapter.tracing.observers import Observer, observing
from pypto_op.worker.adapter.tracing.tracer import PROBE, Tracer
from pypto_op.worker.adapter.versions import internals
from pypto_op.worker.checks import poison
from pypto_op.worker.checks.provenance import DataSource, Provenance
from pypto_op.worker.checks.sanitizer import sanitize
from pypto_op.worker.checks.trace import Argument, Trace

_WRITES_IN_PLACE = re.compile("Scatter|IndexAdd|IndexPut|SetTensorData|Inplace|FillPad|Shmem")

hooks.install()


class Launcher:
    """Takes over PyPTO's jit for the rest of this process."""

    def __init__(self, mode: Mode, options: Options, folder: Path, memory_bytes: int) -> None:
        self.mode, self.folder, self._memory_bytes = mode, folder, memory_bytes
        self.count = 0
        self.observers: list[Callable[[Tracer], Observer]] = []  # each makes an observer for a launch
        self.listener: Callable[[KernelRun | Failure], None] | None = None
        self._probing = mode == "cpu" and options.sanitize
        self._provenance: Provenance | None = None
        self._launches: list[Trace] = []
        self._fatal: Failure | None = None
        self._execute = {"cpu": interpreter.interpret, "sim": interpreter.simulate, "npu": _on_device}[mode]
        internals.jit_class._execute_kernel = lambda *arguments: self._reported_launch(*arguments)
        if options.compensate:
            compensation.install()

    @contextlib.contextmanager
    def recording(self, provenance: Provenance | None = None) -> Iterator[list[Trace]]:
        self._provenance, self._launches = provenance, []
        try:
            yield self._launches
        finally:
            self._provenance = None
            if self._fatal:  # also when the wrapper caught it and fell back on something else
                raise self._fatal

    @contextlib.contextmanager
    def unobserved(self) -> Iterator[list[str]]:
        names: list[str] = []

        def launch(kernel: Any, *arguments: Any) -> None:
            names.append(kernel._original_func.__code__.co_name)
            self._execute(kernel, *arguments)

        with contextlib.ExitStack() as stack:
            stack.callback(setattr, internals.jit_class, "_execute_kernel", internals.jit_class._execute_kernel)
            internals.jit_class._execute_kernel = launch
            stack.callback(os.chdir, os.getcwd())
            os.chdir(self.folder)
            yield names

    def _reported_launch(self, kernel: Any, *arguments: Any) -> None:
        if not self.listener:
            return self._launch(kernel, *arguments)
        source = kernel._original_func.__code__.co_filename
        if not os.path.isabs(source):  # PyPTO reads it during the launch, which is made in another folder
            linecache.cache[source] = (0, None, linecache.getlines(source), source)
        try:
            with self.recording() as launches:
                self._launch(kernel, *arguments)
        except Failure as failure:
            self.listener(failure)
            raise failure from None  # what lies behind it is PyPTO's native backtrace
        asked_for_sim = kernel._runtime_options["run_mode"] == pypto.RunMode.SIM
        return self.listener(KernelRun(launches[0].kernel, asked_for_sim, launches[0].limits))

    def _launch(self, kernel: Any, tensors: Sequence[torch.Tensor], definitions: Sequence[Any]) -> None:
        if self._fatal:  # after a failed compile PyPTO is unusable in this process
            raise self._fatal
        with self._provenance.paused() if self._provenance else contextlib.nullcontext():
            launch = self._describe(kernel, tensors, definitions)
            refusals.check_arguments(launch, tensors, definitions)
            poisoned = self._poisoned(tensors)
            tracer = Tracer(launch, self._probing)
            try:
                with self._observing(tracer, tensors):
                    self._execute(kernel, tensors, definitions)
            except Exception as error:
                self._fatal = error if isinstance(error, Failure) else kernel_failure(error, launch, self._probing)
                self._fatal.findings = sanitize(launch, poisoned, finished=False)
                raise self._fatal from error
            launch.findings = sanitize(launch, poisoned) if self._probing else []
            self.count += 1
            self._launches.append(launch)
            if self._provenance:
                self._provenance.note_launch(tensors, _written(launch, tensors))

    def _describe(self, kernel: Any, tensors: Sequence[torch.Tensor], definitions: Sequence[Any]) -> Trace:
        code = kernel._original_func.__code__
        arguments = [
            Argument(name, list(tensor.shape), str(tensor.dtype), _dynamic_axes(definition), tensor.data_ptr())
            for name, tensor, definition in zip(code.co_varnames, tensors, definitions, strict=False)
        ]
        return Trace(code.co_name, Site(code.co_filename, code.co_firstlineno), arguments)

    def _poisoned(self, tensors: Sequence[torch.Tensor]) -> dict[int, Any]:
        provenance = self._provenance
        if not provenance or not self._probing:
            return {}
        suspects = [
            (i, tensor) for i, tensor in enumerate(tensors) if DataSource.POISON in provenance.origin(tensor).sources
        ]
        masks = {i: poison.find(tensor.detach(), provenance.other_poison).numpy() for i, tensor in suspects}
        return {i: mask for i, mask in masks.items() if mask.all() or poison.is_exact(tensors[i].dtype)}

    @contextlib.contextmanager
    def _observing(self, tracer: Tracer, tensors: Sequence[torch.Tensor]) -> Iterator[None]:
        observers = [tracer, *(make(tracer) for make in self.observers)]
        if self.mode == "cpu":
            observers += [limits.LimitFinder(tracer), _BeforeInterpreting(tracer.launch, tensors, self._memory_bytes)]
        with contextlib.ExitStack() as stack:
            for observer in observers:
                stack.enter_context(observing(observer))
            stack.callback(os.chdir, os.getcwd())
            os.chdir(self.folder)  # PyPTO leaves files in the working directory
            if self._probing:
                stack.enter_context(_reading_probes(tracer, self.folder / "probes.log"))
            yield


def _on_device(kernel: Any, tensors: Sequence[torch.Tensor], definitions: Sequence[Any]) -> None:
    """Also when the decorator says RunMode.SIM: a simulator's result must never count as the device's."""
    kernel._runtime_options = {**kernel._runtime_options, "run_mode": pypto.RunMode.NPU.value}
    interpreter.stock_execute(kernel, tensors, definitions)


class _BeforeInterpreting(Observer):
    def __init__(self, launch: Trace, tensors: Sequence[torch.Tensor], memory_bytes: int) -> None:
        self._launch, self._tensors, self._memory_bytes = launch, tensors, memory_bytes
        self._aliases = False

    def before_operation(self, name: str, arguments: Sequence[Any]) -> None:
        self._aliases |= bool(_WRITES_IN_PLACE.search(name))

    def end_kernel(self) -> None:
        # Raising here would not stop PyPTO from interpreting, so a refusal ends the job itself.
        if any(map(interpreter.is_fp8, _written(self._launch, self._tensors, surely=True))):
            forkserver.finish(Failure("cannot_judge", str(limits.fp8_output(None)), self._launch.site))
        if patch := native.patch():
            patch.patch_share_inputs(not self._aliases)
        elif refusal := refusals.memory_refusal(self._launch, self._tensors, self._memory_bytes):
            forkserver.finish(refusal)


@contextlib.contextmanager
def _reading_probes(tracer: Tracer, path: Path) -> Iterator[None]:
    """Take the probes' lines out of PyPTO's standard output, and pass the rest on."""
    forkserver.flush_streams()
    saved = os.dup(1)
    with path.open("w+", errors="replace") as file:
        os.dup2(file.fileno(), 1)
        try:
            yield
        finally:
            forkserver.flush_streams()
            os.dup2(saved, 1)
            os.close(saved)
            file.seek(0)
            printed = file.read()
            tracer.read_events(printed)
            sys.stdout.write(PROBE.sub("", printed))


def _dynamic_axes(definition: Any) -> list[int]:
    return [
        axis
        for axis, size in enumerate(definition.shape)
        if isinstance(size, pypto.SymbolicScalar) or size == -1 or "DYN" in str(size)
    ]


def _written(launch: Trace, tensors: Sequence[torch.Tensor], surely: bool = False) -> list[torch.Tensor]:
    """The arguments that the kernel writes, or may write. A launch from PyPTO's cache has no trace."""
    assembled = {access.buffer for access in launch.accesses if access.writes}
    written = [b for b in launch.buffers if b in assembled or b.replaced or (b.opaque and not surely)]
    return [tensors[b.argument] for b in written if b.argument is not None] if launch.buffers else list(tensors)
