"""The reference for paged_attention, in plain torch."""

import torch


def paged_attention_golden(
    q: torch.Tensor, k_cache: torch.Tensor, v_cache: torch.Tensor, block_table: torch.Tensor, seq_lens: torch.Tensor
) -> torch.Tensor:
    group = q.shape[1] // k_cache.shape[2]
    out = torch.empty_like(q)
    for b, length in enumerate(seq_lens.tolist()):
        k = k_cache[block_table[b]].flatten(0, 1)[:length].float().repeat_interleave(group, dim=1)
        v = v_cache[block_table[b]].flatten(0, 1)[:length].float().repeat_interleave(group, dim=1)
        scores = torch.einsum("hd,nhd->hn", q[b].float(), k) * q.shape[2] ** -0.5
        attended = torch.einsum("hn,nhd->hd", scores.softmax(dim=-1), v)
        out[b] = attended
    return out
