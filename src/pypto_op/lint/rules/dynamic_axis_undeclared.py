from collections.abc import Iterator

from pypto_op.lint.analysis.events import Op, Write
from pypto_op.lint.analysis.values import UNKNOWN, Axis, Const, Symbol, Tensor, integer
from pypto_op.lint.examples import looping
from pypto_op.lint.rule import Problem, Rule
from pypto_op.lint.rules._shared import tensor_arguments, walks

rule = Rule(
    "dynamic-axis-undeclared",
    "warning",
    "An axis that the kernel walks as if its size varied has a fixed size in the annotation. PyPTO does not check the "
    "real size. If no axis is dynamic it compiles for the annotated one, and the rest of a larger tensor is silently "
    "left unwritten.",
    "Declare the axis as `pypto.DYNAMIC`.",
    bad=looping(x="pypto.Tensor([32, 64], pypto.DT_FP32)"),
    good=looping(),
)


@rule.on(Op, "view")
@rule.on(Write)
def check(event: Op | Write) -> Iterator[Problem]:
    for tensor, axis, offset, loop in walks(event):
        size, stop = integer(tensor.size(axis)), loop.range.stop
        if tensor.kind != "argument" or size is None or (offset.terms or {}).get(loop) is None:
            continue
        if isinstance(stop, Symbol) and all(isinstance(atom, Axis | str) for atom in stop.atoms):
            message = (
                f"axis {axis} of `{tensor.name}` is fixed at {size}, but a loop walks it as far as a dynamic axis goes"
            )
            yield Problem(message, tensor.node)
        elif (
            isinstance(stop, Const)
            and stop.size_of == Axis(tensor, axis)
            and _expects_a_tail(event, stop, size, offset)
        ):
            message = (
                f"axis {axis} of `{tensor.name}` is fixed at {size}, so the loop ignores the rest of a larger tensor"
            )
            yield Problem(message, tensor.node)


def _expects_a_tail(event: Op | Write, stop: Const, size: int, offset: Symbol) -> bool:
    """The code provides for a short last block, which the annotated size cannot have."""
    run = event.where.run
    if run.kernel is None or run.kernel.function.scope.parent is not None:  # a factory compiles a kernel for each size
        return False
    if any(not isinstance(dim, Const) for tensor in tensor_arguments(run) for dim in tensor.dims or [UNKNOWN]):
        return False  # PyPTO then takes every size from the real tensors
    strides = [stride for stride in (offset.terms or {}).values() if stride]
    is_partial = isinstance(event, Op) and isinstance(event.result, Tensor) and event.result.is_partial
    return (stop.rounded_up or is_partial) and all(size % stride == 0 for stride in strides)
