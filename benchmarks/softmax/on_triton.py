import triton
import triton.language as tl
from timing import BLOCK, time_launches


@triton.jit
def kernel(x, y, rows, columns: tl.constexpr, height: tl.constexpr):
    row = tl.program_id(0) * height + tl.arange(0, height)[:, None]
    places = row * columns + tl.arange(0, columns)[None, :]
    block = tl.load(x + places, mask=row < rows)
    weights = tl.exp(block - tl.max(block, 1, keep_dims=True))
    tl.store(y + places, weights / tl.sum(weights, 1, keep_dims=True), mask=row < rows)


time_launches(lambda x, y: kernel[(triton.cdiv(len(x), BLOCK),)](x, y, *x.shape, BLOCK))
