"""Entries of the calculator whose values are not the device's. spec/conformance has a case and a source for each."""

import functools
from collections.abc import Callable
from typing import Any

import pypto
import torch
from torch import Tensor

from pypto_op.worker.adapter.calculator import Callbacks, Entry, Operand
from pypto_op.worker.adapter.tracing.hooks import unobserved
from pypto_op.worker.adapter.tracing.observers import Observer
from pypto_op.worker.checks import poison
from pypto_op.worker.checks.trace import Trace


def entries(chip: str, launch: Trace) -> dict[str, Entry]:
    everywhere: dict[str, Entry] = {
        "Expm1": lambda out, x: out.copy_(x.float().exp() - 1),
        "Round": _round,
        "PReLU": _prelu,
        "Pad": _pad,
        "TopK": lambda values, indices, x, k, axis, descending: _sort(values, indices, x, axis, descending),
        "Sort": _sort,
        "Dequantize": _dequantize,
        **dict.fromkeys(("WhereTS", "WhereST", "WhereSS"), _where),
        **{
            f"Empty {name}": functools.partial(_reduce_nothing, launch, name)
            for name in ("sum", "prod", "amax", "amin")
        },
    }
    on_a2: dict[str, Entry] = {
        **dict.fromkeys(("Fmod", "FmodS"), functools.partial(_rest, torch.trunc)),
        **dict.fromkeys(("Remainder", "RemainderS"), functools.partial(_remainder, launch)),
        "RemainderRS": lambda out, divisor, dividend, _: _remainder(launch, out, dividend, divisor),
    }
    return everywhere if chip == "A5" else everywhere | on_a2


def _reduce_nothing(launch: Trace, name: str, out: Tensor, x: Tensor) -> None:
    """A device returns at once from a row of no valid elements, and leaves the result as it found it."""
    if out.numel():
        message = (
            f"{name} is given a block with no valid elements, and leaves stale memory on a device; skip that block"
        )
        launch.report_at_each(name, "uninitialized-read", "hint", message)
        poison.fill(out)


def _round(out: Tensor, x: Tensor, decimals: int) -> None:
    scaled = (x.float() * 10.0**decimals).round() / 10.0**decimals
    out.copy_(scaled if out.is_floating_point() else scaled.round())


def _prelu(out: Tensor, x: Tensor, weight: Tensor) -> None:
    out.copy_(torch.where(x >= 0, x, x * weight.reshape(-1, *[1] * (x.dim() - 2))))


def _pad(out: Tensor, x: Tensor, value: float) -> None:
    kept = tuple(slice(min(sizes)) for sizes in zip(out.shape, x.shape, strict=True))
    out.copy_(torch.tensor(value, dtype=torch.float64, device="cpu"))[kept] = x[kept]


def _sort(values: Tensor, indices: Tensor, x: Tensor, axis: int, descending: int) -> None:
    """Ties keep their order. A top-k's outputs are shorter than its input."""
    keys = x if x.is_floating_point() else x.long()
    ordered = keys.sort(stable=True, dim=axis, descending=bool(descending))
    for out, result in zip((values, indices), ordered, strict=True):
        count = min(out.shape[axis], result.shape[axis])
        out.narrow(axis, 0, count).copy_(result.narrow(axis, 0, count))


def _dequantize(out: Tensor, x: Tensor, scale: Tensor, zero_points: Tensor | None) -> None:
    def by_row(factor: Tensor) -> Tensor:
        return factor if factor.dim() == x.dim() else factor.unsqueeze(-1)

    out.copy_((x.float() - (0 if zero_points is None else by_row(zero_points))) * by_row(scale))


def _where(out: Tensor, condition: Tensor, if_true: Any, if_false: Any) -> object:
    """The calculator reads an integer scalar as a float."""
    if out.is_floating_point() or condition.dtype != torch.bool:
        return NotImplemented
    return out.copy_(torch.where(condition, if_true, if_false))


def _remainder(launch: Trace, out: Tensor, dividend: Any, divisor: Any, *_: int) -> object:
    sizes = (torch.as_tensor(each, device="cpu").double().abs() for each in (dividend, divisor))
    if not out.is_floating_point() and any((size > 2**24).any() for size in sizes):
        message = "remainder is given an integer beyond 2**24, where a device promises no accuracy; reduce it first"
        launch.report_at_each("remainder", "inexact-range", "warning", message)
    return _rest(torch.floor, out, dividend, divisor)


def _rest(rounded: Callable[[Tensor], Tensor], out: Tensor, dividend: Any, divisor: Any, *_: int) -> object:
    """An A2 subtracts a multiple of the divisor, which it finds from the quotient in fp32."""
    if not out.is_floating_point():
        return NotImplemented
    x, y = (torch.as_tensor(each, dtype=torch.float32, device="cpu") for each in (dividend, divisor))
    rest = x - rounded(x / y) * y
    return out.copy_(torch.where(rest * y < 0, rest + y, rest) if rounded is torch.floor else rest)


class MissingOperations(Observer):
    """Those that some interpreters lack, made from others."""

    def __init__(self, callbacks: Callbacks) -> None:
        self._callbacks = callbacks

    def record(self, name: str, proceed: Callable[..., Any], *arguments: Any) -> Any:
        if name == "Axpy":
            y, x, alpha = arguments
            return unobserved.Add(y, unobserved.Mul(x, unobserved.Element(x.GetDataType(), alpha)))
        return self._position(name.lower(), *arguments) if name in ("ArgMax", "ArgMin") else proceed(*arguments)

    def _position(self, name: str, tensor: Any, axis: int, keepdim: bool) -> Any:
        def spread(result: Operand, source: Operand, _: int) -> None:
            if source.tensor().numel():
                result.tensor().copy_(getattr(source.tensor(), name)(axis, keepdim=True))

        return unobserved.Amax(self._callbacks.cast(tensor, pypto.DT_INT32, spread), axis, keepdim)
