"""Launches that must not start: PyPTO would end the process, compute nonsense, or exhaust the machine."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import pypto
import torch

from pypto_op.records.outcome import Failure, SanitizerFinding
from pypto_op.worker.adapter import native
from pypto_op.worker.adapter.dtypes import torch_dtype
from pypto_op.worker.adapter.versions import internals
from pypto_op.worker.checks.trace import KernelLoop, Trace
from pypto_op.worker.fake_npu.tensors import NZ_FORMAT, DeviceState

# Measured: the stock interpreter keeps about this many copies of each argument for each iteration.
_COPIES_AN_ITERATION = 3.5


def check_tensors(launch: Trace, tensors: Sequence[torch.Tensor]) -> None:
    for argument, tensor in zip(launch.arguments, tensors, strict=True):
        if tensor.dtype == torch.float64:
            raise _refusal(launch, argument.name, "is float64, which PyPTO does not support; pass float32")
        if not tensor.is_contiguous():
            fix = "call .contiguous() on an input, and make an output with torch.empty, since empty_like keeps strides"
            raise _refusal(launch, argument.name, f"is not contiguous; {fix}")


def check_aliases(launch: Trace, definitions: Sequence[Any]) -> None:
    """PyPTO writes a parameter's name into its annotation, so one that is shared keeps only the last."""
    first: dict[int, str] = {}
    for argument, definition in zip(launch.arguments, definitions, strict=True):
        if (other := first.setdefault(id(definition), argument.name)) != argument.name:
            message = (
                f"{launch.kernel}'s parameters {other!r} and {argument.name!r} are annotated with one type alias, so "
                "PyPTO takes them for one tensor; write pypto.Tensor(...) out for each"
            )
            raise Failure("kernel", message, launch.site)


def check_annotations(
    launch: Trace, kernel: Any, tensors: Sequence[torch.Tensor], definitions: Sequence[Any]
) -> list[SanitizerFinding]:
    """Refuses what this PyPTO refuses on a device, and returns a warning for each mismatch that it lets through."""
    warnings = []
    for argument, tensor, definition in zip(launch.arguments, tensors, definitions, strict=True):
        dtype = internals.annotated_dtype(definition)
        problem = _dtype_mismatch(tensor, dtype) or _shape_mismatch(tensor, list(definition.shape))
        is_misread = dtype is not None and max(pypto.bytes_of(dtype), 1) != tensor.element_size()
        if is_misread or not internals.accepts(kernel, tensor, definition):
            raise _refusal(launch, argument.name, problem or "does not fit its annotation")
        if problem:
            message = f"the argument {argument.name!r} {problem}. This PyPTO takes the bytes as they are; 9.1 may not"
            warnings.append(SanitizerFinding.of("annotation-mismatch", "warning", message, launch.site))
        elif definition.format == pypto.TileOpFormat.TILEOP_NZ and not DeviceState.has_made_nz:
            warnings.append(_not_in_nz(launch, argument.name))
    return warnings


def check_formats(launch: Trace, tensors: Sequence[torch.Tensor], definitions: Sequence[Any]) -> list[SanitizerFinding]:
    """On a device, where PyPTO 0.2.0 believes the annotation."""
    return [
        _not_in_nz(launch, argument.name)
        for argument, tensor, definition in zip(launch.arguments, tensors, definitions, strict=True)
        if definition.format == pypto.TileOpFormat.TILEOP_NZ and tensor.dtype != torch.uint8
        if int(sys.modules["torch_npu"].get_npu_format(tensor)) != NZ_FORMAT
    ]


def _not_in_nz(launch: Trace, argument: str) -> SanitizerFinding:
    message = (
        f"the argument {argument!r} is annotated TILEOP_NZ, but no npu_format_cast has made it so; "
        "that may need torch.npu.config.allow_internal_format = True"
    )
    return SanitizerFinding.of("annotation-mismatch", "warning", message, launch.site)


def memory_refusal(launch: Trace, tensors: Sequence[torch.Tensor], limit: int) -> Failure | None:
    """Judge beforehand what the interpreter would take without the interpreter patch."""
    if native.patch():
        return None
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


def _refusal(launch: Trace, argument: str, problem: str) -> Failure:
    return Failure("signature", f"{launch.kernel}'s argument {argument!r} {problem}", launch.site)


def _dtype_mismatch(tensor: torch.Tensor, dtype: Any) -> str | None:
    """A dtype that torch lacks travels in any tensor of bytes."""
    fits = (
        dtype is None or torch_dtype(dtype) == tensor.dtype or (not torch_dtype(dtype) and tensor.element_size() == 1)
    )
    return None if fits else f"is {tensor.dtype}, but is annotated {dtype.name}"


def _shape_mismatch(tensor: torch.Tensor, declared: list[Any]) -> str | None:
    fixed = [(size, real) for size, real in zip(declared, tensor.shape, strict=False) if isinstance(size, int)]
    has_rank = len(declared) in (0, tensor.dim()) or ... in declared
    sizes = ", ".join("..." if size is ... else str(size).rpartition(".")[2] for size in declared)
    fits = has_rank and all(size in (real, -1) for size, real in fixed)
    return None if fits else f"has shape {list(tensor.shape)}, but is annotated [{sizes}]"
