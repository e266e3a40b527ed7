"""Executing simple statements and branches."""

import ast

from pypto_op.lint.analysis import access, containers
from pypto_op.lint.analysis.conditions import truth
from pypto_op.lint.analysis.events import Assertion, Discarded
from pypto_op.lint.analysis.expressions import OPERATORS
from pypto_op.lint.analysis.machine import Exit, Machine, handles
from pypto_op.lint.analysis.values import (
    NONE,
    STATIC,
    UNKNOWN,
    Condition,
    Data,
    Items,
    Node,
    Static,
    Symbol,
    Table,
    Tensor,
    Value,
    contents,
)


def bind(m: Machine, target: ast.expr, value: Value, node: Node) -> None:
    """Assign `value` to any kind of target."""
    if isinstance(target, ast.Name):
        m.assign(target.id, value, node)
    elif isinstance(target, ast.Subscript):
        access.set_item(m, m.evaluate(target.value), m.evaluate(target.slice), value, node)
    elif isinstance(target, ast.Attribute):
        m.note_syntax(target)
        access.set_attribute(m, m.evaluate(target.value), target.attr, value)
    elif isinstance(target, ast.Tuple | ast.List):
        for element, item in zip(target.elts, _unpack(m, target, value), strict=True):
            bind(m, element, item, node)
    elif isinstance(target, ast.Starred):
        m.note_syntax(target)
        bind(m, target.value, value, node)


def _unpack(m: Machine, target: ast.Tuple | ast.List, value: Value) -> list[Value]:
    count, items = len(target.elts), containers.as_items(value)
    if isinstance(value, Data):
        return [Data([value], is_piece=value.is_piece) for _ in range(count)]
    if items is None:
        return [STATIC if isinstance(value, Static) else m.unseen(value)] * count
    star = next((position for position, element in enumerate(target.elts) if isinstance(element, ast.Starred)), count)
    known = items.known[:star]
    m.unseen(*items.known[star:])
    return known + [UNKNOWN] * (count - len(known))


@handles(ast.Assign)
def _assignment(m: Machine, node: ast.Assign) -> None:
    value = m.evaluate(node.value)
    for target in node.targets:
        bind(m, target, value, node)


@handles(ast.AnnAssign)
def _annotated_assignment(m: Machine, node: ast.AnnAssign) -> None:
    m.note_syntax(node)
    if node.value:
        bind(m, node.target, m.evaluate(node.value), node)


@handles(ast.AugAssign)
def _augmented_assignment(m: Machine, node: ast.AugAssign) -> None:
    old, operand = m.evaluate(node.target), m.evaluate(node.value)
    if isinstance(old, Items) and old.kind == "list" and isinstance(node.op, ast.Add) and not m.where.parsed:
        containers.extend(m, old, operand)
        return
    new = access.operate(m, OPERATORS[type(node.op)], old, operand, node)
    if isinstance(old, Data) and isinstance(new, Data):  # torch changes the tensor itself
        old.sources.append(new)
    elif isinstance(old, Table):  # `|=` changes the dict itself
        m.unseen(old)
    bind(m, node.target, new, node)


@handles(ast.Expr)
def _expression(m: Machine, node: ast.Expr) -> None:
    start, writes = m.time, len(m.run.writes)
    value = m.evaluate(node.value)
    if len(m.run.writes) == writes and not isinstance(node.value, ast.Name):
        for item in contents([value]):
            if isinstance(item, Condition) or (isinstance(item, Tensor) and item.time >= start > 0):
                m.emit(Discarded(node, m.where, item))


@handles(ast.If)
def _branch(m: Machine, node: ast.If) -> Exit | None:
    test = m.evaluate(node.test)
    known = truth(m, test, node, "if")
    if known is not None:
        m.run.skipped_a_branch |= bool(node.orelse if known else node.body)
        return m.execute(node.body if known else node.orelse)
    if isinstance(test, Data) and test.is_difference:
        m.emit(Assertion(node, m.where))
    # Python runs this block, and so it is as certain as the module itself.
    is_main = isinstance(node.test, ast.Compare) and getattr(node.test.left, "id", "") == "__name__"
    both = is_main or isinstance(test, Symbol | Condition | Tensor)
    return m.either(lambda: m.execute(node.body), lambda: m.execute(node.orelse), both_are_traced=both)


@handles(ast.Match)
def _match(m: Machine, node: ast.Match) -> None:
    m.note_syntax(node)
    m.unseen(m.evaluate(node.subject))
    for case in node.cases:
        for pattern in ast.walk(case.pattern):
            if name := getattr(pattern, "name", None):
                m.store(name, UNKNOWN)
        m.maybe(case.body)


@handles(ast.Assert)
def _assertion(m: Machine, node: ast.Assert) -> None:
    test = m.evaluate(node.test)
    truth(m, test, node, "assert")
    if isinstance(test, Data) and test.is_difference:
        m.emit(Assertion(node, m.where))


@handles(ast.Return)
def _return(m: Machine, node: ast.Return) -> Exit:
    m.returns.append(m.evaluate(node.value) if node.value else NONE)
    return Exit.RETURN


@handles(ast.Raise, ast.Break, ast.Continue)
def _jump(m: Machine, node: ast.Raise | ast.Break | ast.Continue) -> Exit | None:
    m.note_syntax(node)
    if isinstance(node, ast.Raise):
        return Exit.RAISE
    if m.where.parsed:  # the parser refuses the jump, and the code after it is still worth checking
        return None
    return Exit.BREAK if isinstance(node, ast.Break) else Exit.CONTINUE


@handles(ast.With)
def _with(m: Machine, node: ast.With) -> Exit | None:
    m.note_syntax(node)
    for item in node.items:
        m.unseen_call(m.evaluate(item.context_expr))
        if item.optional_vars:
            bind(m, item.optional_vars, UNKNOWN, node)
    ending = m.execute(node.body)
    m.unseen_call()  # leaving a scope may restore earlier tile shapes
    return ending


@handles(ast.Try)
def _try(m: Machine, node: ast.Try) -> Exit | None:
    m.note_syntax(node)
    caught = {getattr(name, "id", "") for handler in node.handlers if handler.type for name in ast.walk(handler.type)}
    if caught & {"AttributeError", "ImportError", "TypeError"}:  # the body asks what this PyPTO can do
        m.maybe(node.body + node.orelse)
        ending = None
    else:
        ending = m.execute(node.body + node.orelse)
    imports_pypto = any(each.name.partition(".")[0] == "pypto" and each.node in node.body for each in m.program.imports)
    for handler in node.handlers:
        if handler.name:
            m.store(handler.name, UNKNOWN)
        assigns = [isinstance(line, ast.Assign) for line in handler.body]
        replaces_import = any(assigns) if imports_pypto else "ImportError" in caught and all(assigns)
        if not replaces_import:  # `pypto = None` would hide every use of pypto
            m.maybe(handler.body)
    return m.execute(node.finalbody) or (None if node.handlers and ending is Exit.RAISE else ending)


@handles(ast.Delete)
def _delete(m: Machine, node: ast.Delete) -> None:
    for target in node.targets:
        if isinstance(target, ast.Subscript | ast.Attribute):
            m.unseen(m.evaluate(target.value))


@handles(ast.Global, ast.Nonlocal)
def _declaration(m: Machine, node: ast.Global | ast.Nonlocal) -> None:
    m.note_syntax(node)
