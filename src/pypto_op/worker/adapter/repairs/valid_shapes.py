"""Elementwise operations whose operands differ in their valid shapes, as on a tail block.

The compiler gives the result, on each axis, the first valid size that is not a constant, or else the least
(`ElewiseInferFunc`). The device computes that much, whatever the other operands hold there. The interpreter raises.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from pypto_op.worker.adapter.calculator import Callbacks, Operand
from pypto_op.worker.adapter.tracing.hooks import unobserved
from pypto_op.worker.adapter.tracing.observers import Observer
from pypto_op.worker.adapter.tracing.tracer import REDUCTIONS, Tracer, tensors_in, valid_shape
from pypto_op.worker.adapter.versions import internals, native_scalar
from pypto_op.worker.checks import poison

_ELEMENTWISE = {
    *("Add", "Sub", "Mul", "Div", "CeilDiv", "FloorDiv", "Fmod", "Remainder", "Gcd", "Pow", "Hypot", "Atan2"),
    *("Maximum", "Minimum", "Clip", "CopySign", "ExpandExpDif", "Compare", "Where", "LogicalAnd"),
    *("BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseLeftShift", "BitwiseRightShift", "ScalarSub", "ScalarDiv"),
}
_KEEP_THEIR_OPERANDS = re.compile("View|Reshape|Move|Assemble|TensorData|Scatter|Atomic|_$")


class ValidShapes(Observer):
    def __init__(self, callbacks: Callbacks) -> None:
        self._callbacks = callbacks

    def record(self, name: str, proceed: Callable[..., Any], *arguments: Any) -> Any:
        if name == "cumsum" and min(arguments[0].GetShape()) > 0:  # its own casts lose the valid shape
            tensor, *rest = arguments
            return with_valid_shape(proceed(with_valid_shape(tensor, tensor.GetShape()), *rest), valid_shape(tensor))
        operands = [tensor for tensor in tensors_in(arguments) if not tensor.IsEmpty()] if name in _ELEMENTWISE else []
        if len(operands) < 2 or any(size < 0 for tensor in operands for size in tensor.GetShape()):
            return proceed(*arguments)
        fitted = {id(tensor): tensor for tensor in operands}
        for axis in range(-max(tensor.Dim() for tensor in operands), 0):
            sizes = [tensor.GetShape()[axis] if -axis <= tensor.Dim() else 1 for tensor in operands]
            spanning = [tensor for tensor, size in zip(operands, sizes, strict=True) if size == max(sizes)]
            valid = [valid_shape(tensor)[axis] for tensor in spanning if -axis <= tensor.Dim()]
            symbolic = [size for size in valid if not size.is_concrete()]
            wanted = symbolic[0] if symbolic else min(valid, key=lambda size: size.concrete())
            for tensor in spanning if max(sizes) > 1 else ():
                fitted[id(tensor)] = self._fit(fitted[id(tensor)], axis, wanted)
        return proceed(*(fitted.get(id(argument), argument) for argument in arguments))

    def _fit(self, tensor: Any, axis: int, wanted: Any) -> Any:
        valid = valid_shape(tensor)
        own, valid[axis] = valid[axis], wanted
        if str(own) == str(wanted):
            return tensor
        if str(own) == str(tensor.GetShape()[axis]):
            return with_valid_shape(tensor, valid)
        return _with_poison(self._callbacks, tensor, valid, axis, own)


class ForgottenValidShapes(Observer):
    """A tail block that another loop's body computed. The compiler takes it for whole, padding and all."""

    def __init__(self, callbacks: Callbacks, tracer: Tracer) -> None:
        self._callbacks, self._tracer = callbacks, tracer

    def record(self, name: str, proceed: Callable[..., Any], *arguments: Any) -> Any:
        if _KEEP_THEIR_OPERANDS.search(name):
            return proceed(*arguments)
        # Where a result keeps its recorded valid shape, the padding shows only along a reduced axis.
        reduced = [arguments[1]] if name in REDUCTIONS and isinstance(arguments[1], int) else []
        return proceed(*self._as_compiled(arguments, None if internals.reinfers_valid_shapes else reduced))

    def _as_compiled(self, value: Any, axes: Sequence[int] | None) -> Any:
        """Whole on the given axes, or on all."""
        if isinstance(value, list | tuple):
            return type(value)(self._as_compiled(each, axes) for each in value)
        if not isinstance(value, unobserved.Tensor) or not self._tracer.is_tail_from_elsewhere(value):
            return value
        buffer, recorded, valid = self._tracer.buffer(value), valid_shape(value), valid_shape(value)
        # Otherwise the recorded shape may be another iteration's.
        is_known = not buffer.replaced and buffer.loops == tuple(self._tracer.loops[: len(buffer.loops)])
        lost = (range(value.Dim()) if axes is None else axes) if self._tracer.has_lost_valid_shape(value) else ()
        for axis in lost:
            valid[axis] = value.GetShape()[axis]
        value = with_valid_shape(value, valid)
        for axis in lost if is_known else ():
            value = _with_poison(self._callbacks, value, valid, axis, recorded[axis])
        return value


def _with_poison(callbacks: Callbacks, tensor: Any, valid: Sequence[Any], axis: int, filled: Any) -> Any:
    """A device has stale memory past the first `filled` elements of the axis."""

    def poison_padding(result: Operand, source: Operand, size: int) -> None:
        values = result.tensor().copy_(source.tensor())
        poison.fill(values.movedim(axis, 0)[max(size, 0) :])

    return callbacks.view(tensor, tensor.GetShape(), valid, poison_padding, filled)


def with_valid_shape(tensor: Any, valid: Sequence[Any]) -> Any:
    origin = [native_scalar(0)] * tensor.Dim()
    return unobserved.View(tensor, tensor.GetShape(), list(map(native_scalar, valid)), origin)
