from collections.abc import Iterator

from pypto_op.lint.analysis.events import Loop, Op
from pypto_op.lint.analysis.values import (
    UNKNOWN,
    Axis,
    Items,
    Symbol,
    Tensor,
    Value,
    integer,
    integers,
    is_none,
    known_items,
)
from pypto_op.lint.examples import looping
from pypto_op.lint.rule import Problem, Rule
from pypto_op.lint.rules._shared import enclosing_loops, label, walks

rule = Rule(
    "tail-block",
    "warning",
    "The last block of an axis may be short. A trip count of `n // block` silently leaves it unwritten. A view without "
    "`valid_shape` relies on PyPTO to infer the short size, which a later reshape does not do.",
    "Loop `(n + block - 1) // block` times, and pass `valid_shape=[(n - i * block).min(block), ...]`.",
    bad=looping(over="i in pypto.loop(n // 16)"),
    good=looping(),
)


@rule.on(Op, "view")
def check_view(op: Op) -> Iterator[Problem]:
    sizes = known_items(op.args.get("shape"))
    for tensor, axis, offset, loop in walks(op):
        block = sizes[axis] if axis < len(sizes) else UNKNOWN
        if integer(block) == 1 or loop.range.yields_factor or tensor.root.kind != "argument":
            continue
        overrun = _overrun(tensor.size(axis), block, offset, loop)
        is_floor = isinstance(loop.range.stop, Symbol) and loop.range.stop.drops_remainder
        if is_floor or (overrun is not None and -(integer(block) or 0) < overrun < 0):
            if not _is_read_elsewhere(op, tensor, loop):
                yield Problem(
                    f"the trip count rounds down, so a short last block of {label(tensor)} is never processed",
                    loop.node,
                )
        elif not op.is_slice and is_none(op.args.get("valid_shape")):
            may_overrun = isinstance(tensor.size(axis), Symbol) and not _counts_whole_blocks(loop, offset)
            if may_overrun or (overrun or 0) > 0:
                yield Problem(f"the last block of {label(tensor)} may be short, but the view has no `valid_shape`")


@rule.on(Op, "reshape")
def check_reshape(op: Op) -> Iterator[Problem]:
    is_copy = isinstance(op.result, Tensor) and op.result.kind == "view"
    if is_copy and op.operands and op.operands[0].is_partial and is_none(op.args.get("valid_shape")):
        yield Problem(
            "this reshapes a block that may be short, without `valid_shape`", fix="Pass the reshaped `valid_shape`."
        )


def _counts_whole_blocks(loop: Loop, offset: Symbol) -> bool:
    """A loop over another tensor's axis, such as the sequences, or over the heads of one, divides nothing."""
    stop = loop.range.stop
    if integer(loop.range.step) != 1:
        return False
    if isinstance(stop, Symbol):
        return bool(stop.terms) and all(isinstance(term, Axis) for term in stop.terms or ())
    return any(isinstance(atom, Loop) and atom is not loop for atom in offset.atoms)


def _overrun(size: Value, block: Value, offset: Symbol, loop: Loop) -> int | None:
    """How far the last block ends beyond a fixed axis; negative if it stops short."""
    stride = (offset.terms or {}).get(loop)
    numbers = integers(Items([size, block, loop.range.start, loop.range.stop, loop.range.step]))
    if numbers is None or stride is None or offset.constant is None or len(offset.atoms) > 1 or numbers[4] <= 0:
        return None
    whole, width, start, stop, step = numbers
    last = start + (stop - start - 1) // step * step
    return last * stride + offset.constant + width - whole


def _is_read_elsewhere(view: Op, tensor: Tensor, loop: Loop) -> bool:
    """Code after the loop may deal with the remainder."""
    return any(
        op.time > view.time and tensor in op.operands and loop not in enclosing_loops(op) for op in view.where.run.ops
    )
