"""Extreme values for the inputs that are plain data. Indices, masks and inputs with a structure stay as they are."""

import re
from typing import Any

import torch

from pypto_op.spec.manifest import Manifest
from pypto_op.spec.tensors import TensorSpec
from pypto_op.spec.variations import MASK_PATTERNS
from pypto_op.worker.inputs.random_values import mask_of

_NOT_DATA = re.compile(r"mask|index|indices|idx|seq_?lens?|table|^eye|identity", re.IGNORECASE)
_FORMATS = (torch.float32, torch.float16, torch.bfloat16)
LARGE = 100


def apply_pattern(pattern: str, inputs: dict[str, Any], manifest: Manifest) -> dict[str, Any] | None:
    """None where the pattern applies to no input."""
    if pattern in MASK_PATTERNS:
        return _with_masks(pattern == "mostly_true", inputs, manifest)
    data = {name: value for name, value in inputs.items() if is_data(name, value, manifest)}
    ranges = {name: manifest.inputs.get(name, TensorSpec()).bounds() for name in data}
    # With no declared range, an input of one sign is taken for a gate, a scale or a variance, and left alone...
    free = [name for name, value in data.items() if ranges[name] or (value.min() < 0 < value.max())]
    if not free and pattern in ("tiny", "large"):  # ...unless there is nothing else, and its sign is kept
        free = list(data)
    patterns = [pattern] * len(free)
    if pattern == "opposed_offsets":  # so that products of two inputs are all far below zero
        patterns = ["offset", *["negative_offset"] * (len(free) - 1)] if len(free) > 1 else []
    changed = {name: _patterned(each, data[name], ranges[name]) for name, each in zip(free, patterns, strict=False)}
    if all(torch.equal(value, data[name]) for name, value in changed.items()):
        return None
    return {**inputs, **changed}


def _with_masks(is_set: bool, inputs: dict[str, Any], manifest: Manifest) -> dict[str, Any] | None:
    """Only the last element of each row differs, so that whole blocks are masked before any is kept."""
    masks = {}
    for name, spec in manifest.inputs.items():
        if spec.kind == "mask" and torch.is_tensor(old := inputs.get(name)) and old.dim() and old.shape[-1] > 1:
            is_last = torch.arange(old.shape[-1]) == old.shape[-1] - 1
            masks[name] = mask_of((is_last != is_set).expand(old.shape), old.dtype, spec.bounds()).contiguous()
    return {**inputs, **masks} if masks else None


def is_data(name: str, value: Any, manifest: Manifest) -> bool:
    if manifest.inputs.get(name, TensorSpec()).kind:
        return False
    if not isinstance(value, torch.Tensor) or value.dtype not in _FORMATS or _NOT_DATA.search(name):
        return False
    if value.numel() < 2 or not value.isfinite().all() or len(value.unique()) <= min(3, value.numel() // 3):
        return False
    wide = value.float()
    has_unit_rows = value.shape[-1] > 1 and bool(((wide.square().sum(-1) - 1).abs() < 0.02).all())
    return not has_unit_rows and not torch.equal(wide, wide.round())


def _patterned(pattern: str, tensor: torch.Tensor, bounds: tuple[float, float] | None) -> torch.Tensor:
    values = tensor.float()
    is_single = tensor.dtype == torch.float32
    # Past exp's range, and large enough to defeat E[x^2] - E[x]^2, yet fine enough for the format to vary around.
    offset = (1000 if is_single else 128) * (values != 0)  # zeros may be padding, or half of a triangle
    match pattern.partition(":")[0]:
        case "past":  # beyond a bound, or short of a floor
            constant = float(pattern.partition(":")[2])
            values = values * constant / 16 if abs(constant) < 1 else constant * (1.5 + values.abs() / 4)
        case "zeros":
            values = torch.zeros_like(values)
        case "half_zeros":
            values = values * (torch.rand(values.shape, generator=torch.Generator().manual_seed(0)) < 0.5)
        case "tiny":
            values = values * (1e-4 if is_single else 1e-3)
        case "large":
            values = values * LARGE
        case "positive":
            values = values.abs()
        case "negative":
            values = -values.abs()
        case "offset":
            values = values + offset
        case "negative_offset":
            values = values - offset
    limit = torch.finfo(tensor.dtype).max
    low, high = bounds or (-limit, limit)
    if pattern == "large":
        values = values.clamp(max(low, -limit), min(high, limit))
    # Elsewhere a value that would leave its range stays as it was: a gate pinned to zero would hide everything.
    result = values.to(tensor.dtype)
    return torch.where((result.double() < low) | (result.double() > high), tensor, result)
