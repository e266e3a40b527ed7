"""swiglu_backward in PyPTO: the gradients of silu(gate) * up."""

import pypto
import torch


def load(tensor, start, tokens, block):
    width = tensor.shape[1]
    return pypto.cast(pypto.view(tensor, [block, width], [start, 0], valid_shape=[tokens, width]), pypto.DT_FP32)


@pypto.frontend.jit
def swiglu_backward_kernel(
    dy: pypto.Tensor([pypto.DYNAMIC, pypto.STATIC]),
    gate: pypto.Tensor([pypto.DYNAMIC, pypto.STATIC]),
    up: pypto.Tensor([pypto.DYNAMIC, pypto.STATIC]),
    dgate: pypto.Tensor([pypto.DYNAMIC, pypto.STATIC]),
    dup: pypto.Tensor([pypto.DYNAMIC, pypto.STATIC]),
    block: int,
):
    pypto.set_vec_tile_shapes(8, 512)
    t = gate.shape[0]
    for i in pypto.loop((t + block - 1) // block, name="tokens", idx_name="i"):
        start = i * block
        tokens = (t - start).min(block)  # The last block may be short.
        d = load(dy, start, tokens, block)
        g = load(gate, start, tokens, block)
        u = load(up, start, tokens, block)

        s = pypto.sigmoid(g)
        silu = g * s
        slope = s + silu * (1.0 - s)

        pypto.assemble(pypto.cast(d * u * slope, dy.dtype), [start, 0], dgate)
        pypto.assemble(pypto.cast(d * silu, dy.dtype), [start, 0], dup)


def swiglu_backward_wrapper(
    dy: torch.Tensor, gate: torch.Tensor, up: torch.Tensor, *, block: int = 16
) -> tuple[torch.Tensor, torch.Tensor]:
    dgate = torch.empty(gate.shape, dtype=gate.dtype, device=gate.device)
    dup = torch.empty_like(dgate)
    swiglu_backward_kernel(dy.contiguous(), gate.contiguous(), up.contiguous(), dgate, dup, block)
    return dgate, dup
