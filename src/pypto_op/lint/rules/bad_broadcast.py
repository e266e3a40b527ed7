from collections.abc import Iterator
from itertools import zip_longest

from pypto_op.lint.analysis.events import Op
from pypto_op.lint.analysis.shapes import ARITHMETIC
from pypto_op.lint.analysis.values import integer
from pypto_op.lint.examples import impl
from pypto_op.lint.rule import Rule

rule = Rule(
    "bad-broadcast",
    "error",
    "An operand is broadcast only from size 1, and on 0.2.0 along one axis only. Otherwise PyPTO fails with FC0000.",
    "Expand one axis first with `pypto.expand_clone`, or make the shapes agree.",
    bad=impl("out[:] = x - pypto.view(x, [1, 1], [0, 0])"),
    good=impl("out[:] = x - pypto.expand_clone(pypto.view(x, [1, 1], [0, 0]), [1, 64])"),
    old_front_end_only=True,
)


@rule.on(Op, *ARITHMETIC)
def check(op: Op) -> Iterator[str]:
    if len(op.operands) != 2 or None in (op.operands[0].rank, op.operands[1].rank):
        return
    first, second = ([integer(size) for size in reversed(tensor.dims)] for tensor in op.operands)
    pairs = [(a, b) for a, b in zip_longest(first, second, fillvalue=1) if a and b and a != b]
    if any(1 not in pair for pair in pairs):
        yield f"the shapes {_shown(first)} and {_shown(second)} do not match, so PyPTO fails with FC0000"
    elif op.where.run.program.api.is_probed and max(sum(pair[side] == 1 for pair in pairs) for side in (0, 1)) > 1:
        yield f"{_shown(first)} and {_shown(second)} need a broadcast along two axes, so PyPTO fails with FC0000"


def _shown(reversed_sizes: list[int | None]) -> str:
    return f"[{', '.join(str(size or '?') for size in reversed(reversed_sizes))}]"
