"""Calling a value: following the user's functions, and dispatching the rest."""

import ast

from msgspec.structs import replace

from pypto_op.lint.analysis import builtin_calls, containers, graph, host, kernels, pypto_calls
from pypto_op.lint.analysis.events import Launch
from pypto_op.lint.analysis.machine import Exit, Machine
from pypto_op.lint.analysis.merging import join_all
from pypto_op.lint.analysis.scalars import combine
from pypto_op.lint.analysis.values import (
    NONE,
    UNKNOWN,
    Arguments,
    Class,
    Const,
    Data,
    External,
    Function,
    Instance,
    Items,
    Jit,
    Kernel,
    Method,
    Node,
    NoResult,
    Partial,
    Scope,
    Static,
    Symbol,
    Table,
    Tensor,
    Value,
)

MAX_DEPTH = 24
MAX_RECURSION = 3
MAX_HOST_ENTRIES = 8  # a long host function tells little more when it is followed yet again
SHORT_FUNCTION_LINES = 5


def call(m: Machine, callee: Value, arguments: Arguments, node: Node) -> Value:
    if type(callee) is External:
        return _call_external(m, callee.name, arguments, node)
    if type(callee) is Method:
        return _call_method(m, callee.receiver, callee.name, arguments, node)
    if isinstance(callee, Function):
        if isinstance(callee.node, ast.Lambda) and _is_whole_statement(m, node):
            m.note_syntax(node)
        return _follow(m, callee, arguments, node)
    if isinstance(callee, Kernel):
        return _launch(m, callee, arguments, node)
    if isinstance(callee, Partial):
        first = callee.arguments
        positional = first.positional + arguments.positional if first.complete else first.positional
        merged = Arguments(positional, first.keywords | arguments.keywords, first.complete and arguments.complete)
        return call(m, callee.callee, merged, node)
    if isinstance(callee, Jit) and arguments.positional:
        return kernels.define(m, callee, arguments.positional[0])
    if isinstance(callee, Class):
        return _instantiate(m, callee, arguments, node)
    if isinstance(callee, Instance) and callee.of and (method := callee.of.members.names.get("__call__")):
        return call(m, Partial(method, Arguments([callee])), arguments, node)
    return _call_unknown(m, arguments)


def enter(m: Machine, function: Function, values: dict[str, Value], *, parsed: bool = False) -> Value:
    """Run a function's body with `values` as its parameters."""
    scope, returns, statement, where = m.scope, m.returns, m.statement, m.where
    m.scope, m.returns = Scope(function.scope, values), []
    m.stack.append(function)
    m.entries[function.node] += 1
    if parsed != where.parsed:
        m.update(parsed=parsed)
    if isinstance(function.node, ast.Lambda):
        m.returns.append(m.evaluate(function.node.body))
    elif m.execute(function.node.body) not in (Exit.RETURN, Exit.RAISE):
        m.returns.append(NONE)
    result = join_all(where.run, m.returns)
    if len(m.returns) > 1 and where.run.kernel:  # the paths that returned early were not merged
        m.update(vector_tile=UNKNOWN, cube_tile=UNKNOWN, moved=where.moved, body=m.serial())
    m.stack.pop()
    m.scope, m.returns, m.statement = scope, returns, statement
    if (m.where.parsed, m.where.certain) != (where.parsed, where.certain):
        m.where = replace(m.where, parsed=where.parsed, certain=where.certain)
    return result


def _follow(m: Machine, function: Function, arguments: Arguments, node: Node, *, parsed: bool = False) -> Value:
    is_seen_enough = m.run.kernel is None and m.entries[function.node] >= MAX_HOST_ENTRIES and _is_long(function)
    is_too_deep = len(m.stack) >= MAX_DEPTH or m.stack.count(function) >= MAX_RECURSION
    if is_too_deep and m.run.kernel and m.where.certain:
        m.program.gave_up_at = m.program.gave_up_at or node
    if is_seen_enough or is_too_deep or not m.can_afford(node):
        m.unseen(function)
        return _call_unknown(m, arguments)
    signature, parameters = function.signature, function.node.args
    values = dict.fromkeys(signature.names, UNKNOWN)
    if arguments.complete:
        values |= function.defaults
    values |= signature.bind(arguments.positional, arguments.keywords)
    if parameters.vararg:
        values[parameters.vararg.arg] = Items(
            arguments.positional[len(signature.positional) :], arguments.complete, "tuple"
        )
    if parameters.kwarg:
        extra = {name: value for name, value in arguments.keywords.items() if name not in signature.names}
        values[parameters.kwarg.arg] = Table(extra, arguments.complete, m.where.region)
    result = enter(m, function, values, parsed=parsed)
    return m.unseen_call() if function.node in m.generators else result


def _is_long(function: Function) -> bool:
    return (function.node.end_lineno or 0) - function.node.lineno > SHORT_FUNCTION_LINES


def _launch(m: Machine, kernel: Kernel, arguments: Arguments, node: Node) -> Value:
    launch = Launch(node, m.where, kernel, arguments, NoResult(), _is_whole_statement(m, node), m.time)
    m.emit(launch)
    if m.run.kernel and kernel.inline:
        _follow(m, kernel.function, arguments, node, parsed=m.run.old_front_end)
        return UNKNOWN
    if m.run.kernel or kernel.inline:
        return _call_unknown(m, arguments)
    kernel.launches.append(launch)
    m.run.launches.append(launch)
    m.run.is_reached = True
    for parameter, value in zip(kernel.parameters, arguments.positional, strict=False):
        if parameter.role == "tensor" and isinstance(value, Data) and not value.is_array:
            value.is_tensor = True
    return launch.result


def _is_whole_statement(m: Machine, node: Node) -> bool:
    """Only such a call, by a bare name, is inspected by 0.2.0's parser; it hands any other to Python."""
    return (
        isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and getattr(m.statement, "value", None) is node
    )


def _call_external(m: Machine, name: str, arguments: Arguments, node: Node) -> Value:
    if name.startswith("pypto."):
        return pypto_calls.call_function(m, name, arguments, node)
    model = builtin_calls.MODELS.get(name)
    return host.call(m, name, arguments, node, model(m, name, arguments) if model else None)


def _call_method(m: Machine, receiver: Value, name: str, arguments: Arguments, node: Node) -> Value:
    with_receiver = Arguments([receiver, *arguments.positional], arguments.keywords, arguments.complete)
    if isinstance(receiver, Tensor):
        return pypto_calls.call_method(m, receiver, name, with_receiver, node)
    if isinstance(receiver, Data):
        if m.run.kernel or any(isinstance(value, Tensor) for value in arguments.values):
            return _call_unknown(m, arguments)  # an argument of a factory, which may be anything
        return host.call(m, f"Tensor.{name}", with_receiver, node)
    if isinstance(receiver, Items | Table):
        return containers.call_method(m, receiver, name, arguments)
    if isinstance(receiver, Symbol) and name in ("min", "max"):
        return combine(name, receiver, arguments.get(0, "other") or UNKNOWN)
    if name in ("move", "assemble") and arguments.positional and isinstance(arguments.positional[0], Tensor):
        graph.write(m, "move", receiver, arguments.positional[0], node)
        return NONE
    if isinstance(receiver, Const | Symbol) or (not isinstance(receiver, Static) and name in ("min", "max")):
        return UNKNOWN
    return _call_unknown(m, arguments)


def _call_unknown(m: Machine, arguments: Arguments) -> Value:
    data = [value for value in arguments.values if isinstance(value, Data)]
    m.unseen_call(*arguments.values)
    return Data(data) if data and m.run.kernel is None else UNKNOWN


def _instantiate(m: Machine, cls: Class, arguments: Arguments, node: Node) -> Value:
    instance = Instance(Table({}, arguments.complete, m.where.region), cls)
    members, itself = cls.members.names, Arguments([instance])
    if "__init__" in members:
        call(m, Partial(members["__init__"], itself), arguments, node)
        return instance
    if len(arguments.positional) > len(cls.fields):
        return _call_unknown(m, arguments)
    defaults = {field: members[field] for field in cls.fields if field in members and arguments.complete}
    instance.attributes.entries = (
        defaults | dict(zip(cls.fields, arguments.positional, strict=False)) | arguments.keywords
    )
    if "__post_init__" in members:
        call(m, members["__post_init__"], itself, node)
    return instance
