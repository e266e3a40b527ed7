"""A kernel whose answer is known."""

import pypto
import torch

ROWS, COLUMNS, BLOCK = 21, 32, 8


def wrapper(x: torch.Tensor) -> torch.Tensor:
    out = torch.empty_like(x)
    pypto.frontend.jit(_double_and_add_one)(x, out)
    return out


def _double_and_add_one(  # type: ignore[no-untyped-def]  # PyPTO refuses a return annotation
    x: pypto.Tensor([pypto.DYNAMIC, COLUMNS], pypto.DT_FP32),  # type: ignore[valid-type]
    out: pypto.Tensor([pypto.DYNAMIC, COLUMNS], pypto.DT_FP32),  # type: ignore[valid-type]
):
    pypto.set_vec_tile_shapes(BLOCK, COLUMNS)
    for i in pypto.loop((x.shape[0] + BLOCK - 1) // BLOCK):
        rows = (x.shape[0] - i * BLOCK).min(BLOCK)
        block = pypto.view(x, [BLOCK, COLUMNS], [i * BLOCK, 0], valid_shape=[rows, COLUMNS])
        pypto.assemble(block * 2.0 + 1.0, [i * BLOCK, 0], out)
