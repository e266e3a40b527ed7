"""The one path by which every kernel is launched, in every mode."""

import contextlib
import linecache
import os
import resource
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import pypto
import torch

from pypto_op.host import disk
from pypto_op.records.outcome import Failure, Mode, Options, SanitizerFinding, Site
from pypto_op.records.script import KernelRun
from pypto_op.worker import debugger, forkserver
from pypto_op.worker.adapter import cost_model, errors, interpreter, jit, redirect, refusals
from pypto_op.worker.adapter.interpreter import Interpretation
from pypto_op.worker.adapter.jit import jit_class
from pypto_op.worker.adapter.kernel_failure import interpreter_failure, kernel_failure
from pypto_op.worker.adapter.repairs import limits
from pypto_op.worker.adapter.repairs.chosen_scalars import ChosenValidShapes
from pypto_op.worker.adapter.tracing import hooks
from pypto_op.worker.adapter.tracing.observers import Observer, observing
from pypto_op.worker.adapter.tracing.steering import Steering, note_argument_values
from pypto_op.worker.adapter.tracing.tracer import PROBE, MatmulFinder, Tracer
from pypto_op.worker.adapter.versions import internals
from pypto_op.worker.checks import poison
from pypto_op.worker.checks.findings import reported
from pypto_op.worker.checks.hazards import broken_limits, hazards, spilled_tails
from pypto_op.worker.checks.provenance import DataSource, Provenance, bytes_of
from pypto_op.worker.checks.sanitizer import sanitize
from pypto_op.worker.checks.trace import Argument, Trace

Tensors = Sequence[torch.Tensor]

_REPLACED = "Failed to call JIT function"


class Launcher:
    """Takes over PyPTO's jit for the rest of this process."""

    def __init__(self, mode: Mode, options: Options, folder: Path, memory_bytes: int) -> None:
        self.mode, self.folder, self._memory_bytes = mode, folder, memory_bytes
        self.options, self.chips = options, options.chips_for(())
        self.count = 0
        self.observers: list[Callable[[Tracer], Observer]] = []  # each makes an observer for a launch
        self.listener: Callable[[KernelRun | Failure], None] | None = None
        self.is_launching = False
        self.is_repeat = False  # the compiler has accepted this kernel with these shapes and scalars before
        self.before_launch: Callable[[], None] = lambda: None
        self.probing = mode == "cpu" and options.sanitize
        self._provenance: Provenance | None = None
        self._launches: list[Trace] = []
        self._fatal: Failure | None = None
        self._multiplying: set[Site] = set()
        self._last_compiled: Trace | None = None  # as it was written
        if hook := jit.missing_hook():
            raise jit.unknown_pypto(mode, hook)
        if mode == "npu":
            hooks.observe_operations("Matmul")  # which decide the tolerance
        else:
            hooks.install(mode)
        jit_class._execute_kernel = lambda *arguments: self._reported_launch(*arguments)
        jit_class.__call__ = _with_original_errors(redirect.stock_call())
        setattr(pypto, redirect.RUN_MODE, mode)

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
        """Only on a device."""
        names: list[str] = []

        def launch(kernel: Any, *arguments: Any) -> None:
            names.append(kernel._original_func.__code__.co_name)
            _on_device(kernel, *arguments)

        with mock.patch.object(jit_class, "_execute_kernel", launch), working_in(self.folder):
            yield names

    def _reported_launch(self, kernel: Any, *arguments: Any) -> None:
        if not self.listener:
            return self._launch(kernel, *arguments)
        source = kernel._original_func.__code__.co_filename
        if not os.path.isabs(source):  # PyPTO reads it during the launch, which is made in another folder
            linecache.cache[source] = (0, None, linecache.getlines(source), source)
        asked_for_sim = kernel._runtime_options["run_mode"] == pypto.RunMode.SIM
        self.before_launch()
        self.is_launching = True
        try:
            with self.recording() as launches:
                self._launch(kernel, *arguments)
                if asked_for_sim:
                    self._run_cost_model(kernel, *arguments)
        except Failure as failure:
            self.listener(failure)
            raise failure from None  # what lies behind it is PyPTO's native backtrace
        finally:
            self.is_launching = False
        return self.listener(KernelRun(launches[0].kernel, asked_for_sim, launches[0].limits, launches[0].findings))

    def _run_cost_model(self, kernel: Any, tensors: Tensors, definitions: Sequence[Any]) -> None:
        """A script that asks for sim mode may read the cost model's files, which PyPTO leaves in ./output."""
        cost_model.prepare(self.folder)
        try:
            with working_in(self.folder):
                interpreter.simulate(kernel, [tensor.clone() for tensor in tensors], definitions)
        except Exception as error:
            raise kernel_failure(error, _describe(kernel, tensors, definitions)) from error
        cost_model.move_results(self.folder, Path("output"))

    def _launch(self, kernel: Any, tensors: Tensors, definitions: Sequence[Any]) -> None:
        if self._fatal:  # after a failed compile PyPTO is unusable in this process
            raise self._fatal
        with self._provenance.paused() if self._provenance else contextlib.nullcontext(), working_in(self.folder):
            launch = _describe(kernel, tensors, definitions)
            refusals.check_tensors(launch, tensors)
            refusals.check_aliases(launch, definitions)
            if self.mode == "npu":
                warnings = refusals.check_formats(launch, tensors, definitions)
            else:
                warnings = refusals.check_annotations(launch, kernel, tensors, definitions)
            before = [bytes_of(each) for each in tensors] if self.mode == "npu" and self._provenance else []
            try:
                if self.mode == "cpu":
                    self._interpret(launch, kernel, tensors, definitions)
                else:
                    self._compile(launch, kernel, tensors, definitions)
            except Failure as failure:
                failure.findings = reported(failure.findings, strict=False)
                self._fatal = failure
                raise
            launch.findings = self.as_reported([*launch.findings, *warnings])
            self.count += 1
            self._launches.append(launch)
            if self._provenance:
                is_traced = launch.buffers or self.mode != "npu"
                written = _written(launch, tensors) if is_traced else self._provenance.changed(tensors, before)
                self._provenance.note_launch(tensors, written)

    def _compile(self, launch: Trace, kernel: Any, tensors: Tensors, definitions: Sequence[Any]) -> None:
        """The kernel as it was written. In npu mode it also runs."""
        tracer = Tracer(launch, probing=False)
        execute = {"cpu": interpreter.check, "sim": interpreter.simulate, "npu": _on_device}[self.mode]
        observers: list[Observer] = [MatmulFinder(launch)]
        if hooks.are_installed():
            observers = [tracer, Steering(tracer), ChosenValidShapes(launch)]
        if self.mode != "cpu":  # there, they see the recording that is interpreted
            observers += [make(tracer) for make in self.observers]
        try:
            with observing(*observers):
                execute(kernel, tensors, definitions)
        except Exception as error:
            refusal = self.broken_limit(launch) or (self.mode == "cpu" and limits.refusal(launch))
            raise refusal or kernel_failure(error, launch) from error
        if refusal := self.broken_limit(launch):
            raise refusal
        if self.mode == "npu":  # where PyPTO records a kernel for its first launch only
            if launch.multiplies_matrices:
                self._multiplying.add(launch.site)
            launch.multiplies_matrices = launch.site in self._multiplying
        launch.findings = [] if self.mode == "npu" else hazards(launch)
        note_argument_values(launch, tensors)

    def broken_limit(self, launch: Trace) -> Failure | None:
        """PyPTO's own refusal, where it has one, names no legal form. On a device, the device decides."""
        broken = [] if self.mode == "npu" else broken_limits(launch, self.chips, internals.version)
        found = reported(broken, strict=False)
        return Failure("device_limit", f"{found[0].message} [{found[0].rule}]", found[0].site, found) if found else None

    def as_reported(self, findings: Sequence[SanitizerFinding]) -> list[SanitizerFinding]:
        return reported(map(_for_this_version, findings), self.options.strict)

    def _interpret(self, launch: Trace, kernel: Any, tensors: Tensors, definitions: Sequence[Any]) -> None:
        """The kernel is recorded twice, so that neither a repair nor a probe is among what the compiler checks."""
        if not (self.is_repeat and self._last_compiled):
            self._last_compiled = _describe(kernel, tensors, definitions)
            self._compile(self._last_compiled, kernel, tensors, definitions)
        unchanged = self._last_compiled
        launch.concats_to_split = {n for n, only_stored in enumerate(unchanged.are_concats_only_stored) if only_stored}
        if refusal := limits.refusal(unchanged) or refusals.memory_refusal(unchanged, tensors, self._memory_bytes):
            raise refusal
        launch.lengths, launch.offsets, launch.bounds = unchanged.lengths, unchanged.offsets, unchanged.bounds
        poisoned, tracer = self._poisoned(tensors), Tracer(launch, self.probing)
        interpretation = Interpretation(tracer, self.chips[0])
        indices = {n: each.clone() for n, each in enumerate(tensors) if each.dtype in (torch.int32, torch.int64)}
        try:
            observers = [tracer, *(make(tracer) for make in self.observers)]
            with observing(*observers), reading_probes(tracer), debugger.ignoring_breakpoints():
                interpreter.interpret(interpretation, kernel, tensors, definitions)
        except Exception as error:
            if isinstance(error, Failure) and error.message == disk.SIZE_LIMIT:
                raise  # half a trace shows faults that are none
            failure = interpreter_failure(error, launch, interpretation, self.probing)
            findings = sanitize(launch, poisoned, finished=False)
            if any(finding.kind == "out_of_bounds" for finding in findings):
                failure.findings = []  # the sanitizer's account is the more exact
            failure.findings = [*failure.findings, *findings, *unchanged.findings, *launch.findings]
            raise failure from error
        if any(finding.rule == "bad-index" for finding in launch.findings):  # the interpreter's copy was the user's own
            for position in indices.keys() - {each.writes.argument for each in launch.operations if each.writes}:
                tensors[position].copy_(indices[position])
        launch.findings += unchanged.findings + (sanitize(launch, poisoned) if self.probing else [])
        launch.findings += spilled_tails(unchanged, launch)
        is_wrong = any(each.severity == "error" or each.rule == "unwritten-output" for each in launch.findings)
        if internals.reorders_stores and launch.overwrites_in_task and not is_wrong:
            launch.add_limit(limits.unordered_stores(launch.overwrites_in_task[0]))

    def _poisoned(self, tensors: Tensors) -> dict[int, Any]:
        provenance = self._provenance
        if not provenance or not self.probing:
            return {}
        suspects = [
            (i, tensor) for i, tensor in enumerate(tensors) if DataSource.POISON in provenance.origin(tensor).sources
        ]
        masks = {i: poison.find(tensor.detach(), provenance.other_poison).numpy() for i, tensor in suspects}
        return {i: mask for i, mask in masks.items() if mask.all() or poison.is_exact(tensors[i].dtype)}


@contextlib.contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """PyPTO leaves files in the working directory."""
    before = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)


def refuse_misfits(kernel: Any, tensors: Tensors, definitions: Sequence[Any]) -> None:
    launch = _describe(kernel, tensors, definitions)
    for warning in refusals.check_annotations(launch, kernel, tensors, definitions):
        if not any(tensor.dtype == torch.uint8 for tensor in tensors):  # which often stands for bool
            raise Failure("signature", warning.message, launch.site)


def _with_original_errors(call: Callable[..., Any]) -> Callable[..., Any]:
    """From 9.1 on, PyPTO replaces whatever a launch raises with an exception of its own."""

    def unwrapping(*args: Any, **kwargs: Any) -> Any:
        try:
            return call(*args, **kwargs)
        except Exception as error:
            original = error.__context__ if error.__context__ and _REPLACED in str(error) else error
            ours = (each for each in reversed(errors.chain(error)) if isinstance(each, Failure))
            raise next(ours, original) from None

    return unwrapping


def _on_device(kernel: Any, tensors: Tensors, definitions: Sequence[Any]) -> None:
    """Also when the decorator says RunMode.SIM: a simulator's result must never count as the device's."""
    kernel._runtime_options = {**kernel._runtime_options, "run_mode": pypto.RunMode.NPU.value}
    jit.stock_execute(kernel, tensors, definitions)


@contextlib.contextmanager
def reading_probes(tracer: Tracer) -> Iterator[None]:
    """Take the probes' lines out of PyPTO's standard output, and pass the rest on."""
    if not tracer.probing:
        yield
        return
    forkserver.flush_streams()
    saved = os.dup(1)
    with open(os.memfd_create("probes"), "w+", errors="replace") as file:  # which a full disk cannot cut short
        os.dup2(file.fileno(), 1)
        try:
            yield
        finally:
            forkserver.flush_streams()
            os.dup2(saved, 1)
            os.close(saved)
            file.seek(0)
            printed = file.read()
            if os.fstat(file.fileno()).st_size == resource.getrlimit(resource.RLIMIT_FSIZE)[0]:
                raise Failure("host", disk.SIZE_LIMIT)
            tracer.read_events(printed)
            sys.stdout.write(PROBE.sub("", printed))


def _for_this_version(finding: SanitizerFinding) -> SanitizerFinding:
    if finding.rule != "parallel-dependency" or internals.version != "0.2.0":
        return finding
    message = f"{finding.message}; PyPTO 0.2.0 ignores that keyword, and later versions obey it"
    return SanitizerFinding.of(finding.rule, "warning", message, finding.site)


def _describe(kernel: Any, tensors: Tensors, definitions: Sequence[Any]) -> Trace:
    code = kernel._original_func.__code__
    arguments = [
        Argument(
            name,
            list(tensor.shape),
            str(tensor.dtype),
            _dynamic_axes(definition),
            tensor.data_ptr(),
            _static_axes(definition),
        )
        for name, tensor, definition in zip(code.co_varnames, tensors, definitions, strict=False)
    ]
    return Trace(code.co_name, Site(code.co_filename, code.co_firstlineno), arguments)


def _dynamic_axes(definition: Any) -> list[int]:
    return [
        axis
        for axis, size in enumerate(definition.shape)
        if isinstance(size, pypto.SymbolicScalar) or size == -1 or "DYN" in str(size)
    ]


def _static_axes(definition: Any) -> list[int]:
    return [axis for axis, size in enumerate(definition.shape) if "STATIC" in str(size)]


def _written(launch: Trace, tensors: Tensors) -> list[torch.Tensor]:
    """The arguments that the kernel writes, or may write."""
    assembled = {access.buffer for access in launch.accesses if access.writes}
    written = [buffer for buffer in launch.buffers if buffer in assembled or buffer.replaced or buffer.opaque]
    return [tensors[b.argument] for b in written if b.argument is not None]
