import ast
from collections.abc import Iterator

from pypto_op.lint.analysis.events import Loop
from pypto_op.lint.analysis.values import Items, integer, integers
from pypto_op.lint.examples import looping
from pypto_op.lint.rule import Problem, Rule
from pypto_op.lint.rules._shared import names_read

rule = Rule(
    "unroll-factor",
    "error",
    "`loop_unroll` yields an index and a factor, and each iteration must process that many steps; ignoring the "
    "factor silently skips rows. On 0.2.0, `pypto.loop` has no remainder path, so an `unroll_list` without 1 "
    "runs past the end (a warning).",
    "Write `for i, count in pypto.loop_unroll(...)` and process `count` steps, and end an `unroll_list` with 1.",
    bad=looping(
        "out[i : i + 1, :] = x[i : i + 1, :] + 1.0", over="i, count in pypto.loop_unroll(n, unroll_list=[4, 1])"
    ),
    good=looping(
        "out[i : i + count, :] = x[i : i + count, :] + 1.0", over="i, count in pypto.loop_unroll(n, unroll_list=[4, 1])"
    ),
)


@rule.on(Loop)
def check(loop: Loop) -> Iterator[str | Problem]:
    factors, target = integers(loop.range.unroll_list) or [1], loop.statement.target
    if not loop.range.yields_factor:
        if loop.where.run.old_front_end and 1 not in factors and not _divides_trip_count(loop, factors):
            yield Problem("the `unroll_list` lacks 1, so the loop may run past its end", is_uncertain=True)
    elif isinstance(loop.item, Items):
        used = names_read(*loop.statement.body)
        if isinstance(target, ast.Name) and target.id in used and not loop.item.opened:
            yield f"`{target.id}` is a pair of index and factor, but is used as an index, so this raises TypeError"
        elif (
            isinstance(target, ast.Tuple | ast.List)
            and max(factors) > 1
            and getattr(target.elts[-1], "id", None) not in {*used, None}
        ):
            yield (
                f"the factor is never used, so each iteration does one of up to {max(factors)} steps and skips the rest"
            )


def _divides_trip_count(loop: Loop, factors: list[int]) -> bool:
    stop = integer(loop.range.stop)
    is_simple = integer(loop.range.start) == 0 and integer(loop.range.step) == 1
    return is_simple and stop is not None and all(factor > 0 and stop % factor == 0 for factor in factors)
