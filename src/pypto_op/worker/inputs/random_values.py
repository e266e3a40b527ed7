"""A random tensor of each kind that SPEC.md can describe, and whether a given tensor is of its kind."""

import math
import random
from collections.abc import Mapping
from typing import Any

import torch

from pypto_op.errors import UserError
from pypto_op.spec.tensors import TensorSpec

Bounds = tuple[float, float]

_LONGEST_PERMUTATION = 1 << 24


def random_tensor(
    shape: list[int], dtype: torch.dtype, spec: TensorSpec, sizes: Mapping[str, Any], where: str
) -> torch.Tensor:
    bounds = spec.bounds(sizes, where)
    if spec.kind == "mask":
        return mask_of(_mixed_rows(shape), dtype, bounds)
    if dtype == torch.bool:
        return torch.rand(shape) < 0.5
    if dtype.is_complex or (dtype.is_floating_point and spec.kind != "integers"):
        return _floats(shape, dtype, bounds)
    default = (-2, 2) if dtype.is_floating_point else (max(torch.iinfo(dtype).min, -100), 100)
    low, high = map(int, bounds or default)
    if not math.prod(shape):
        return torch.zeros(shape, dtype=dtype)
    if high < low:
        raise UserError(f"{where}: no value lies in its range, which is [{low}, {high}] here")
    if spec.kind == "offsets":
        return _offsets(shape, low, high, where).to(dtype)
    if spec.kind == "indices":
        return _distinct(shape, low, high, where).to(dtype)
    return torch.randint(low, high + 1, shape).to(dtype)


def mask_of(is_set: torch.Tensor, dtype: torch.dtype, bounds: Bounds | None) -> torch.Tensor:
    """A mask holds the two ends of its range."""
    low, high = bounds or (0, 1)
    return torch.where(is_set, float(high), float(low)).to(dtype)


def breach_of_kind(tensor: torch.Tensor, spec: TensorSpec, bounds: Bounds | None) -> str | None:
    """What the values have that their kind rules out."""
    values = tensor.double()
    if spec.kind == "indices" and len(values.unique()) < values.numel():
        return "an index that occurs twice"
    if spec.kind == "offsets" and bounds and values.numel() and values.dim():
        if (values.diff() < 0).any():
            return "offsets that fall"
        if (values[..., 0] != bounds[0]).any() or (values[..., -1] != bounds[1]).any():
            return f"offsets that do not run from {bounds[0]:g} to {bounds[1]:g}"
    if spec.kind == "mask" and len(values.unique()) > 2:
        return "more than two values"
    return "fractions" if spec.kind == "integers" and not values.equal(values.round()) else None


def _floats(shape: list[int], dtype: torch.dtype, bounds: Bounds | None) -> torch.Tensor:
    values = torch.randn(shape, dtype=dtype if dtype.is_complex else torch.float32)
    if bounds and not (bounds[0] <= -6 and bounds[1] >= 6):  # a wide range only limits what --full may try
        low = max(bounds[0], min(bounds[1], 0) - 8)
        values = low + (min(bounds[1], max(low, 0) + 8) - low) * torch.rand(shape)
    return values.to(dtype)


def _mixed_rows(shape: list[int]) -> torch.Tensor:
    """Each row has both values, so that none is masked out whole, whichever of them means that."""
    draws = torch.rand(shape)
    if not shape or not shape[-1]:
        return draws >= 0
    return (draws == draws.amin(-1, keepdim=True)) | ((draws < 0.5) & (draws < draws.amax(-1, keepdim=True)))


def _offsets(shape: list[int], low: int, high: int, where: str) -> torch.Tensor:
    cuts = (shape or [1])[-1] - 2
    if cuts < 0:
        if high > low:
            raise UserError(f"{where}: one offset cannot run from {low} to {high}; give it a shape such as [B + 1]")
        return torch.full(shape, low)

    def row() -> torch.Tensor:
        inner = 1 + _sample(high - low - 1, cuts) if cuts < high - low else torch.randint(high - low + 1, [cuts])
        return torch.cat([torch.tensor([low]), low + inner.sort().values, torch.tensor([high])])

    return torch.stack([row() for _ in range(math.prod(shape[:-1]))]).reshape(shape)


def _sample(bound: int, count: int) -> torch.Tensor:
    """Up to `count` distinct integers below `bound`."""
    if bound <= max(count, _LONGEST_PERMUTATION):
        return torch.randperm(bound)[:count]
    chooser = random.Random(int(torch.randint(1 << 31, ())))
    return torch.tensor(chooser.sample(range(bound), count), dtype=torch.int64)


def _distinct(shape: list[int], low: int, high: int, where: str) -> torch.Tensor:
    """Both ends of the range are among them, since that is where an offset goes wrong."""
    count = math.prod(shape)
    if count > high - low + 1:
        raise UserError(f"{where}: {count} distinct indices do not fit in its range, which is [{low}, {high}] here")
    values = torch.cat([torch.tensor([high, low]), low + 1 + _sample(max(high - low - 1, 0), count)])[:count]
    return values[torch.randperm(count)].reshape(shape)
