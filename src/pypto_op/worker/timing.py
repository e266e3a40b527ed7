"""In a child process: timing or estimating one candidate on one case."""

import contextlib
import functools
import importlib
import itertools
import shutil
import sys
import time
from collections.abc import Callable, Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from pypto_op.errors import UserError
from pypto_op.records.benchmark import Candidate, Measurement, Timing, WrapperSizes
from pypto_op.records.outcome import Failure
from pypto_op.spec.cases import Case
from pypto_op.spec.folder import Operator
from pypto_op.spec.variations import Variation
from pypto_op.worker import kernel_times, user_code
from pypto_op.worker.device import Device, Execution
from pypto_op.worker.loaded_operator import LoadedOperator
from pypto_op.worker.numerics.compare import dtype_name, same_values
from pypto_op.worker.numerics.leaves import tensors


def estimate(device: Device, operator: Operator, case: Case, candidate: Candidate, stem: Path) -> Measurement:
    """The traces are kept under names that begin with `stem`."""
    device.adapter.use_cost_model()
    loaded = load_candidate(device, operator, candidate)
    execution = loaded.run_wrapper(loaded.inputs(case), Variation(partition=candidate.partition))
    origins = map(execution.provenance.origin, tensors(execution.outputs))
    if not execution.launches or any(origin.maths for origin in origins):
        raise Failure("input", "it matches the golden, but the cost model can estimate only PyPTO kernels")
    figures, traces = zip(*device.adapter.estimates(), strict=True)
    first = len(traces) - len(execution.launches)  # a module may launch kernels while it is imported
    kept = [str(shutil.move(trace, f"{stem}.{number}.json")) for number, trace in enumerate(traces[first:], 1)]
    return _measurement(execution, [sum(figures[first:])], kept)


def time_on_chip(
    device: Device, operator: Operator, case: Case, candidate: Candidate, timing: Timing, stem: Path
) -> Measurement:
    """The calls are made twice: by the host's clock, and then under the profiler, which would slow them."""
    assert device.chip
    loaded = load_candidate(device, operator, candidate)
    inputs = loaded.inputs(case)
    execution = loaded.run_wrapper(inputs, Variation(partition=candidate.partition))  # this one compiles
    calls = _timed_calls(loaded, inputs, candidate, execution)
    with contextlib.closing(calls):
        samples = list(itertools.islice(calls, timing.warmup, timing.warmup + timing.repeats))
        with kernel_times.profiling(device.chip.torch_npu, device.folder / "profile"):
            list(itertools.islice(calls, timing.repeats))
    written = [path for name in (kernel_times.TASKS, kernel_times.TIMELINE) for path in device.folder.rglob(name)]
    kept = [str(shutil.move(path, f"{stem}.{path.name}")) for path in written]
    own = [kernel_times.microseconds_of_each(Path(each), timing.repeats) for each in kept if each.endswith(".csv")]
    return replace(
        _measurement(execution, samples, kept), kernel_microseconds=own[0] if own else [], chip=device.chip.model
    )


def _timed_calls(
    loaded: LoadedOperator, inputs: dict[str, Any], candidate: Candidate, first: Execution
) -> Generator[float, None, None]:
    """The host's time for each further call, from an idle chip until the chip is idle again."""
    device, expected = loaded.device, [launch.kernel for launch in first.launches]
    updates_inputs = not all(map(same_values, tensors(inputs), tensors(first.inputs)))
    with torch.no_grad(), device.adapter.unobserved() as launched:
        for number in itertools.count():
            if updates_inputs or not number:
                call = _bound(loaded.wrapper, {**device.upload(inputs), **candidate.partition}, list(inputs))
            launched.clear()
            device.synchronize()
            started = time.perf_counter_ns()
            outputs = call()  # held until the chip has written them
            device.synchronize()
            microseconds = (time.perf_counter_ns() - started) / 1000
            del outputs
            if launched != expected:
                raise Failure("kernel", f"the first call launched {_listed(expected)}, but a later {_listed(launched)}")
            yield microseconds


def sizes_of(device: Device, operator: Operator, case: Case) -> WrapperSizes:
    loaded = LoadedOperator(device, operator, operator.target)
    inputs = loaded.inputs(case)
    given, tuned = loaded.arguments(inputs), loaded.tuned_sizes(inputs)
    defaults = {name: size for name, size in loaded.partition.items() if name not in given}
    described = {name: (dtype_name(each), list(each.shape)) for name, each in given.items() if torch.is_tensor(each)}
    return WrapperSizes(defaults, defaults | tuned, described)


def load_candidate(device: Device, operator: Operator, candidate: Candidate) -> LoadedOperator:
    loaded = LoadedOperator(device, operator, operator.target)
    if candidate.role == "golden":
        loaded.wrapper = loaded.golden
    elif candidate.role == "competitor":
        loaded.wrapper = _load(device, candidate)
    return loaded


def _load(device: Device, competitor: Candidate) -> Callable[..., Any]:
    source = competitor.source
    if isinstance(source, Path):
        sys.path.append(str(source.parent))
        device.expect([source])
        return user_code.load_function(source, competitor.function)
    try:
        function: Callable[..., Any] = getattr(importlib.import_module(source), competitor.function)
        user_code.parameters(function)
    except (ImportError, AttributeError) as error:
        raise UserError(str(error)) from error
    except (TypeError, ValueError):
        raise UserError("it has no Python signature; call it from a function with the golden's parameters") from None
    return function


def _bound(function: Callable[..., Any], inputs: dict[str, Any], order: list[str]) -> Callable[[], Any]:
    """Matching inputs to parameters takes longer than a small kernel does, so it is done before the clock starts."""
    postponing = functools.wraps(function)(lambda *args, **kwargs: functools.partial(function, *args, **kwargs))
    call: Callable[[], Any] = user_code.call_with(postponing, order, inputs)
    return call


def _measurement(execution: Execution, samples: list[float], traces: list[str]) -> Measurement:
    largest = max(tensors(execution.inputs) or tensors(execution.outputs), key=torch.Tensor.numel)
    kernels = [launch.kernel for launch in execution.launches]
    return Measurement(samples, kernels, traces, dtype_name(largest), execution.multiplies_matrices)


def _listed(kernels: list[str]) -> str:
    return ", ".join(kernels) or "no kernel"
