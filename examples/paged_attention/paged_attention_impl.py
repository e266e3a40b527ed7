"""paged_attention in PyPTO: decode attention with an online softmax, one page at a time."""

import pypto
import torch

HKV, GROUP, D, PAGE = 2, 4, 128, 64


@pypto.frontend.jit
def paged_attention_kernel(
    q: pypto.Tensor([pypto.DYNAMIC, D], pypto.DT_BF16),
    k_cache: pypto.Tensor([pypto.DYNAMIC, HKV * D], pypto.DT_BF16),
    v_cache: pypto.Tensor([pypto.DYNAMIC, HKV * D], pypto.DT_BF16),
    block_table: pypto.Tensor([pypto.DYNAMIC, pypto.DYNAMIC], pypto.DT_INT32),
    seq_lens: pypto.Tensor([pypto.DYNAMIC], pypto.DT_INT32),
    out: pypto.Tensor([pypto.DYNAMIC, D], pypto.DT_BF16),
):
    pypto.set_cube_tile_shapes([16, 16], [128, 128], [64, 64])
    pypto.set_vec_tile_shapes(16, 128)
    for b in pypto.loop(seq_lens.shape[0], name="sequences", idx_name="b"):
        length = seq_lens[b]
        for h in pypto.loop(HKV, name="heads", idx_name="h"):
            first_row = (b * HKV + h) * GROUP
            row_max = pypto.full([GROUP, 1], -3.0e38, pypto.DT_FP32)
            row_sum = pypto.full([GROUP, 1], 0.0, pypto.DT_FP32)
            acc = pypto.full([GROUP, D], 0.0, pypto.DT_FP32)
            for j in pypto.loop((length + PAGE - 1) // PAGE, name="pages", idx_name="j"):
                tokens = (length - j * PAGE).min(PAGE)  # The last page may be partly filled.
                start = block_table[b, j] * PAGE
                queries = pypto.view(q, [GROUP, D], [first_row, 0])
                k = pypto.view(k_cache, [PAGE, D], [start, h * D], valid_shape=[tokens, D])
                v = pypto.view(v_cache, [PAGE, D], [start, h * D], valid_shape=[tokens, D])

                scores = pypto.matmul(queries, k, pypto.DT_FP32, b_trans=True) * D**-0.5
                new_max = pypto.maximum(row_max, pypto.amax(scores, dim=-1, keepdim=True))
                rescale = pypto.exp(row_max - new_max)
                weights = pypto.exp(scores - new_max)
                row_sum[:] = row_sum * rescale + pypto.sum(weights, dim=-1, keepdim=True)
                acc[:] = acc * rescale + pypto.matmul(pypto.cast(weights, pypto.DT_BF16), v, pypto.DT_FP32)
                row_max[:] = new_max

            attended = acc / pypto.maximum(row_sum, 1.0)  # The sum is below 1 only for an empty sequence.
            pypto.assemble(pypto.cast(attended, pypto.DT_BF16), [first_row, 0], out)


def paged_attention_wrapper(
    q: torch.Tensor, k_cache: torch.Tensor, v_cache: torch.Tensor, block_table: torch.Tensor, seq_lens: torch.Tensor
) -> torch.Tensor:
    out = torch.empty(q.shape, dtype=q.dtype, device=q.device)
    paged_attention_kernel(
        q.contiguous().view(-1, D),
        k_cache.view(-1, HKV * D),  # A cache is too large to copy, so a strided one is refused.
        v_cache.view(-1, HKV * D),
        block_table.contiguous(),
        seq_lens.contiguous(),
        out.view(-1, D),
    )
    return out
