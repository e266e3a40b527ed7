from collections.abc import Iterator

from pypto_op.lint.analysis.events import Loop, Op, Traced, Write
from pypto_op.lint.analysis.shapes import ELEMENTWISE, MATMULS, REDUCTIONS
from pypto_op.lint.analysis.values import Const, Symbol, Tensor, known_items
from pypto_op.lint.examples import ADD_ONE, DYNAMIC, impl, looping
from pypto_op.lint.rule import Problem, Rule
from pypto_op.lint.rules._shared import enclosing_loops, has_fixed_trip, label

rule = Rule(
    "dynamic-without-loop",
    "error",
    "An operation needs fixed sizes, so a tensor with a dynamic axis must be cut into blocks by a loop over that axis. "
    "Computing on all of it fails with FFFFFF or FC3000. A loop with a fixed trip count silently leaves the rest "
    "unwritten.",
    "Loop over `(x.shape[0] + block - 1) // block` blocks, and compute on a `pypto.view` of each.",
    bad=impl(ADD_ONE, x=DYNAMIC),
    good=looping(),
    old_front_end_only=True,
)


@rule.on(Op, *ELEMENTWISE, *REDUCTIONS, *MATMULS, "transpose")
def check_operands(op: Op) -> Iterator[str]:
    if isinstance(op.result, Tensor) and op.result.kind == "unknown":
        return
    for tensor in op.operands:
        if tensor.kind in ("argument", "alias") and any(isinstance(size, Symbol) for size in tensor.dims):
            yield f"`{op.name}` gets all of {label(tensor)}, which has a dynamic axis, so the kernel does not compile"


@rule.on(Traced)
def check_trip_counts(event: Traced) -> Iterator[Problem]:
    run = event.where.run
    if run.is_opaque or any(op.where.loop and not has_fixed_trip(op.where.loop) for op in run.ops):
        return
    # Only a wrapper promises to take any size. A test, or a caller that passes the count, may know the real one.
    takes_any_size = not run.is_specialised and any(launch.where.run.is_wrapper for launch in event.kernel.launches)
    for write in run.writes:
        loops = list(enclosing_loops(write))
        if loops and all(map(has_fixed_trip, loops)) and (axis := _axis_left_short(write)) is not None:
            message = (
                f"the trip count is fixed but axis {axis} of `{write.target.name}` is dynamic, "
                "so the rest is left unwritten"
            )
            yield Problem(message, loops[-1].node, is_uncertain=not (takes_any_size and write.where.certain))


def _axis_left_short(write: Write) -> int | None:
    """A dynamic axis of an argument on which the write reaches only fixed places."""
    target, source = write.target, write.source
    if target.kind != "argument" or not isinstance(source, Tensor):
        return None
    for axis, offset in enumerate(known_items(write.offsets)):
        moves_with_loops = isinstance(offset, Symbol) and all(isinstance(atom, Loop) for atom in offset.atoms)
        stays = isinstance(offset, Const) and len(target.writes) == 1 and isinstance(source.size(axis), Const)
        if isinstance(target.size(axis), Symbol) and (moves_with_loops or (stays and not source.is_partial)):
            return axis
    return None
