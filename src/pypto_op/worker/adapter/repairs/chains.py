"""Chains of 16-bit arithmetic. The interpreter rounds after each step.

The compiler's AutoCast pass computes the operations that the chip lacks for a dtype in fp32, and hands the unrounded
result to the next such operation of the same loop body. In any other, a scalar is rounded to 16 bits like the tensor.
"""

from collections.abc import Callable
from typing import Any

import pypto
import torch

from pypto_op.worker.adapter.dtypes import torch_dtype
from pypto_op.worker.adapter.tracing.hooks import unobserved
from pypto_op.worker.adapter.tracing.observers import Observer
from pypto_op.worker.adapter.tracing.tracer import tensors_in
from pypto_op.worker.adapter.versions import internals


class Chains(Observer):
    def __init__(self) -> None:
        self._unrounded: dict[int, tuple[Any, Any]] = {}  # by id, with the tensor, which keeps the id unique

    def change_scope(self) -> None:
        self._unrounded.clear()

    def record(self, name: str, proceed: Callable[..., Any], *arguments: Any) -> Any:
        operands = [tensor for tensor in tensors_in(arguments) if not tensor.IsEmpty()]
        narrow = [each for each in operands if name in internals.widened.get(each.GetDataType().name, ())]
        if not narrow:
            self._forget_what_changes(name, arguments)
            return proceed(*map(_as_compiled, arguments))
        dtype = narrow[0].GetDataType()
        unrounded = proceed(*(self._widen(argument, dtype) for argument in arguments))
        result = unobserved.Cast(unrounded, dtype)
        self._unrounded[id(result)] = result, unrounded
        return result

    def _widen(self, value: Any, dtype: Any) -> Any:
        if isinstance(value, unobserved.Element) and value._get_data_type() == dtype:
            return unobserved.Element(pypto.DT_FP32, value._get_float_data())
        if not isinstance(value, unobserved.Tensor) or value.IsEmpty() or value.GetDataType() != dtype:
            return value
        known = self._unrounded.get(id(value))
        return known[1] if known else unobserved.Cast(value, pypto.DT_FP32)

    def _forget_what_changes(self, name: str, arguments: Any) -> None:
        if name == "Move":
            target, source = arguments
            known = self._unrounded.get(id(source))
            self._unrounded.pop(id(target), None)
            if known:
                self._unrounded[id(target)] = target, known[1]
        elif name.endswith("_") or name.startswith(("Scatter", "IndexAdd", "Axpy")):  # these may work in place
            self._unrounded.pop(id(arguments[0]), None)


def _as_compiled(value: Any) -> Any:
    dtype = torch_dtype(value._get_data_type()) if isinstance(value, unobserved.Element) else None
    if dtype not in (torch.float16, torch.bfloat16):
        return value
    rounded = torch.tensor(value._get_float_data(), device="cpu").to(dtype)
    return unobserved.Element(value._get_data_type(), float(rounded))
