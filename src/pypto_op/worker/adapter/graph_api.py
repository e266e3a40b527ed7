"""Kernels that a script records itself, in a `pypto.function` block, and then runs on tensors of the host's.

PyPTO interprets a graph when its recording ends, which is before the script has given it any data. So the recording
is held open until the script runs the graph, or turns to something else. A script's block cannot be recorded twice,
so such a kernel is checked as a tensor graph and not through tiling.
"""

import atexit
import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import pypto
import torch
from pypto import pypto_impl

from pypto_op.records.outcome import Failure, Site
from pypto_op.records.script import KernelRun
from pypto_op.worker.adapter.interpreter import VERIFY_OPTIONS, Interpretation
from pypto_op.worker.adapter.kernel_failure import interpreter_failure, kernel_failure
from pypto_op.worker.adapter.launch import Launcher, reading_probes, working_in
from pypto_op.worker.adapter.repairs import limits
from pypto_op.worker.adapter.tracing.hooks import current_site
from pypto_op.worker.adapter.tracing.observers import observing
from pypto_op.worker.adapter.tracing.tracer import Tracer
from pypto_op.worker.checks.hazards import hazards
from pypto_op.worker.checks.sanitizer import sanitize
from pypto_op.worker.checks.trace import Trace

_NEED_AN_ENDED_GRAPH = ("DeviceInit", "DeviceFini", "Dump", "Reset", "GetLastFunction")


@dataclass
class _OpenGraph:
    launch: Trace
    parameters: list[tuple[Any, list[int]]]  # the dtype and shape of each
    interpretation: Interpretation
    recording: contextlib.ExitStack


class GraphApi:
    """Takes over the graph API for the rest of this process."""

    def __init__(self, launcher: Launcher, listener: Callable[[KernelRun | Failure], None]) -> None:
        self._launcher, self._listener = launcher, listener
        self._open: _OpenGraph | None = None
        self._observed_function, pypto.function = pypto.function, self._function
        pypto.runtime._device_run_once_data_from_host = self._run
        for name in _NEED_AN_ENDED_GRAPH:
            setattr(pypto_impl, name, self._after_ending(getattr(pypto_impl, name)))
        pypto.runtime._device_init, pypto.runtime._device_fini = pypto_impl.DeviceInit, pypto_impl.DeviceFini
        launcher.before_launch = self._end
        atexit.register(self._end)

    @contextlib.contextmanager
    def _function(self, name: str, *arguments: Any) -> Iterator[Any]:
        if self._launcher.is_launching:  # the front end of a jit kernel
            with self._observed_function(name, *arguments) as recorded:
                yield recorded
            return
        self._end()
        launch = Trace(name, current_site() or Site("", 0), [])
        tracer = Tracer(launch, self._launcher.probing)
        interpretation = Interpretation(tracer, self._launcher.chips[0])
        tensors = [each for each in arguments if isinstance(each, pypto.Tensor)]
        parameters = [(each.dtype, each.base().GetShape()) for each in tensors]
        with contextlib.ExitStack() as recording:
            recording.enter_context(pypto.options())
            pypto.set_host_options(compile_stage=pypto.CompStage.TENSOR_GRAPH)
            recording.enter_context(observing(tracer, *interpretation.observers))
            with working_in(self._launcher.folder):
                recorded = recording.enter_context(self._observed_function(name, *arguments))
            yield recorded
            self._open = _OpenGraph(launch, parameters, interpretation, recording.pop_all())

    def _run(self, *tensors: Any) -> None:
        try:
            launch = self._interpret(tensors)
        except Failure as failure:
            self._listener(failure)
            raise failure from None  # what lies behind it is PyPTO's native backtrace
        self._listener(KernelRun(launch.kernel, False, launch.limits, launch.findings, was_tiled=False))

    def _interpret(self, tensors: Sequence[Any]) -> Trace:
        if not (graph := self._open):
            raise Failure("cannot_judge", "on the CPU, a graph runs once, right after its `pypto.function` block")
        if refusal := self._launcher.broken_limit(graph.launch) or limits.refusal(graph.launch):
            raise refusal
        graph.interpretation.tensors = _as_declared(graph, tensors)
        self._open = None
        pypto.set_verify_options(**VERIFY_OPTIONS)
        try:
            probes = reading_probes(graph.interpretation.tracer)
            with working_in(self._launcher.folder), torch._C.DisableTorchFunction(), probes:
                graph.recording.close()
        except Exception as error:
            is_interpreted = graph.interpretation.callbacks.error or "OpError" in str(error)
            if is_interpreted:
                raise interpreter_failure(error, graph.launch, graph.interpretation, traced=False) from error
            raise kernel_failure(error, graph.launch) from error
        graph.interpretation.check_finished()
        launch = graph.launch
        launch.findings = self._launcher.as_reported([*launch.findings, *hazards(launch), *sanitize(launch, {})])
        return launch

    def _end(self) -> None:
        """Finish a graph that was never run."""
        graph, self._open = self._open, None
        if graph:
            with working_in(self._launcher.folder):
                graph.recording.close()

    def _after_ending(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            self._end()
            return function(*args, **kwargs)

        return call


def _as_declared(graph: _OpenGraph, tensors: Sequence[Any]) -> list[Any]:
    """A device is given only addresses and the dynamic sizes, so a script may pass a flat tensor."""
    name, site = graph.launch.kernel, graph.launch.site
    if len(tensors) != len(graph.parameters) or not all(isinstance(each, pypto.Tensor) for each in tensors):
        raise Failure("signature", f"{name} takes {len(graph.parameters)} tensors from `pypto.from_torch`", site)
    declared = []
    for position, (tensor, (dtype, shape)) in enumerate(zip(tensors, graph.parameters, strict=True), 1):
        given = list(tensor.ori_shape or [1])
        shape = given if min(shape) < 0 else shape
        if math.prod(shape) * pypto.bytes_of(dtype) > math.prod(given) * pypto.bytes_of(tensor.dtype):
            message = f"{name}'s tensor {position} is {dtype.name}{shape}, but was given {tensor.dtype.name}{given}"
            raise Failure("signature", message, site)
        declared.append(SimpleNamespace(dtype=dtype, data_ptr=tensor.data_ptr, ori_shape=shape))
    return declared
