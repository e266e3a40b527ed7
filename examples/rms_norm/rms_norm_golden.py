"""The reference for rms_norm, in plain torch."""

import torch


def rms_norm_golden(x: torch.Tensor, weight: torch.Tensor, eps: float = 1e-6) -> torch.Tensor:
    normed = torch.nn.functional.rms_norm(x.float(), weight.shape, weight.float(), eps)
    return normed.to(x.dtype)
