"""The reference for moe_top_k, in plain torch."""

import torch


def moe_top_k_golden(logits: torch.Tensor, top_k: int = 8) -> tuple[torch.Tensor, torch.Tensor]:
    best, ids = torch.topk(logits.float(), top_k, dim=-1)
    weights = torch.softmax(best, dim=-1)
    return weights, ids.int()
