from pypto_op.lint.examples import impl
from pypto_op.lint.rules._limits import limit_rule

_BODY = (
    "wide = pypto.concat([x, x, x, x, x, x], -1)",
    "out[:] = x - pypto.sum(pypto.reshape(wide, [64, 384]), -1, True)",
)

rule = limit_rule(
    "tile-limit",
    bad=impl(*_BODY, tile="pypto.set_vec_tile_shapes(64, 384)"),
    good=impl(*_BODY, tile="pypto.set_vec_tile_shapes(32, 384)"),
)
