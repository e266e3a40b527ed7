"""The same values in memory that is not contiguous, as a model's slices and transposes are."""

from collections.abc import Mapping
from typing import Any

import torch

from pypto_op.spec.cases import ANY_TENSOR


def rearranged(inputs: Mapping[str, Any], layouts: Mapping[str, str]) -> dict[str, torch.Tensor]:
    """Those of the inputs that `layouts` changes."""
    wanted = {name: layouts.get(name, layouts.get(ANY_TENSOR)) for name in inputs}
    return {
        name: _transposed(value) if wanted[name] == "transposed" else _strided(value)
        for name, value in inputs.items()
        if wanted[name] and torch.is_tensor(value) and value.dim() > 1
    } | {
        name: torch.stack([torch.zeros_like(value), value], -1)[:, 1]
        for name, value in inputs.items()
        if layouts.get(name) == "strided" and torch.is_tensor(value) and value.dim() == 1
    }


def _transposed(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.mT.contiguous().mT


def _strided(tensor: torch.Tensor) -> torch.Tensor:
    """The second half of a wider tensor, as a split of a fused projection gives."""
    return torch.cat([torch.zeros_like(tensor), tensor], -1)[..., tensor.shape[-1] :]
