"""In a child process: timing or estimating one candidate on one case."""

import functools
import importlib
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from pypto_op.errors import UserError
from pypto_op.records.benchmark import Candidate, Measurement, Timing
from pypto_op.records.outcome import Failure
from pypto_op.spec.cases import Case
from pypto_op.spec.folder import Operator
from pypto_op.spec.variations import Variation
from pypto_op.worker import user_code
from pypto_op.worker.device import Device, Execution
from pypto_op.worker.loaded_operator import LoadedOperator
from pypto_op.worker.numerics.compare import dtype_name
from pypto_op.worker.numerics.leaves import tensors
from pypto_op.worker.verification.outputs import same_bits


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


def time_on_chip(device: Device, operator: Operator, case: Case, candidate: Candidate, timing: Timing) -> Measurement:
    """Each sample is the host's time for one call, from an idle chip until the chip is idle again."""
    assert device.chip
    loaded = load_candidate(device, operator, candidate)
    inputs = loaded.inputs(case)
    execution = loaded.run_wrapper(inputs, Variation(partition=candidate.partition))  # this one compiles
    expected = [launch.kernel for launch in execution.launches]
    updates_inputs = not all(map(same_bits, tensors(inputs), tensors(execution.inputs)))
    samples: list[float] = []
    with torch.no_grad(), device.adapter.unobserved() as launched:
        for _ in range(timing.warmup + timing.repeats):
            if updates_inputs or not samples:
                call = _bound(loaded.wrapper, {**device.upload(inputs), **candidate.partition}, list(inputs))
            launched.clear()
            device.chip.synchronize()
            started = time.perf_counter_ns()
            outputs = call()  # held until the chip has written them
            device.chip.synchronize()
            samples.append((time.perf_counter_ns() - started) / 1000)
            del outputs
            if launched != expected:
                raise Failure("kernel", f"the first call launched {_listed(expected)}, but a later {_listed(launched)}")
    return _measurement(execution, samples[timing.warmup :], traces=[])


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
