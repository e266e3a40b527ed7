"""Operations that take in the padding of a tail block. It is stale memory on a device, and zeros in the interpreter.

A view does so if it states a larger valid shape than its source has. So does an operation on a block that another
loop's body computed, since the compiler takes such a block for whole. So do a `concat` that is more than
stored, a `reshape` that states no valid shape, and an operation that was recorded for another branch's valid shape.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pypto_op.worker.adapter.calculator import Callbacks
from pypto_op.worker.adapter.repairs.valid_shapes import with_poison, with_valid_shape
from pypto_op.worker.adapter.tracing.hooks import unobserved
from pypto_op.worker.adapter.tracing.observers import Observer
from pypto_op.worker.adapter.tracing.tails import Shape, valid_shape, within
from pypto_op.worker.adapter.tracing.tracer import REDUCTIONS, Tracer
from pypto_op.worker.adapter.versions import internals, native_scalar, scalar

_KEEP_THEIR_OPERANDS = re.compile("View|Reshape|Move|Assemble|TensorData|Scatter|Atomic|_$")


class Padding(Observer):
    def __init__(self, callbacks: Callbacks, tracer: Tracer) -> None:
        self._callbacks, self._tracer, self._tails = callbacks, tracer, tracer.tails

    def record(self, name: str, proceed: Callable[..., Any], *arguments: Any) -> Any:
        if name == "View" and len(arguments) == 4:
            source, block, valid, offsets = arguments
            used = list(map(native_scalar, within(valid, block)))
            return proceed(self._as_viewed(source, block, used, offsets), block, used, offsets)
        if name == "View" and len(arguments) == 3 and self._tails.depends_on_branch(arguments[0]):
            return proceed(self._as_compiled(arguments[0], ()), *arguments[1:])
        if name == "Reshape" and self._loses_its_tail(*arguments):
            source, *rest = arguments
            return proceed(self._whole(source, range(source.Dim())), *rest)
        if _KEEP_THEIR_OPERANDS.search(name):
            return proceed(*arguments)
        if name == "Cat":
            return proceed(list(map(self._as_concatenated, arguments[0])), arguments[1])
        if internals.reinfers_valid_shapes:
            return proceed(*self._as_compiled(arguments, None))
        # Where a result keeps its recorded valid shape, the padding shows only along a reduced axis.
        reduced = _reduced_axes(name, arguments)
        return proceed(*(self._as_compiled(each, reduced.get(at, [])) for at, each in enumerate(arguments)))

    def _loses_its_tail(self, source: Any, shape: Sequence[Any], *rest: Any) -> bool:
        """A reshape that makes a copy, and states no valid shape, gives a whole block."""
        return not any(rest) and self._tails.is_tail(source) and list(shape) != list(source.GetShape())

    def _as_concatenated(self, operand: Any) -> Any:
        if not self._tails.is_tail(operand):
            return operand
        if self._tracer.concats.is_next_only_stored:  # so the padding is never stored
            return with_valid_shape(operand, operand.GetShape())
        return self._whole(operand, range(operand.Dim()))

    def _as_viewed(self, source: Any, block: Sequence[int], valid: Sequence[Any], offsets: Sequence[Any]) -> Any:
        if not self._tails.is_tail(source) or not self._is_known(source):
            return source
        sizes = zip(self._tails.filled_shape(source), source.GetShape(), valid, offsets, strict=True)
        widened = [
            axis
            for axis, (own, whole, wanted, offset) in enumerate(sizes)
            if str(own) != str(whole) and (str(own), "0") != (str(scalar(wanted)), str(scalar(offset)))
        ]
        return self._whole(source, widened) if widened else source

    def _as_compiled(self, value: Any, axes: Sequence[int] | None) -> Any:
        """With the compiler's valid shape on the given axes, or on all."""
        if isinstance(value, list | tuple):
            return type(value)(self._as_compiled(each, axes) for each in value)
        if not isinstance(value, unobserved.Tensor) or not self._tails.is_from_elsewhere(value):
            return value
        is_lost = self._tails.has_lost_valid_shape(value)
        compiled = value.GetShape() if is_lost else self._tails.filled_shape(value)
        return self._resized(value, range(value.Dim()) if axes is None else axes, compiled)

    def _whole(self, tensor: Any, axes: Iterable[int]) -> Any:
        return self._resized(tensor, axes, tensor.GetShape())

    def _resized(self, tensor: Any, axes: Iterable[int], sizes: Shape) -> Any:
        """Valid as far as `sizes` on the given axes, and as recorded on the others."""
        valid = valid_shape(tensor)
        for axis in axes:
            valid[axis] = sizes[axis]
        resized = with_valid_shape(tensor, valid)
        for axis, filled in enumerate(self._tails.filled_shape(tensor)) if self._is_known(tensor) else ():
            if str(filled) != str(valid[axis]):
                resized = with_poison(self._callbacks, self._tracer.launch, resized, valid, axis, filled)
        return resized

    def _is_known(self, tensor: Any) -> bool:
        """Otherwise its recorded valid shape may be another iteration's."""
        buffer = self._tracer.buffer(tensor)
        if buffer in self._tails.computed_here or self._tails.depends_on_branch(tensor):
            return True
        is_in_scope = buffer.loops == tuple(self._tracer.loops[: len(buffer.loops)])
        return is_in_scope and not buffer.replaced and not buffer.is_workspace


def _reduced_axes(name: str, arguments: Sequence[Any]) -> dict[int, list[int]]:
    """By the position of the operand."""
    if name in ("Matmul", "BatchMatmul"):
        left_is_transposed, right_is_transposed = arguments[3:5]
        return {1: [-2 if left_is_transposed else -1], 2: [-1 if right_is_transposed else -2]}
    return {0: [arguments[1]]} if name in REDUCTIONS and isinstance(arguments[1], int) else {}
