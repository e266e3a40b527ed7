"""fused_add_rms_norm in PyPTO: residual += x, and the RMSNorm of that sum."""

import pypto
import torch


@pypto.frontend.jit
def fused_add_rms_norm_kernel(
    x: pypto.Tensor([pypto.DYNAMIC, pypto.STATIC]),
    residual: pypto.Tensor([pypto.DYNAMIC, pypto.STATIC]),
    weight: pypto.Tensor([pypto.STATIC]),
    y: pypto.Tensor([pypto.DYNAMIC, pypto.STATIC]),
    residual_out: pypto.Tensor([pypto.DYNAMIC, pypto.STATIC]),
    eps: float,
    block: int,
):
    t, h = x.shape
    pypto.set_vec_tile_shapes(2, h)
    for i in pypto.loop((t + block - 1) // block, name="tokens", idx_name="i"):
        start = i * block
        tokens = (t - start).min(block)  # The last block may be short.
        x_block = pypto.view(x, [block, h], [start, 0], valid_shape=[tokens, h])
        residual_block = pypto.view(residual, [block, h], [start, 0], valid_shape=[tokens, h])

        summed = pypto.cast(x_block, pypto.DT_FP32) + pypto.cast(residual_block, pypto.DT_FP32)
        normed = pypto.rms_norm(summed, weight, eps)

        pypto.assemble(pypto.cast(summed, x.dtype), [start, 0], residual_out)
        pypto.assemble(pypto.cast(normed, x.dtype), [start, 0], y)


def fused_add_rms_norm_wrapper(
    x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float = 1e-6, *, block: int = 8
) -> torch.Tensor:
    y = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    stream = residual.contiguous()
    # A kernel cannot read and assemble one parameter, so the residual is passed twice.
    fused_add_rms_norm_kernel(x.contiguous(), stream, weight.contiguous(), y, stream, eps, block)
    if stream is not residual:
        residual.copy_(stream)
    return y
