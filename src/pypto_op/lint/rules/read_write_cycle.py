from collections.abc import Iterator

from pypto_op.lint.analysis.events import Write
from pypto_op.lint.examples import impl
from pypto_op.lint.rule import Problem, Rule
from pypto_op.lint.rules._shared import label

rule = Rule(
    "read-write-cycle",
    "error",
    "One loop body is one graph, so what is read from a tensor cannot be assembled back into it there, unless "
    "an earlier loop assembled it: F21001 or F21007. Assembling into the result of an operation in the same body "
    "fails with F21005.",
    "To update a tensor in place, give the kernel a second parameter to assemble into, and pass the tensor twice: "
    "`kernel(x, x)`. Otherwise assemble into another tensor.",
    bad=impl("old = pypto.view(x, [64, 64], [0, 0])", "pypto.assemble(old + 1.0, [0, 0], x)", "out[:] = x * 1.0"),
    good=impl("old = pypto.view(x, [64, 64], [0, 0])", "pypto.assemble(old + 1.0, [0, 0], out)"),
)


@rule.on(Write)
def check(write: Write) -> Iterator[str | Problem]:
    target, run = write.target, write.where.run
    if write.kind != "assemble" or run.kernel is None:
        return
    is_result_here = (
        target.kind == "computed"
        and target.body == write.where.body
        and len(target.writes) == sum(other.kind == "assemble" for other in target.writes)
    )
    was_assembled = any(
        other.kind == "assemble" and other.time < write.time and other.where.body != write.where.body
        for other in target.writes
    )
    if target in write.reads and target is not write.source and not was_assembled:
        yield f"the value is computed from {label(target)} in the same loop body, so the graph has a cycle (F21001)"
    elif is_result_here:
        message = f"{label(target)} is the result of an operation in the same loop body, so PyPTO fails with F21005"
        yield Problem(message, is_uncertain=not run.program.api.is_probed, fix="Assemble into a `pypto.tensor(...)`.")
