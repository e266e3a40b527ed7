"""Python functions that run inside PyPTO's interpreter, in place of one view or cast, or of an entry of its calculator.

The graph has no room for them, so a view carries a function's number in an offset far past any tensor, and a cast
in its mode. calculator_hooks.cpp sees those numbers when the interpreter reaches the operation.
"""

import contextlib
import ctypes
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import pypto
import torch

from pypto_op.worker.adapter import native
from pypto_op.worker.adapter.dtypes import torch_dtype
from pypto_op.worker.adapter.tracing.hooks import unobserved
from pypto_op.worker.adapter.versions import native_scalar, scalar

_VIEW_MARK, _CAST_MARK = 1 << 44, 256
_FAILED, _COMPUTED, _LEFT_TO_CALCULATOR = range(3)
_TENSOR, _REAL = 0, 1  # the kinds of a value; any other is whole


class Operand(ctypes.Structure):
    """A tensor of the interpreter's, for as long as the function runs."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("data", "origin")),
        *((name, ctypes.c_int64) for name in ("rank", "offset", "dtype")),
        *((name, ctypes.POINTER(ctypes.c_int64)) for name in ("raw_shape", "shape", "stride")),
    )

    @property
    def nbytes(self) -> int:
        return int(math.prod(self.raw_shape[: self.rank]) * pypto.bytes_of(pypto.DataType(self.dtype)))

    def tensor(self) -> torch.Tensor:
        """The valid part."""
        elements = bytes_at(self.data, self.nbytes).view(torch_dtype(pypto.DataType(self.dtype)) or torch.uint8)
        return elements.as_strided(self.shape[: self.rank], self.stride[: self.rank], self.offset)


class _Value(ctypes.Structure):
    _fields_ = (("kind", ctypes.c_int64), ("tensor", Operand), ("real", ctypes.c_double), ("whole", ctypes.c_int64))

    def get(self) -> torch.Tensor | float | None:
        """None for an optional tensor that was left out."""
        if self.kind == _TENSOR:
            return self.tensor.tensor() if self.tensor.data else None
        return float(self.real) if self.kind == _REAL else int(self.whole)


# It takes the entry's arguments, outputs first, and returns NotImplemented to leave the work to the calculator.
Entry = Callable[..., object]
Function = Callable[[Operand, Operand, int], object]  # takes the result, the source and a run-time scalar


class Callbacks:
    """Those of one launch. Tensors are PyPTO's native objects."""

    _current: ClassVar["Callbacks"]

    def __init__(self) -> None:
        self.error: Exception | None = None  # the interpreter only learns that there was one
        self.entries: dict[str, Entry] = {}  # by name; calculator_hooks.cpp lists those that can be taken over
        self._functions: list[Function] = []
        Callbacks._current = self
        _install()

    def view(self, source: Any, block: Sequence[int], valid: Sequence[Any], function: Function, number: Any = 0) -> Any:
        """A new tensor that `function` fills. It is given the value of the symbolic `number`."""
        self._functions.append(function)
        offsets = [0] * (len(block) - 1) + [scalar(number) + len(self._functions) * _VIEW_MARK]
        return unobserved.View(source, block, list(map(native_scalar, valid)), list(map(native_scalar, offsets)))

    def visit(self, source: Any, function: Callable[[Operand], object]) -> None:
        """Show `source` to `function`."""
        corner = [1] * source.Dim()
        seen = self.view(source, corner, corner, lambda _, operand, __: function(operand))
        unobserved.PrintIf(native_scalar(0), "", [seen], [])  # or PyPTO would drop the view as unused

    def cast(self, source: Any, dtype: Any, function: Function) -> Any:
        self._functions.append(function)
        return unobserved.Cast(source, dtype, pypto.CastMode(_CAST_MARK + len(self._functions) - 1))

    def _call(self, index: int, number: int, result: Any, source: Any) -> bool:
        try:
            self._functions[index](result.contents, source.contents, number)
        except Exception as error:
            self.error = error
        return self.error is None

    def _handle(self, name: bytes, values: Any, count: int) -> int:
        try:
            entry = self.entries.get(name.decode())
            is_left = not entry or entry(*(value.get() for value in values[:count])) is NotImplemented
        except Exception as error:
            self.error = error
            return _FAILED
        return _LEFT_TO_CALCULATOR if is_left else _COMPUTED


def bytes_at(address: int, count: int) -> torch.Tensor:
    if not count:
        return torch.empty(0, dtype=torch.uint8, device="cpu")
    return torch.frombuffer((ctypes.c_char * count).from_address(address), dtype=torch.uint8)


def track_origins(on: bool) -> None:
    """While this is on, `Operand.origin` is the address of the tensor of which a loop body sees a copy."""
    native.load_calculator().hooks_track_origins(on)


@contextlib.contextmanager
def outlasting_failed_copies(on: bool) -> Iterator[None]:
    """A view or an assemble that leaves its tensor then raises only at the end, so that its probe still runs."""
    native.load_calculator().hooks_outlast_failed_copies(on)
    try:
        yield
    finally:
        has_failed = native.load_calculator().hooks_outlast_failed_copies(False)
    if has_failed:
        raise RuntimeError("PyPTO's interpreter could not copy a block")


@functools.cache
def _install() -> object:
    """The cache keeps the C functions alive."""
    operand = ctypes.POINTER(Operand)
    signature = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_int64, ctypes.c_int64, operand, operand)
    callback = signature(lambda *arguments: Callbacks._current._call(*arguments))
    signature = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(_Value), ctypes.c_int64)
    handler = signature(lambda *arguments: Callbacks._current._handle(*arguments))
    native.load_calculator().hooks_install(callback, handler)
    return callback, handler
