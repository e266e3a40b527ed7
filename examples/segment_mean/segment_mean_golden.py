"""The reference for segment_mean, in plain torch."""

import torch


def segment_mean_golden(x: torch.Tensor, cu_seqlens: torch.Tensor) -> torch.Tensor:
    lengths = cu_seqlens.diff()
    sums = torch.stack([segment.float().sum(dim=0) for segment in x.split(lengths.tolist())])
    means = sums / lengths.clamp(min=1)[:, None]
    return means.to(x.dtype)
