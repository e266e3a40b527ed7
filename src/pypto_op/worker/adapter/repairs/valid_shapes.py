"""Elementwise operations whose operands differ in their valid shapes, as on a tail block.

The compiler gives the result, on each axis, the first valid size that is not a constant, or else the least
(`ElewiseInferFunc`). From 9.1 on, the commonest operations keep their first operand's instead (`binary.h`).
The device computes that much, whatever the other operands hold there. The interpreter raises.
"""

from collections.abc import Callable, Sequence
from typing import Any

from pypto_op.worker.adapter.calculator import Callbacks, Operand
from pypto_op.worker.adapter.tracing.hooks import current_site, unobserved
from pypto_op.worker.adapter.tracing.observers import Observer
from pypto_op.worker.adapter.tracing.tails import is_whole, valid_shape
from pypto_op.worker.adapter.tracing.tracer import tensors_in
from pypto_op.worker.adapter.versions import internals, native_scalar, scalar
from pypto_op.worker.checks import poison
from pypto_op.worker.checks.trace import Trace

_ELEMENTWISE = {
    *("Add", "Sub", "Mul", "Div", "CeilDiv", "FloorDiv", "Fmod", "Remainder", "Gcd", "Pow", "Hypot", "Atan2"),
    *("Maximum", "Minimum", "Clip", "CopySign", "ExpandExpDif", "Compare", "Where", "LogicalAnd"),
    *("BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseLeftShift", "BitwiseRightShift", "ScalarSub", "ScalarDiv"),
}
_AS_THEIR_FIRST_OPERAND = {"Add", "Sub", "Mul", "Div", "Maximum", "Minimum", "Where"}


class ValidShapes(Observer):
    def __init__(self, callbacks: Callbacks, launch: Trace) -> None:
        self._callbacks, self._launch = callbacks, launch
        self._of_one_block: dict[str, Callable[..., Any]] = {
            "cumsum": _cumsum,
            "Var": self._var,
            "Expand": self._expand,
        }

    def record(self, name: str, proceed: Callable[..., Any], *arguments: Any) -> Any:
        repair = self._of_one_block.get(name)
        if repair and min(arguments[0].GetShape()) > 0:
            return repair(proceed, *arguments)
        operands = [tensor for tensor in tensors_in(arguments) if not tensor.IsEmpty()] if name in _ELEMENTWISE else []
        if len(operands) < 2 or any(size < 0 for tensor in operands for size in tensor.GetShape()):
            return proceed(*arguments)
        fitted = {id(tensor): tensor for tensor in operands}
        is_recorded = all(tensor.GetValidShape() for tensor in operands)
        follows_first = is_recorded and name in _AS_THEIR_FIRST_OPERAND and not internals.reinfers_valid_shapes
        for axis in range(-max(tensor.Dim() for tensor in operands), 0):
            sizes = [tensor.GetShape()[axis] if -axis <= tensor.Dim() else 1 for tensor in operands]
            spanning = [tensor for tensor, size in zip(operands, sizes, strict=True) if size == max(sizes)]
            valid = [valid_shape(tensor)[axis] for tensor in spanning if -axis <= tensor.Dim()]
            symbolic = [size for size in valid if not size.is_concrete()]
            wanted = symbolic[0] if symbolic else min(valid, key=lambda size: size.concrete())
            wanted = valid[0] if follows_first else wanted
            for tensor in spanning if max(sizes) > 1 else ():
                fitted[id(tensor)] = self._fit(fitted[id(tensor)], axis, wanted)
        return proceed(*(fitted.get(id(argument), argument) for argument in arguments))

    def _var(self, proceed: Callable[..., Any], tensor: Any, axes: Sequence[int], correction: float, keep: bool) -> Any:
        """It expands the mean to whole blocks, and divides by the block's length even where that is a tail."""
        reduced, valid = {axis % tensor.Dim() for axis in axes} or set(range(tensor.Dim())), valid_shape(tensor)
        if is_whole(tensor):
            return proceed(tensor, axes, correction, keep)
        for axis, size in enumerate(tensor.GetShape()):
            tensor = self._fit(tensor, axis, scalar(size))
        kept = [1 if axis in reduced else size for axis, size in enumerate(valid) if keep or axis not in reduced]
        return with_valid_shape(proceed(tensor, axes, correction, keep), kept or [1])

    def _expand(self, proceed: Callable[..., Any], tensor: Any, shape: Sequence[int], valid: Sequence[Any]) -> Any:
        """The result is as valid as it is said to be, which by default is whole, whatever the source is."""
        if internals.reinfers_valid_shapes and list(shape) == list(tensor.GetShape()) and not valid:
            return with_valid_shape(tensor, valid_shape(tensor))  # the compiler drops it
        for axis, (own, size, wanted) in enumerate(zip(tensor.GetShape(), shape, valid or shape, strict=False)):
            if own == size > 1:
                tensor = self._fit(tensor, axis, scalar(wanted))
        return proceed(tensor, shape, valid)

    def _fit(self, tensor: Any, axis: int, wanted: Any) -> Any:
        valid = valid_shape(tensor)
        own, valid[axis] = valid[axis], wanted
        if str(own) == str(wanted):
            return tensor
        if str(own) == str(tensor.GetShape()[axis]):
            return with_valid_shape(tensor, valid)
        return with_poison(self._callbacks, self._launch, tensor, valid, axis, own)


def _cumsum(proceed: Callable[..., Any], tensor: Any, *rest: Any) -> Any:
    """Its own casts lose the valid shape."""
    return with_valid_shape(proceed(with_valid_shape(tensor, tensor.GetShape()), *rest), valid_shape(tensor))


def with_poison(callbacks: Callbacks, launch: Trace, tensor: Any, valid: Sequence[Any], axis: int, filled: Any) -> Any:
    """A device has stale memory past the first `filled` elements of the axis."""
    site = current_site()

    def poison_padding(result: Operand, source: Operand, size: int) -> None:
        padding = result.tensor().copy_(source.tensor()).movedim(axis, 0)[max(size, 0) :]
        poison.fill(padding)
        if padding.numel() and site and site not in launch.padding_reads:
            launch.padding_reads.append(site)

    return callbacks.view(tensor, tensor.GetShape(), valid, poison_padding, filled)


def with_valid_shape(tensor: Any, valid: Sequence[Any]) -> Any:
    origin = [native_scalar(0)] * tensor.Dim()
    return unobserved.View(tensor, tensor.GetShape(), list(map(native_scalar, valid)), origin)
