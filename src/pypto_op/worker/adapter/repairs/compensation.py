"""Applying the workaround for each rounding misjudgement, to learn whether it alone explains a mismatch.

A run that passes this way is never reported as a pass; it only turns "wrong" into "cannot judge".
"""

import functools
from collections.abc import Callable
from typing import Any

import pypto

ARITHMETIC = {
    *("add", "sub", "mul", "div", "neg", "abs", "exp", "log", "sqrt", "rsqrt", "reciprocal", "pow"),
    *("maximum", "minimum", "relu", "sum", "amax", "amin"),
}


def install() -> None:
    cast = pypto.cast
    for name in ARITHMETIC:
        setattr(pypto, name, _in_fp32(getattr(pypto, name), cast))
    pypto.cast = _as_on_device(cast)


def _in_fp32(operation: Callable[..., Any], cast: Callable[..., Any]) -> Callable[..., Any]:
    def is_bf16(value: Any) -> bool:
        return isinstance(value, pypto.Tensor) and value.dtype == pypto.DT_BF16

    def widen(value: Any) -> Any:
        if not is_bf16(value):
            return value
        identity, unrounded = getattr(value, "unrounded", (None, None))
        return unrounded if identity == value.id else cast(value, pypto.DT_FP32)  # `move` gives a new id

    @functools.wraps(operation)
    def widened(*args: Any, **kwargs: Any) -> Any:
        if not any(map(is_bf16, args)):
            return operation(*args, **kwargs)
        unrounded = operation(*map(widen, args), **kwargs)
        result = cast(unrounded, pypto.DT_BF16)
        result.unrounded = result.id, unrounded
        return result

    return widened


def _as_on_device(stock: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(stock)
    def cast(tensor: Any, dtype: Any, *args: Any, **kwargs: Any) -> Any:
        settings = " ".join(map(str, [dtype, *args, *kwargs.values()]))
        if "CAST_ROUND" in settings and "INT" in str(dtype):
            wide = stock(tensor, pypto.DT_FP32)
            tensor = stock(pypto.sign(wide) * pypto.floor(pypto.abs(wide) + 0.5), tensor.dtype)
        if "DT_INT8" in settings and "SaturationMode.ON" in settings:
            tensor = pypto.clip(tensor, -128.0, 127.0)
        return stock(tensor, dtype, *args, **kwargs)

    return cast
