import math
from collections.abc import Iterator

from pypto_op.lint.analysis.events import Op
from pypto_op.lint.analysis.shapes import ELEMENTWISE, REDUCTIONS, VECTOR_OPS
from pypto_op.lint.analysis.values import Const, Items, Node, Symbol, Tensor, integer, known_items, length
from pypto_op.lint.examples import impl
from pypto_op.lint.rule import Problem, Rule
from pypto_op.lint.rules._shared import needs_vector_tile
from pypto_op.spec.device_limits import ITEM_SIZES

rule = Rule(
    "invalid-vec-tile",
    "error",
    "Vector tile sizes are separate, fixed, positive integers, at least one for each axis of the operand, and a tile "
    "must fit the 192 KiB buffer. On 0.2.0, a reduction over the last axis needs a multiple of 32 bytes there.",
    "Pass one positive integer for each axis, such as `pypto.set_vec_tile_shapes(8, 64)`.",
    bad=impl("out[:] = x - pypto.amax(x, -1, True)", tile="pypto.set_vec_tile_shapes(8, 5)"),
    good=impl("out[:] = x - pypto.amax(x, -1, True)"),
)

ALIGNMENT = 32
BUFFER_BYTES = 192 << 10
_REDUCE_IN_FP32 = {"softmax", "rms_norm"}
_REDUCING = REDUCTIONS | _REDUCE_IN_FP32


@rule.on(Op, "set_vec_tile_shapes")
def check_types(op: Op) -> Iterator[str]:
    for size in known_items(op.args["sizes"]):
        if isinstance(size, Symbol) and op.where.run.kernel:
            yield 'a tile size is known only at run time, so PyPTO raises "Not concrete value"'
        elif isinstance(size, Items):
            yield "the sizes are passed as one list, so PyPTO raises TypeError; unpack it with `*`"
        elif isinstance(size, Const) and not isinstance(size.value, int):
            yield f"the tile size {size.value!r} is not an integer, so PyPTO raises an error"


@rule.on(Op, *VECTOR_OPS)
def check_use(op: Op) -> Iterator[Problem]:
    tile = op.where.vector_tile
    if not isinstance(tile, Op) or not needs_vector_tile(op):
        return
    sizes = list(map(integer, known_items(tile.args["sizes"])))
    operand = op.operands[0] if op.operands else None
    if any(size is not None and size <= 0 for size in sizes):
        yield Problem('a tile size is not positive, so PyPTO fails with F21004 "tile shape not set"', tile.node)
    elif operand and operand.rank and length(tile.args["sizes"]) is not None:
        for problem in _misfits(op, operand, sizes, tile.node):
            if not any(check_types(tile)):
                yield problem


def _misfits(op: Op, operand: Tensor, sizes: list[int | None], node: Node) -> Iterator[Problem]:
    rank, use = len(operand.dims), f"`{op.name}` on line {op.node.lineno}"
    is_unprobed = not op.where.run.old_front_end
    if len(sizes) < rank:
        if op.name in ELEMENTWISE | REDUCTIONS:
            yield Problem(
                f"the tile has {len(sizes)} of the {rank} axes that {use} needs, so it does not compile",
                node,
                is_unprobed,
            )
        return
    item_size = 4 if op.name in _REDUCE_IN_FP32 else ITEM_SIZES.get(operand.dtype or "", 0)
    reduces_last_axis = op.name in _REDUCING and integer(op.args.get("dim", Const(-1))) in (-1, rank - 1)
    last_bytes = (sizes[rank - 1] or 0) * item_size
    if reduces_last_axis and last_bytes % ALIGNMENT and op.where.run.program.api.is_probed:
        message = f"the last axis's tile is {last_bytes} bytes, and {use} needs a multiple of {ALIGNMENT} (FC1001)"
        yield Problem(message, node, fix=f"Make the last size a multiple of {ALIGNMENT // item_size}.")
    used = [min(size or 0, integer(dim) or 0) for size, dim in zip(sizes, operand.dims, strict=False)]
    if (tile_bytes := math.prod(used) * item_size) > BUFFER_BYTES and op.name in ELEMENTWISE:
        message = (
            f"a tile of {use} takes {tile_bytes >> 10} KiB of a {BUFFER_BYTES >> 10} KiB buffer, so it does not compile"
        )
        yield Problem(message, node, is_unprobed, fix="Use a smaller tile.")
