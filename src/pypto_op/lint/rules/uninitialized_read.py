from collections.abc import Iterator

from pypto_op.lint.analysis.events import Op, Write
from pypto_op.lint.analysis.shapes import MATMULS, VECTOR_OPS
from pypto_op.lint.analysis.values import Tensor
from pypto_op.lint.examples import impl
from pypto_op.lint.rule import Rule
from pypto_op.lint.rules._shared import enclosing_loops, label, reads

rule = Rule(
    "uninitialized-read",
    "error",
    "`pypto.tensor()` only reserves memory. Reading it before any write fails on the CPU with FB1002 or FB100E, and "
    "gives garbage on a device.",
    "Write it first, for instance under `if pypto.is_loop_begin(i):`, or start from `pypto.full`.",
    bad=impl("ones = pypto.tensor([64, 64], pypto.DT_FP32)", "out[:] = x + ones"),
    good=impl("ones = pypto.full([64, 64], 1.0, pypto.DT_FP32)", "out[:] = x + ones"),
)


@rule.on(Op, *VECTOR_OPS, *MATMULS)
@rule.on(Write)
def check(event: Op | Write) -> Iterator[str]:
    if isinstance(event, Write) and event.kind == "move" and event.target.root.kind != "argument":
        return  # `total[:] = pypto.tensor(...)` gives a name new memory, and reads nothing
    for tensor in reads(event) if event.where.run.kernel else ():
        buffer = tensor.root
        if buffer.kind == "buffer" and buffer.body and _is_unwritten(tensor, event):
            yield f"{label(buffer)} is read before anything has been written to it"


def _is_unwritten(tensor: Tensor, read: Op | Write) -> bool:
    """Neither the buffer nor any view on the way to `tensor` can hold a value yet."""
    link: Tensor | None = tensor
    while link:
        if link.escaped or any(write.time < read.time for write in link.writes):
            return False
        if _may_be_filled_by_earlier_iteration(link, read):
            return False
        link = link.base
    return True


def _may_be_filled_by_earlier_iteration(tensor: Tensor, read: Op | Write) -> bool:
    """A branch may skip the first iteration, in which the tensor is written or its name is rebound."""
    loops = list(enclosing_loops(read))
    if not any(event.where.branches for event in (read, *loops)):
        return False
    return bool(tensor.writes) or read.where.in_python_loop or any(tensor in loop.before.values() for loop in loops)
