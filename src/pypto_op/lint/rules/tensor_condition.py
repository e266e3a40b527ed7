from collections.abc import Iterator

from pypto_op.lint.analysis.events import Truth
from pypto_op.lint.analysis.values import Tensor
from pypto_op.lint.examples import impl
from pypto_op.lint.rule import Problem, Rule

rule = Rule(
    "tensor-condition",
    "error",
    "A tensor has no truth value while the kernel is traced. In a kernel's `if` it raises TypeError. In a helper or a "
    "conditional expression it counts as true, so one branch is silently taken for every element.",
    "Choose for each element with `pypto.where(condition, a, b)`.",
    bad=impl("out[:] = x * 1.0 if x > 0.0 else x * 0.1"),
    good=impl("out[:] = pypto.where(x > 0.0, x * 1.0, x * 0.1)"),
)


@rule.on(Truth)
def check(event: Truth) -> Iterator[str | Problem]:
    tensor = event.value
    if not isinstance(tensor, Tensor):
        return
    if event.where.parsed and event.construct == "if":
        yield "the condition is a tensor, so PyPTO raises TypeError"
    elif tensor.kind != "unknown" or tensor.dtype == "BOOL":
        # `if bias:` does work as a test for None.
        may_test_presence = tensor.dtype != "BOOL" and not event.where.parsed
        yield Problem("a tensor always counts as true, whatever its values", is_uncertain=may_test_presence)
