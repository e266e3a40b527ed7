"""Loops. A short Python loop is unrolled; any other body is walked once."""

import ast
from collections.abc import Iterator

from pypto_op.lint.analysis.conditions import truth
from pypto_op.lint.analysis.containers import as_items
from pypto_op.lint.analysis.events import Loop
from pypto_op.lint.analysis.machine import Block, Exit, Machine, handles
from pypto_op.lint.analysis.merging import join, join_all
from pypto_op.lint.analysis.scalars import fresh_symbol
from pypto_op.lint.analysis.statements import bind
from pypto_op.lint.analysis.values import (
    STATIC,
    UNKNOWN,
    Const,
    Data,
    Items,
    LoopRange,
    Scope,
    Static,
    Tensor,
    Value,
    integers,
)

MAX_UNROLLED = 8
MAX_UNROLLED_WHEN_NESTED = 2

Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


@handles(ast.For)
def _for(m: Machine, node: ast.For) -> Exit | None:
    if node.orelse:
        m.note_syntax(node)
    iterable = m.evaluate(node.iter)
    if isinstance(iterable, LoopRange):
        _trace_loop(m, node, iterable)
        return None

    def iteration(item: Value) -> Exit | None:
        bind(m, node.target, item, node)
        return m.execute(node.body)

    outer, items = m.where, as_items(iterable)
    limit = MAX_UNROLLED_WHEN_NESTED if outer.in_python_loop or not outer.run.kernel else MAX_UNROLLED
    m.update(in_python_loop=True)
    if items and items.complete and len(items.known) <= limit and not _jumps(node.body) and m.can_afford(node):
        ending = next(filter(None, map(iteration, items.known)), None)
    else:
        ending = None
        _repeat(m, node.body, lambda: iteration(_any_item(m, iterable)), may_be_traced=iterable is UNKNOWN)
    m.update(in_python_loop=outer.in_python_loop)
    m.maybe(node.orelse)
    return ending


@handles(ast.While)
def _while(m: Machine, node: ast.While) -> None:
    m.note_syntax(node)

    def iteration() -> Exit | None:
        truth(m, m.evaluate(node.test), node, "while")
        return m.execute(node.body)

    outer = m.where
    m.update(in_python_loop=True)
    _repeat(m, node.body, iteration)
    m.update(in_python_loop=outer.in_python_loop)
    m.maybe(node.orelse)


@handles(ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp)
def _comprehension(m: Machine, node: Comprehension) -> Value:
    m.note_syntax(node)
    iterable, outer, scope = m.evaluate(node.generators[0].iter), m.where, m.scope
    m.scope = Scope(scope)
    m.update(in_python_loop=True)

    def element(item: Value) -> Value:
        for position, generator in enumerate(node.generators):
            bind(m, generator.target, _any_item(m, m.evaluate(generator.iter)) if position else item, node)
        return m.evaluate(node.value if isinstance(node, ast.DictComp) else node.elt)

    items, filtered = as_items(iterable), any(generator.ifs for generator in node.generators)
    is_simple = isinstance(node, ast.ListComp | ast.GeneratorExp) and len(node.generators) == 1 and not filtered
    if is_simple and items and items.complete and len(items.known) <= MAX_UNROLLED and m.can_afford(node):
        m.steps_left -= len(items.known)
        result: Value = Items([element(item) for item in items.known], region=outer.region)
    else:
        m.update(region=m.serial(), certain=outer.certain and not filtered)
        result = m.unseen(element(_any_item(m, iterable)))
    m.scope = scope
    m.update(in_python_loop=outer.in_python_loop, region=outer.region, certain=outer.certain)
    return result


def _trace_loop(m: Machine, node: ast.For, bounds: LoopRange) -> None:
    """PyPTO records the body as a function of its own, with a symbol for the index."""
    outer = m.where
    loop = Loop(node.iter, outer, node, bounds, m.scope)
    m.emit(loop)
    if outer.loop:
        outer.loop.is_innermost = False
    index = fresh_symbol(loop)
    index.index_of = loop
    factor = Const(1) if bounds.unroll_list is None or integers(bounds.unroll_list) == [1] else STATIC
    loop.item = UNKNOWN if bounds.wrapped else Items([index, factor], kind="tuple") if bounds.yields_factor else index
    m.update(loop=loop, body=m.serial(), region=m.serial(), branches=0)
    if not m.run.old_front_end:  # the new one carries names from one iteration to the next
        _forget_scalars(m, node.body)
    bind(m, node.target, loop.item, node)
    _, before = m.watch(lambda: m.execute(node.body))
    loop.before = {name: old for name, old in before.items() if old is not None}
    m.update(loop=outer.loop, body=m.serial(), region=outer.region, branches=outer.branches, certain=outer.certain)
    if m.api.has_old_front_end:  # tile shapes that were set in the body end with it
        m.update(vector_tile=outer.vector_tile, cube_tile=outer.cube_tile)
    elif m.where.vector_tile is not outer.vector_tile or m.where.cube_tile is not outer.cube_tile:
        m.unseen_call()


def _repeat(m: Machine, body: list[ast.stmt], iteration: Block, *, may_be_traced: bool = False) -> None:
    """Walk one iteration that stands for all of them. A loop over something unknown may be a pypto.loop."""
    outer = m.where
    _forget_scalars(m, body)
    m.update(region=m.serial(), body=m.serial() if may_be_traced else outer.body)
    _, before = m.watch(iteration)
    for name, old in before.items():
        if old is not None and name in m.scope.names:
            if isinstance(new := m.scope.names[name], Tensor):
                m.run.escapes.append(new)  # the next iteration may use it
            m.store(name, join(m.run, old, new))
    body_after = m.serial() if may_be_traced else m.where.body
    m.update(region=outer.region, certain=outer.certain, moved=outer.moved, body=body_after)
    if m.where.vector_tile is not outer.vector_tile:
        m.update(vector_tile=UNKNOWN)
    if m.where.cube_tile is not outer.cube_tile:
        m.update(cube_tile=UNKNOWN)


def _forget_scalars(m: Machine, body: list[ast.stmt]) -> None:
    """A name that the body sets may hold anything in a later iteration. A tensor stands for its successors."""
    for name in _assigned_names(body):
        old = m.scope.names.get(name)
        if old is not None and not isinstance(old, Tensor | Data):
            m.store(name, m.unseen(*_inside(old)))


def _inside(value: Value) -> list[Value]:
    return value.known if isinstance(value, Items) else [value]


def _any_item(m: Machine, iterable: Value) -> Value:
    if isinstance(iterable, Items) and (iterable.complete or iterable.kind == "iterator"):
        return join_all(m.run, iterable.known)
    if isinstance(iterable, Data):
        return Data([iterable], iterable.is_tensor, is_piece=True)
    return STATIC if isinstance(iterable, Static) else m.unseen(*_inside(iterable))


def statements_in(body: list[ast.stmt], *skipped: type[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements at any depth, but not those in a nested function, or in a statement of a `skipped` type."""
    pending = list(body)
    while pending:
        statement = pending.pop()
        yield statement
        if isinstance(statement, ast.Match):
            pending += [line for case in statement.cases for line in case.body]
        elif hasattr(statement, "body") and not isinstance(statement, (ast.FunctionDef, *skipped)):
            pending += [line for block in ("body", "orelse", "finalbody") for line in getattr(statement, block, ())]
            pending += [line for handler in getattr(statement, "handlers", ()) for line in handler.body]


def _jumps(body: list[ast.stmt]) -> bool:
    inner = statements_in(body, ast.For, ast.While)
    return any(isinstance(statement, ast.Break | ast.Continue) for statement in inner)


def _assigned_names(body: list[ast.stmt]) -> set[str]:
    targets: list[ast.expr] = []
    for statement in statements_in(body):
        targets += getattr(statement, "targets", None) or ([statement.target] if hasattr(statement, "target") else [])
    for target in targets:
        targets += getattr(target, "elts", [])
    return {target.id for target in targets if isinstance(target, ast.Name)}
