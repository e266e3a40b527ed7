"""moe_top_k in PyPTO: the top_k experts of each token, and a softmax over their scores."""

import pypto
import torch


@pypto.frontend.jit
def moe_top_k_kernel(
    logits: pypto.Tensor([pypto.DYNAMIC, pypto.STATIC]),
    weights_out: pypto.Tensor([pypto.DYNAMIC, pypto.STATIC], pypto.DT_FP32),
    ids_out: pypto.Tensor([pypto.DYNAMIC, pypto.STATIC], pypto.DT_INT32),
    top_k: int,
    block: int,
):
    t, experts = logits.shape
    pypto.set_vec_tile_shapes(8, experts)
    for i in pypto.loop((t + block - 1) // block, name="tokens", idx_name="i"):
        start = i * block
        tokens = (t - start).min(block)  # The last block may be short.
        scores = pypto.view(logits, [block, experts], [start, 0], valid_shape=[tokens, experts])

        best, ids = pypto.topk(pypto.cast(scores, pypto.DT_FP32), top_k, -1, True)
        weights = pypto.softmax(best, -1)

        pypto.assemble(weights, [start, 0], weights_out)
        pypto.assemble(ids, [start, 0], ids_out)


def moe_top_k_wrapper(logits: torch.Tensor, top_k: int = 8, *, block: int = 16) -> tuple[torch.Tensor, torch.Tensor]:
    weights = torch.empty(logits.shape[0], top_k, dtype=torch.float32, device=logits.device)
    ids = torch.empty(logits.shape[0], top_k, dtype=torch.int32, device=logits.device)
    moe_top_k_kernel(logits.contiguous(), weights, ids, top_k, block)
    return weights, ids
