from collections.abc import Iterator

from pypto_op.lint.analysis.events import Traced
from pypto_op.lint.examples import ADD_ONE, impl
from pypto_op.lint.rule import Problem, Rule
from pypto_op.lint.rules._shared import host_sets, needs_vector_tile

rule = Rule(
    "missing-vec-tile",
    "error",
    'A vector operation needs a tile shape, or it fails with F21004 "tile shape not set". A shape that is set inside a '
    "`pypto.loop` ends with that loop.",
    "Call `pypto.set_vec_tile_shapes(...)` before the first vector operation.",
    bad=impl(ADD_ONE, tile=""),
    good=impl(ADD_ONE),
)


@rule.on(Traced)
def check(event: Traced) -> Iterator[Problem]:
    run = event.where.run
    untiled = [op for op in run.ops if op.where.vector_tile is None and needs_vector_tile(op)]
    first = max(untiled, key=lambda op: op.where.certain, default=None)
    if first and not host_sets(run.program, "set_vec_tile_shapes"):
        message = f"`{first.name}` runs with no vector tile shape, so PyPTO fails with F21004"
        yield Problem(message, first.node, is_uncertain=not first.where.certain)
