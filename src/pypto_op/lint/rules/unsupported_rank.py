from pypto_op.lint.examples import impl
from pypto_op.lint.rules._limits import limit_rule


def _in_shape(shape: str, tile: str) -> dict[str, str]:
    body = f"out[:] = pypto.reshape(pypto.abs(pypto.reshape(x, [{shape}])), [64, 64])"
    return impl(body, tile=f"pypto.set_vec_tile_shapes({tile})")


rule = limit_rule(
    "unsupported-rank", bad=_in_shape("2, 2, 2, 8, 64", "1, 1, 1, 8, 64"), good=_in_shape("4, 2, 8, 64", "1, 1, 8, 64")
)
