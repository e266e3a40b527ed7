from pypto_op.lint.examples import impl
from pypto_op.lint.rules._limits import limit_rule

_INT8 = "steps = pypto.cast(pypto.cast(x, pypto.DT_FP16), pypto.DT_INT8)"

rule = limit_rule(
    "unsupported-cast",
    bad=impl(_INT8, "out[:] = pypto.cast(steps, pypto.DT_FP32)"),
    good=impl(_INT8, "out[:] = pypto.cast(pypto.cast(steps, pypto.DT_FP16), pypto.DT_FP32)"),
)
