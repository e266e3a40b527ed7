"""The reference for fused_add_rms_norm, in plain torch."""

import torch


def fused_add_rms_norm_golden(
    x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float = 1e-6
) -> torch.Tensor:
    summed = x.float() + residual.float()
    residual.copy_(summed)
    normed = summed * torch.rsqrt(summed.square().mean(dim=-1, keepdim=True) + eps) * weight.float()
    return normed.to(x.dtype)
