"""swiglu in PyPTO: silu(gate) * up."""

import pypto
import torch


def load(tensor, start, tokens, block):
    width = tensor.shape[1]
    return pypto.cast(pypto.view(tensor, [block, width], [start, 0], valid_shape=[tokens, width]), pypto.DT_FP32)


@pypto.frontend.jit
def swiglu_kernel(
    gate: pypto.Tensor([pypto.DYNAMIC, pypto.STATIC]),
    up: pypto.Tensor([pypto.DYNAMIC, pypto.STATIC]),
    y: pypto.Tensor([pypto.DYNAMIC, pypto.STATIC]),
    block: int,
):
    pypto.set_vec_tile_shapes(8, 512)
    t = gate.shape[0]
    for i in pypto.loop((t + block - 1) // block, name="tokens", idx_name="i"):
        start = i * block
        tokens = (t - start).min(block)  # The last block may be short.
        g = load(gate, start, tokens, block)
        gated = g * pypto.sigmoid(g) * load(up, start, tokens, block)
        pypto.assemble(pypto.cast(gated, gate.dtype), [start, 0], y)


def swiglu_wrapper(gate: torch.Tensor, up: torch.Tensor, *, block: int = 16) -> torch.Tensor:
    y = torch.empty(gate.shape, dtype=gate.dtype, device=gate.device)
    swiglu_kernel(gate.contiguous(), up.contiguous(), y, block)
    return y
