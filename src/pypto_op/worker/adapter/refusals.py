"""Launches that must not start: PyPTO would end the process, compute nonsense, or exhaust the machine."""

import math
from collections.abc import Sequence
from typing import Any

import pypto
import torch

from pypto_op.records.outcome import Failure
from pypto_op.worker.adapter.versions import internals
from pypto_op.worker.checks.trace import KernelLoop, Trace

# Measured: the stock interpreter keeps about this many copies of each argument for each iteration.
_COPIES_AN_ITERATION = 3.5


def check_arguments(launch: Trace, tensors: Sequence[torch.Tensor], definitions: Sequence[Any]) -> None:
    for argument, tensor, definition in zip(launch.arguments, tensors, definitions, strict=True):
        if problem := _mismatch(tensor, definition):
            raise Failure("signature", f"{launch.kernel}'s argument {argument.name!r} {problem}", launch.site)


def memory_refusal(launch: Trace, tensors: Sequence[torch.Tensor], limit: int) -> Failure | None:
    """Judge beforehand what the interpreter would take without the interpreter patch."""
    touched: dict[tuple[KernelLoop, ...], set[int]] = {}
    for access in launch.accesses:
        if access.buffer.argument is not None:
            touched.setdefault(access.loops, set()).add(access.buffer.argument)
    iterations = {loops: math.prod(loop.trips or 1 for loop in loops) for loops in touched}
    copied = sum(iterations[loops] * tensors[index].nbytes for loops, indices in touched.items() for index in indices)
    if copied * _COPIES_AN_ITERATION <= limit:
        return None
    message = (
        f"this case would need about {copied * _COPIES_AN_ITERATION / 2**30:.1f} GiB, and the memory limit is "
        f"{limit / 2**30:.1f} GiB: without our patch, PyPTO's interpreter keeps copies of each tensor for all "
        f"{max(iterations.values())} iterations. Use a smaller case or a larger block, or raise --memory"
    )
    return Failure("memory", message, launch.site)


def _mismatch(tensor: torch.Tensor, definition: Any) -> str | None:
    if tensor.dtype == torch.float64:
        return "is float64, which PyPTO does not support; pass float32"
    if not tensor.is_contiguous():
        return "is not contiguous; call .contiguous() in the wrapper"
    if internals.has_annotated_dtype(definition):
        packed = (
            tensor.dtype == torch.uint8
            and "INT8" not in str(definition.dtype)
            and pypto.bytes_of(definition.dtype) <= 1
        )
        if not packed and pypto.converter._dtype_from(tensor.dtype) != definition.dtype:
            return f"is {tensor.dtype}, but is annotated {str(definition.dtype).rpartition('.')[2]}"
    declared = list(definition.shape)
    is_static = bool(declared) and all(isinstance(size, int) and size >= 0 for size in declared)
    if len(declared) == tensor.dim() or ... in declared:
        fixed = [(size, real) for size, real in zip(declared, tensor.shape, strict=False) if isinstance(size, int)]
        fits = all(size in (real, -1) for size, real in fixed)
    else:  # working code annotates the wrong rank, and PyPTO lets it
        fits = not is_static or math.prod(declared) == tensor.numel()
    sizes = ", ".join("..." if size is ... else str(size).rpartition(".")[2] for size in declared)
    return None if fits else f"has shape {list(tensor.shape)}, but is annotated [{sizes}]"
