from collections.abc import Iterator

from pypto_op.lint.analysis.events import Traced, Write
from pypto_op.lint.analysis.values import Tensor
from pypto_op.lint.examples import ADD_ONE, impl
from pypto_op.lint.rule import Problem, Rule
from pypto_op.lint.rules._shared import is_output, may_be_written, tensor_arguments, writes_nothing

rule = Rule(
    "output-never-written",
    "error",
    "Nothing writes this output, so the caller silently gets whatever the memory held. It is an error if the kernel "
    "writes no parameter at all, and a warning otherwise.",
    "Write the result with `out[:] = ...` or `pypto.assemble`.",
    bad=impl("y = x + 1.0"),
    good=impl(ADD_ONE),
)


@rule.on(Traced)
def check(event: Traced) -> Iterator[Problem]:
    run = event.where.run
    arguments = tensor_arguments(run)
    unwritten = [tensor for tensor in arguments if not may_be_written(tensor)]
    if run.is_opaque or not unwritten:
        return
    used = (
        {tensor for op in run.ops for tensor in op.operands} | {write.source for write in run.writes} | set(run.escapes)
    )
    outputs = [tensor for tensor in unwritten if is_output(run, tensor)]
    if writes_nothing(run):
        for tensor in outputs or [tensor for tensor in arguments if tensor not in used][-1:] or arguments[-1:]:
            yield Problem(f"the kernel writes no parameter, so `{tensor.name}` is left as it was", tensor.node)
        return
    for tensor in outputs:
        if tensor not in used:
            yield Problem(f"`{tensor.name}` is never written, so it is left as it was", tensor.node, is_uncertain=True)


@rule.on(Write)
def check_move(write: Write) -> Iterator[Problem]:
    source, target = write.source, write.target
    if (
        write.kind == "move"
        and isinstance(source, Tensor)
        and source is not target
        and source.kind == target.kind == "argument"
    ):
        message = f"moving one argument into another copies nothing on the CPU, so `{target.name}` is left as it was"
        yield Problem(message, is_uncertain=True, fix=f"Copy it with `pypto.assemble({source.name}, ...)`.")
