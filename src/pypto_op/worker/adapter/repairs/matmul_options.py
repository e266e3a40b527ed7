"""A matmul's `extend_params`. The interpreter ignores `trans_mode`, and all but the bias unless int8 becomes fp16."""

from collections.abc import Callable
from typing import Any

import pypto
import torch

from pypto_op.worker.adapter.calculator import Callbacks, Operand
from pypto_op.worker.adapter.repairs import limits
from pypto_op.worker.adapter.tracing.hooks import current_site, unobserved
from pypto_op.worker.adapter.tracing.observers import Observer
from pypto_op.worker.adapter.tracing.tails import valid_shape
from pypto_op.worker.adapter.tracing.tracer import tensors_in

_DROPPED_BITS = 13  # of the 23 in fp32's mantissa, where TF32 has 10


class MatmulOptions(Observer):
    def __init__(self, callbacks: Callbacks) -> None:
        self._callbacks = callbacks

    def record(self, name: str, proceed: Callable[..., Any], *arguments: Any) -> Any:
        options = getattr(arguments[-1], "options", None) if "Matmul" in name else None
        if not options:
            return proceed(*arguments)
        if options.is_scaled:
            if (tensors_in(arguments)[0].GetDataType(), arguments[0]) != (pypto.DT_INT8, pypto.DT_FP16):
                raise limits.scaled_matmul(current_site())
            return proceed(*arguments)
        if options.trans_mode != "CAST_NONE":
            arguments = tuple(self._as_tf32(each, options.trans_mode) for each in arguments)
        product = proceed(*arguments)
        return self._mapped(product, torch.relu) if options.has_relu else product

    def _as_tf32(self, value: Any, mode: str) -> Any:
        def rounded(x: torch.Tensor) -> torch.Tensor:
            bits, half = x.contiguous().view(torch.int32), 1 << (_DROPPED_BITS - 1)
            bias = half if mode == "CAST_ROUND" else half - 1 + ((bits >> _DROPPED_BITS) & 1)  # away from 0, or to even
            return torch.where(x.isfinite(), ((bits + bias) & -(1 << _DROPPED_BITS)).view(torch.float32), x)

        is_fp32 = isinstance(value, unobserved.Tensor) and value.GetDataType() == pypto.DT_FP32
        return self._mapped(value, rounded) if is_fp32 else value

    def _mapped(self, tensor: Any, function: Callable[[torch.Tensor], torch.Tensor]) -> Any:
        def fill(result: Operand, source: Operand, _: int) -> None:
            result.tensor().copy_(function(source.tensor()))

        return self._callbacks.view(tensor, tensor.GetShape(), valid_shape(tensor), fill)
