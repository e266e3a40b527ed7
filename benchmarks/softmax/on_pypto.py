import pypto
from timing import BLOCK, time_launches


@pypto.frontend.jit
def kernel(
    x: pypto.Tensor([pypto.DYNAMIC, pypto.STATIC], pypto.DT_FP32),
    y: pypto.Tensor([pypto.DYNAMIC, pypto.STATIC], pypto.DT_FP32),
):
    rows, columns = x.shape
    pypto.set_vec_tile_shapes(max(1, min(BLOCK, 8192 // columns)), columns)
    for i in pypto.loop((rows + BLOCK - 1) // BLOCK):
        valid = [(rows - i * BLOCK).min(BLOCK), columns]
        block = pypto.view(x, [BLOCK, columns], [i * BLOCK, 0], valid_shape=valid)
        weights = pypto.exp(block - pypto.amax(block, -1, True))
        pypto.assemble(weights / pypto.sum(weights, -1, True), [i * BLOCK, 0], y)


time_launches(kernel)
