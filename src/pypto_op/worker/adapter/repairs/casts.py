"""Casts as the device rounds and saturates them, by PyPTO's page on `cast`. The interpreter does neither."""

from collections.abc import Callable
from typing import Any

import pypto
import torch

from pypto_op.worker.adapter.calculator import Callbacks, Operand
from pypto_op.worker.adapter.dtypes import torch_dtype
from pypto_op.worker.adapter.repairs import limits
from pypto_op.worker.adapter.repairs.valid_shapes import with_valid_shape
from pypto_op.worker.adapter.tracing.hooks import current_site
from pypto_op.worker.adapter.tracing.observers import Observer
from pypto_op.worker.adapter.tracing.tails import is_whole, valid_shape

# Only these wrap round unless saturation is asked for. All others always saturate.
_MAY_WRAP = {
    *((torch.float16, target) for target in (torch.uint8, torch.int8, torch.int16)),
    (torch.float32, torch.int16),
    (torch.int64, torch.int32),
    (torch.int32, torch.int16),
}
_TO_INTEGER: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "CAST_RINT": torch.round,
    "CAST_ROUND": lambda x: torch.where(x.frac().abs() == 0.5, x.trunc() + x.sign(), x.round()),
    "CAST_FLOOR": torch.floor,
    "CAST_CEIL": torch.ceil,
}
_NEAREST = ("CAST_NONE", "CAST_RINT")
_USUAL_FLOATS = {torch.float32, torch.float16, torch.bfloat16}
_BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32}


class Casts(Observer):
    def __init__(self, callbacks: Callbacks) -> None:
        self._callbacks = callbacks

    def record(self, name: str, proceed: Callable[..., Any], *arguments: Any) -> Any:
        if name == "Cast":
            return self._cast(*arguments) or proceed(*arguments)
        if name == "View" and len(arguments) == 2:
            return _reinterpret(proceed, *arguments)
        return proceed(*arguments)

    def _cast(self, tensor: Any, dtype: Any, mode: Any = pypto.CastMode.CAST_NONE, saturation: Any = None) -> Any:
        """None if the interpreter is right."""
        pair = torch_dtype(tensor.GetDataType()), torch_dtype(dtype)
        if None in pair:
            raise limits.packed_cast((dtype if pair[0] else tensor.GetDataType()).name, current_site())
        mode = pypto.CastMode.CAST_NONE if pair == (torch.int32, torch.float16) else mode  # it has no other
        if torch.bool in pair or (mode.name in _NEAREST and (pair[0] == pair[1] or _USUAL_FLOATS.issuperset(pair))):
            return None
        wraps = pair in _MAY_WRAP and saturation != pypto.SaturationMode.ON

        def compute(result: Operand, source: Operand, _: int) -> None:
            target = result.tensor()
            target.copy_(convert(source.tensor(), target.dtype, mode.name, wraps))

        return self._callbacks.cast(tensor, dtype, compute)


def convert(values: torch.Tensor, dtype: torch.dtype, mode: str, wraps: bool) -> torch.Tensor:
    if dtype.is_floating_point:
        return _TO_INTEGER.get(mode, torch.trunc)(values) if values.dtype == dtype else _round(values, dtype, mode)
    if values.is_floating_point():
        whole = _TO_INTEGER.get(mode, torch.trunc)(values.double())
        whole = whole.nan_to_num(0, 0, 0) if wraps else whole.nan_to_num(0)
        values = torch.where(whole >= 2.0**63, 2**63 - 1, whole.clamp(-(2.0**63), 2.0**63).long())
    bounds = torch.iinfo(dtype)
    return (values if wraps else values.long().clamp(bounds.min, min(bounds.max, 2**63 - 1))).to(dtype)


def _round(values: torch.Tensor, dtype: torch.dtype, mode: str) -> torch.Tensor:
    """To a float. The mode chooses between the two neighbours in `dtype`, not between integers."""
    exact = values.double()
    if dtype.itemsize == 1:
        exact = exact.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max)
    nearest = exact.to(dtype)
    if mode in _NEAREST:
        return nearest
    # The next bit pattern is the next float away from zero.
    inner = nearest.view(_BITS[dtype.itemsize]) - (nearest.double().abs() > exact.abs()).to(_BITS[dtype.itemsize])
    short_by, over_by = (exact - inner.view(dtype).double()).abs(), ((inner + 1).view(dtype).double() - exact).abs()
    goes_out = {
        "CAST_ROUND": (over_by <= short_by) | nearest.double().isinf(),
        "CAST_FLOOR": exact < 0,
        "CAST_CEIL": exact > 0,
        "CAST_ODD": inner % 2 == 0,
    }.get(mode, False)
    return (inner + ((short_by > 0) & goes_out).to(inner.dtype)).view(dtype)


def _reinterpret(proceed: Callable[..., Any], tensor: Any, dtype: Any) -> Any:
    """`view(dtype=...)`. The interpreter copies the valid bytes as if they were contiguous, so make them all valid."""
    block, valid = tensor.GetShape(), valid_shape(tensor)
    if min(block) < 0 or is_whole(tensor):
        return proceed(tensor, dtype)
    whole = proceed(with_valid_shape(tensor, block), dtype)
    return with_valid_shape(whole, [*valid[:-1], valid[-1] * whole.GetShape()[-1] // block[-1]])
