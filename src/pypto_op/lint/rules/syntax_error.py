from pypto_op.lint.examples import impl
from pypto_op.lint.rule import Rule

rule = Rule(
    "syntax-error",
    "error",
    "Python cannot read the file, so nothing else in it is checked.",
    "Fix the syntax.",
    bad=impl("out[:] = (x + 1.0"),
    good=impl("out[:] = (x + 1.0)"),
)
