from collections.abc import Iterator

from pypto_op.lint.analysis.events import Definition
from pypto_op.lint.examples import FIXED, LAUNCH, impl
from pypto_op.lint.rule import Problem, Rule
from pypto_op.lint.rules._shared import is_meant_as_tensor

rule = Rule(
    "kernel-signature",
    "error",
    "A kernel takes its tensors first, without defaults, and then its scalars. It cannot have keyword-only, "
    "positional-only, `*` or `**` parameters. PyPTO raises ValueError or NotImplementedError.",
    "List the tensors first and the scalars after them, as plain parameters.",
    bad=impl(
        "out[:] = x + step",
        parameters=f"x: {FIXED},\nstep: float,\nout: {FIXED}",
        wrapper=LAUNCH.replace("x, out", "x, 1.0, out"),
    ),
    good=impl(
        "out[:] = x + step",
        parameters=f"x: {FIXED},\nout: {FIXED},\nstep: float",
        wrapper=LAUNCH.replace("x, out", "x, out, 1.0"),
    ),
)


@rule.on(Definition)
def check(event: Definition) -> Iterator[Problem]:
    kernel, arguments = event.kernel, event.kernel.node.args
    special = {
        "positional-only": arguments.posonlyargs,
        "keyword-only": arguments.kwonlyargs if kernel.old_front_end else [],
        "variadic": [rest for rest in (arguments.vararg, arguments.kwarg) if rest],
    }
    for kind, nodes in special.items():
        for node in nodes[:1]:
            yield Problem(f"`{node.arg}` is {kind}, which PyPTO refuses with NotImplementedError", node)
    scalar = None
    for parameter in kernel.parameters:
        if parameter.role == "scalar" and not is_meant_as_tensor(kernel, parameter, None):
            scalar = scalar or parameter
        elif parameter.role == "tensor" and scalar:
            message = f"the tensor `{parameter.name}` follows the scalar `{scalar.name}`, so PyPTO raises ValueError"
            yield Problem(message, parameter.node)
            return
        elif parameter.role == "tensor" and parameter.name in kernel.function.defaults and kernel.old_front_end:
            yield Problem(f"the tensor `{parameter.name}` has a default, so PyPTO raises ValueError", parameter.node)
