from collections.abc import Iterator

from pypto_op.lint.analysis.events import Write
from pypto_op.lint.examples import impl
from pypto_op.lint.rule import Problem, Rule
from pypto_op.lint.rules._shared import is_output, label, writes_nothing

rule = Rule(
    "write-through-view",
    "error",
    "A view, slice or reshape is a new tensor, so writing to it silently leaves the original as it was. Only "
    "assembling into a `reshape(inplace=True)` reaches the original.",
    "Write to the tensor itself, with `out[a:b] = ...` or `pypto.assemble(value, offsets, out)`.",
    bad=impl("whole = pypto.view(out, [64, 64], [0, 0])", "whole[:] = x + 1.0"),
    good=impl("pypto.assemble(x + 1.0, [0, 0], out)"),
)


@rule.on(Write)
def check(write: Write) -> Iterator[Problem]:
    run, view, original = write.where.run, write.target, write.target.root
    if view is original or write.kind == "update" or original.kind not in ("argument", "buffer"):
        return
    shares_memory = write.kind == "assemble" and view.kind == "alias"
    if not shares_memory and view not in run.live and run.kernel:
        is_sure = original.kind == "buffer" or is_output(run, original) or writes_nothing(run)
        yield Problem(f"this writes to a view, and {label(original)} is left as it was", is_uncertain=not is_sure)
