"""segment_mean in PyPTO: the mean of each sequence in a packed batch."""

import pypto
import torch

H = 256


@pypto.frontend.jit
def segment_mean_kernel(
    x: pypto.Tensor([pypto.DYNAMIC, H]),
    cu_seqlens: pypto.Tensor([pypto.DYNAMIC], pypto.DT_INT32),
    y: pypto.Tensor([pypto.DYNAMIC, H]),
    block: int,
):
    pypto.set_vec_tile_shapes(16, H)
    for b in pypto.loop(y.shape[0], name="sequences", idx_name="b"):
        start = cu_seqlens[b]
        length = cu_seqlens[b + 1] - start

        total = pypto.full([1, H], 0.0, pypto.DT_FP32)
        for j in pypto.loop((length + block - 1) // block, name="tokens", idx_name="j"):
            tokens = (length - j * block).min(block)  # The last block may be short.
            part = pypto.view(x, [block, H], [start + j * block, 0], valid_shape=[tokens, H])
            total[:] = total + pypto.sum(pypto.cast(part, pypto.DT_FP32), dim=0, keepdim=True)

        count = pypto.cast(pypto.full([1, H], length.max(1), pypto.DT_INT32), pypto.DT_FP32)
        pypto.assemble(pypto.cast(total / count, x.dtype), [b, 0], y)


def segment_mean_wrapper(x: torch.Tensor, cu_seqlens: torch.Tensor, *, block: int = 32) -> torch.Tensor:
    y = torch.empty(cu_seqlens.shape[0] - 1, H, dtype=x.dtype, device=x.device)
    segment_mean_kernel(x.contiguous(), cu_seqlens.contiguous(), y, block)
    return y
