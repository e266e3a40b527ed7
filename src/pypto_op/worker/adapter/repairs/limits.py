"""Patterns on which the interpreter misjudges a correct kernel. A mismatch beside one is no verdict."""

import re
from collections.abc import Sequence
from typing import Any

import pypto

from pypto_op.records.outcome import InterpreterLimit, Site
from pypto_op.worker.adapter.repairs.compensation import ARITHMETIC
from pypto_op.worker.adapter.tracing.hooks import current_site
from pypto_op.worker.adapter.tracing.observers import Observer
from pypto_op.worker.adapter.tracing.tracer import Tracer, tensors_in, valid_shape
from pypto_op.worker.checks.trace import Buffer, KernelLoop, Trace

_LATE_MOVE = (
    "moving a tensor that an earlier loop wrote into an output: its interpreter loses the write",
    "`pypto.assemble(y, [0, 0], out)` or `out[:] = y + 0.0`",
)
_WRITE_ALIAS = (
    "writes that pass through `reshape(inplace=True)`: its interpreter makes a copy, not an alias",
    "fill a temporary, and reshape it after the loop",
)
_PARTIAL_REINTERPRET = (
    "`view(dtype=...)` of a block whose valid width is less than its width: its interpreter ignores the row stride",
    "view a full-width block",
)
_BF16_CHAIN = (
    "a chain of bf16 operations: its interpreter rounds after each, where the compiler keeps the chain in fp32",
    "cast to DT_FP32 first, and back at the end",
)
_SATURATION = ("a saturating cast to int8: its interpreter wraps round", "clip to [-128, 127] before the cast")
_TIES = ("CAST_ROUND on a tie: its interpreter rounds to even, not away from zero", "avoid ties, or use CAST_RINT")
_FP8 = ("a cast to fp8: its interpreter rounds wrongly", "verify the value before the cast, and the cast on an NPU")
_TAIL_MISMATCH = (
    "operands whose valid shapes differ on a tail block, as in pypto.sigmoid, pypto.rms_norm, a `full` without "
    "valid_shape, or an accumulator carried through a loop",
    "pass valid_shape to `full`, view the accumulator again with valid_shape, and write sigmoid and rms_norm by hand",
)
_MISSING = ("an operation that its interpreter lacks", "verify this kernel with `--run_mode npu`")
_ELEMENTWISE = {"Add", "Sub", "Mul", "Div", "Maximum", "Minimum", "Compare", "Where"}
_SIZES_DIFFER = re.compile(r"must match the size of|doesn't match the broadcast shape|must match the existing size")
_NOT_IMPLEMENTED = re.compile(r"[Uu]nsupported op|[Oo]pcode.*not (support|implement)|UNSUPPORTED_OPCODE")


class LimitFinder(Observer):
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._written_in: dict[Buffer, tuple[KernelLoop, ...]] = {}
        self._aliases: dict[Buffer, Site | None] = {}
        self._bf16_results: set[Buffer] = set()

    def move(self, target: Any, source: Any) -> None:
        here = tuple(self._tracer.loops)
        there = self._written_in.get(self._tracer.buffer(source), here)
        if self._tracer.buffer(target).argument is not None and there != here[: len(there)]:
            self._found(_LATE_MOVE)
        self._written_in[self._tracer.buffer(target)] = here

    def before_operation(self, name: str, arguments: Sequence[Any]) -> None:
        """Where a tail has one row, torch broadcasts it against the whole block and raises nothing."""
        operands = [tensor for tensor in tensors_in(arguments) if not tensor.IsEmpty()]
        if name in _ELEMENTWISE and len(operands) > 1 and operands[0].Dim() == operands[1].Dim():
            first, second = operands[:2]
            sizes = zip(first.GetShape(), second.GetShape(), valid_shape(first), valid_shape(second), strict=True)
            for size, other_size, valid, other_valid in sizes:
                if size == other_size > 1 and str(valid) != str(other_valid):
                    limit = InterpreterLimit(*_TAIL_MISMATCH, current_site(), stretches_blocks=True)
                    self._tracer.limit_if(valid != other_valid, limit)

    def after_operation(self, name: str, arguments: Sequence[Any], result: Any) -> None:
        operands = [self._tracer.buffer(tensor) for tensor in tensors_in(arguments)]
        results = tensors_in([result])
        if name == "Assemble":
            target = self._tracer.buffer(tensors_in(arguments[1:])[0])
            self._written_in[target] = tuple(self._tracer.loops)
            if target in self._aliases:
                self._found(_WRITE_ALIAS, site=self._aliases[target])
        elif name == "Reshape" and arguments[-1] is True:
            self._aliases[self._tracer.buffer(result)] = current_site()
            if self._tracer.loops and self._written_in.get(operands[0]) == tuple(self._tracer.loops):
                self._found(_WRITE_ALIAS)
        elif name == "View" and len(arguments) == 2:
            width = valid_shape(arguments[0])[-1]
            if not width.is_concrete() or width.concrete() != arguments[0].GetShape()[-1]:
                self._found(_PARTIAL_REINTERPRET)
        elif name == "Cast":
            self._cast(arguments)
        elif name.lower() in ARITHMETIC and results and results[0].GetDataType() == pypto.DT_BF16:
            if self._bf16_results.intersection(operands):
                self._found(_BF16_CHAIN, compensable=True)
            self._bf16_results.add(self._tracer.buffer(results[0]))
        for tensor in results:
            self._written_in[self._tracer.buffer(tensor)] = tuple(self._tracer.loops)

    def _cast(self, arguments: Sequence[Any]) -> None:
        settings = " ".join(map(str, arguments[1:]))
        if "DT_FP8" in settings or "DT_HF8" in settings:
            self._found(_FP8)
        if "DT_INT8" in settings and "SaturationMode.ON" in settings:
            self._found(_SATURATION, compensable=True)
        if "CAST_ROUND" in settings and "INT" in str(arguments[1]):
            self._found(_TIES, compensable=True)

    def _found(self, text: tuple[str, str], compensable: bool = False, site: Site | None = None) -> None:
        self._tracer.launch.add_limit(InterpreterLimit(*text, site or current_site(), compensable))


def limit_behind(error_text: str, launch: Trace, site: Site | None) -> InterpreterLimit | None:
    """The known limit of the interpreter that raised this error, if it is one."""
    seen = next((limit for limit in launch.limits if limit.stretches_blocks), None)
    if "OpError" in error_text and seen:
        return seen
    if "OpError" in error_text and _SIZES_DIFFER.search(error_text):
        return InterpreterLimit(*_TAIL_MISMATCH, site)
    if _NOT_IMPLEMENTED.search(error_text) or any(
        re.match("Conv|Maxpool|Shmem", name) for name, _ in launch.operations
    ):
        return InterpreterLimit(*_MISSING, site) if "OpError" in error_text or "Errcode: FB" in error_text else None
    return None


def fp8_output(site: Site | None) -> InterpreterLimit:
    return InterpreterLimit(*_FP8, site)
