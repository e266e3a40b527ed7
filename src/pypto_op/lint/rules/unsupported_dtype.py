from pypto_op.lint.examples import impl
from pypto_op.lint.rules._limits import limit_rule

_HALF = "half = pypto.cast(x, pypto.DT_FP16)"

rule = limit_rule(
    "unsupported-dtype",
    bad=impl(_HALF, "out[:] = x - pypto.cast(pypto.sum(half, -1, True), pypto.DT_FP32)"),
    good=impl(_HALF, "out[:] = x - pypto.sum(pypto.cast(half, pypto.DT_FP32), -1, True)"),
)
