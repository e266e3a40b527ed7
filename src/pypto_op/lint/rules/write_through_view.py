from collections.abc import Iterator

from pypto_op.lint.analysis.events import Write
from pypto_op.lint.examples import impl
from pypto_op.lint.rule import Problem, Rule
from pypto_op.lint.rules._shared import is_output, label, writes_nothing

rule = Rule(
    "write-through-view",
    "error",
    "A view, slice or reshape is a new tensor, even with `inplace=True`. Writing to it silently leaves the original "
    "as it was. Assembling into an in-place reshape is a warning: the CPU interpreter loses the write, and a device "
    "may not.",
    "Write to the tensor itself, with `out[a:b] = ...` or `pypto.assemble(value, offsets, out)`.",
    bad=impl("whole = pypto.view(out, [64, 64], [0, 0])", "whole[:] = x + 1.0"),
    good=impl("pypto.assemble(x + 1.0, [0, 0], out)"),
)


@rule.on(Write)
def check(write: Write) -> Iterator[Problem]:
    run, view, original = write.where.run, write.target, write.target.root
    if view is original or write.kind == "update" or original.kind not in ("argument", "buffer"):
        return
    if write.kind == "assemble" and view.kind == "alias":
        if original.kind == "argument":
            yield Problem(
                f"the CPU interpreter loses a write to an in-place reshape of {label(original)}", is_uncertain=True
            )
    elif view not in run.live and run.kernel:
        is_sure = original.kind == "buffer" or is_output(run, original) or writes_nothing(run)
        yield Problem(f"this writes to a view, and {label(original)} is left as it was", is_uncertain=not is_sure)
