"""`full` of a scalar that is known only at run time, and `tensor[i] = scalar`. The interpreter writes zeros."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from pypto_op.worker.adapter.calculator import Callbacks, Operand
from pypto_op.worker.adapter.tracing.hooks import unobserved
from pypto_op.worker.adapter.tracing.observers import Observer


class RunTimeScalars(Observer):
    def __init__(self, callbacks: Callbacks) -> None:
        self._callbacks = callbacks

    def record(self, name: str, proceed: Callable[..., Any], *arguments: Any) -> Any:
        if name == "Full" and isinstance(arguments[0], unobserved.SymbolicScalar):
            return self._full(*arguments)
        if name == "SetTensorData":
            value, offsets, target = arguments
            return unobserved.Assemble(self._full(value, target.GetDataType(), [1] * target.Dim()), offsets, target)
        return proceed(*arguments)

    def _full(self, value: Any, dtype: Any, block: Sequence[int], valid: Sequence[Any] = ()) -> Any:
        def fill(result: Operand, _: Operand, number: int) -> None:
            result.tensor().copy_(torch.tensor(number, device="cpu"))

        zeros = unobserved.Full(unobserved.Element(dtype, 0), dtype, block, [])
        return self._callbacks.view(zeros, block, valid or block, fill, value)
