"""rms_norm in PyPTO: RMSNorm over the last axis."""

import pypto
import torch


@pypto.frontend.jit
def rms_norm_kernel(
    x: pypto.Tensor([pypto.DYNAMIC, pypto.STATIC]),
    weight: pypto.Tensor([pypto.STATIC]),
    y: pypto.Tensor([pypto.DYNAMIC, pypto.STATIC]),
    eps: float,
    block: int,
):
    t, h = x.shape
    pypto.set_vec_tile_shapes(2, h)
    for i in pypto.loop((t + block - 1) // block, name="tokens", idx_name="i"):
        start = i * block
        tokens = (t - start).min(block)  # The last block may be short.
        normed = pypto.rms_norm(pypto.view(x, [block, h], [start, 0], valid_shape=[tokens, h]), weight, eps)
        pypto.assemble(normed, [start, 0], y)


def rms_norm_wrapper(x: torch.Tensor, weight: torch.Tensor, eps: float = 1e-6, *, block: int = 8) -> torch.Tensor:
    y = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    rms_norm_kernel(x.contiguous(), weight.contiguous(), y, eps, block)
    return y
