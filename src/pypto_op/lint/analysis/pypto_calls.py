"""What each PyPTO function and tensor method does."""

import ast
from collections.abc import Callable
from functools import lru_cache

from pypto_op.lint.analysis import graph, kernels, shapes, tensors
from pypto_op.lint.analysis.events import ApiCall, Missing
from pypto_op.lint.analysis.machine import Machine
from pypto_op.lint.analysis.scalars import combine, fresh_symbol
from pypto_op.lint.analysis.values import (
    NONE,
    STATIC,
    UNKNOWN,
    Arguments,
    Condition,
    Const,
    Element,
    External,
    Items,
    LoopRange,
    Node,
    Static,
    Symbol,
    Tensor,
    Value,
    known_items,
)
from pypto_op.spec.device_limits import ITEM_SIZES

_SYNONYMS = {
    "pypto.tensor": "pypto.Tensor",
    "pypto.tensor.TensorAnnotation": "pypto.Tensor",
    "pypto.element": "pypto.Element",
    "pypto.symbolic_scalar": "pypto.SymbolicScalar",
    "pypto.jit": "pypto.frontend.jit",
    "pypto.DYN": "pypto.DYNAMIC",
}
# Submodules and enumerations whose members pypto also exports itself.
_REEXPORTED = {"pypto.DataType", "pypto.StatusType", "pypto.enum", "pypto.op", "pypto.operation", "pypto.operator"}
_UPDATES_IN_PLACE = {"scatter_update"}

Model = Callable[[Machine, str, Arguments, Node], Value]
_MODELS: dict[str, Model] = {}


def member(m: Machine, owner: str, name: str, node: Node) -> Value:
    """`<owner>.<name>`, under the one name that the analysis uses for it."""
    if m.api.lacks(owner, name) and not name.startswith("_") and not (name in ("name", "value") and owner != "pypto"):
        m.emit(Missing(node, m.where, owner, name))
        if name != "jit":
            return UNKNOWN
    if owner in _REEXPORTED and not m.api.lacks("pypto", name):
        owner = "pypto"
    return _canonical(owner, name)


@lru_cache(maxsize=1024)
def _canonical(owner: str, name: str) -> External:
    dotted = f"{owner.removesuffix('.parser')}.{name}"
    return External(_SYNONYMS.get(dotted, dotted))


def call_function(m: Machine, dotted_name: str, arguments: Arguments, node: Node) -> Value:
    if dotted_name.startswith("pypto.Tensor.") and arguments.positional and isinstance(arguments.positional[0], Tensor):
        return call_method(m, arguments.positional[0], dotted_name.rpartition(".")[2], arguments, node)
    if signature := m.api.signature(dotted_name):
        m.emit(ApiCall(node, m.where, dotted_name, signature, arguments))
    name = dotted_name.removeprefix("pypto.")
    return _MODELS.get(name, _operation)(m, name, arguments, node)


def call_method(m: Machine, tensor: Tensor, name: str, arguments: Arguments, node: Node) -> Value:
    """`arguments` starts with the tensor itself."""
    if signature := m.api.signature(f"pypto.Tensor.{name}"):
        m.emit(ApiCall(node, m.where, f"pypto.Tensor.{name}", signature, arguments))
    if name == "move":
        graph.write(m, "move", tensor, arguments.get(1, "other") or UNKNOWN, node)
    elif name == "assemble":
        graph.write(
            m, "assemble", tensor, arguments.get(1, "input") or UNKNOWN, node, arguments.get(2, "offsets") or UNKNOWN
        )
    elif name != "set_cache_policy":
        return _operation(m, name, arguments, node)
    return NONE


def _operation(m: Machine, name: str, arguments: Arguments, node: Node) -> Value:
    signature = m.api.signature(f"pypto.{name}")
    if name.endswith("_") or name in _UPDATES_IN_PLACE:
        return _update(m, name, arguments, node)
    if signature is None or "." in name or not (signature.returns_tensor or name in ("clip", "topk")):
        sets_no_tile = (
            name.rpartition(".")[2].startswith(("set_", "get_", "pass_verify_", "log_")) and name != "set_options"
        )
        return m.unseen(*arguments.values) if sets_no_tile else m.unseen_call(*arguments.values)
    if not arguments.complete:
        m.unseen(*arguments.values)
        return Tensor("unknown", node)
    args = signature.bind(arguments.positional, arguments.keywords)
    for parameter in signature.tensors:
        if type(given := args.get(parameter)) is Static:
            given.used_as_tensor = True
    if signature.takes_more_positional:  # zeros(16, 64) and zeros([16, 64])
        sizes = arguments.positional
        is_one_list = len(sizes) == 1 and not isinstance(sizes[0], Const | Tensor)
        args = {"size": sizes[0] if is_one_list else Items(sizes)} | arguments.keywords
    result = graph.compute(m, name, args, node)
    if name == "topk":
        return Items([result, Tensor("computed", node, "INT32", sources=list(result.sources), time=result.time)])
    return result


def _update(m: Machine, name: str, arguments: Arguments, node: Node) -> Value:
    target = arguments.get(0, "input") or UNKNOWN
    m.unseen(*(value for value in arguments.values if value is not target))
    graph.write(m, "update", target, UNKNOWN, node)
    if not isinstance(target, Tensor):
        return UNKNOWN
    return Tensor("unknown", node, target.dtype, target.dims, target.ranked, target.rank_is_claimed, [target])


def _models(*names: str) -> Callable[[Model], Model]:
    def register(model: Model) -> Model:
        _MODELS.update(dict.fromkeys(names, model))
        return model

    return register


@_models("frontend.jit", "frontend.function")
def _decorator(m: Machine, name: str, arguments: Arguments, node: Node) -> Value:
    return kernels.decorate(m, arguments, inline=name == "frontend.function")


@_models("Tensor")
def _declaration(m: Machine, name: str, arguments: Arguments, node: Node) -> Value:
    buffer = tensors.declare(node, arguments.get(0, "shape"), arguments.get(1, "dtype"))
    buffer.body = m.where.body
    return buffer


@_models("from_torch")
def _from_torch(m: Machine, name: str, arguments: Arguments, node: Node) -> Value:
    return Tensor("host", node)


@_models("assemble")
def _assemble(m: Machine, name: str, arguments: Arguments, node: Node) -> Value:
    given = arguments.positional
    if len(given) == 3 and not isinstance(given[0], Items):
        graph.write(m, "assemble", given[2], given[0], node, given[1])
    elif len(given) == 2 and isinstance(given[0], Items) and given[0].complete:
        for pair in given[0].known:
            source, offsets, *_ = [*known_items(pair), UNKNOWN, UNKNOWN]
            graph.write(m, "assemble", given[1], source, node, offsets)
    else:
        m.run.is_opaque = True
        m.unseen(*arguments.values)
    return NONE


@_models("set_vec_tile_shapes")
def _vector_tile(m: Machine, name: str, arguments: Arguments, node: Node) -> Value:
    m.update(vector_tile=graph.note(m, name, {"sizes": Items(arguments.positional, arguments.complete)}, node))
    return NONE


@_models("set_cube_tile_shapes")
def _cube_tile(m: Machine, name: str, arguments: Arguments, node: Node) -> Value:
    given = {axis: arguments.get(position, axis) or UNKNOWN for position, axis in enumerate("mkn")}
    args = {axis: Items(list(v.known), v.complete) if isinstance(v, Items) else v for axis, v in given.items()}
    m.update(cube_tile=graph.note(m, name, args, node))
    return NONE


@_models("loop", "loop_unroll")
def _loop(m: Machine, name: str, arguments: Arguments, node: Node) -> Value:
    bounds = arguments.positional if arguments.complete and arguments.positional else [UNKNOWN] * 3
    start, stop, step, *_ = [Const(0), *bounds, Const(1)] if len(bounds) == 1 else [*bounds, Const(1)]
    unroll_list = arguments.keywords.get("unroll_list", None if arguments.complete else UNKNOWN)
    return LoopRange(start, stop, step, unroll_list, name == "loop_unroll")


@_models("is_loop_begin", "is_loop_end")
def _loop_edge(m: Machine, name: str, arguments: Arguments, node: Node) -> Value:
    return fresh_symbol(m.serial())


@_models("cond")
def _condition(m: Machine, name: str, arguments: Arguments, node: Node) -> Value:
    return Condition()


@_models("frontend.dynamic")
def _dynamic(m: Machine, name: str, arguments: Arguments, node: Node) -> Value:
    label = arguments.get(0, "name")
    return fresh_symbol(label.value if isinstance(label, Const) else m.serial())


@_models("min", "max", "ceildiv")
def _scalar_function(m: Machine, name: str, arguments: Arguments, node: Node) -> Value:
    left, right = arguments.get(0, "a") or UNKNOWN, arguments.get(1, "b") or UNKNOWN
    if name == "ceildiv":
        return combine("floordiv", combine("sub", combine("add", left, right), Const(1)), right)
    result = combine(name, left, right)
    return result if isinstance(result, Symbol) else m.unseen(left, right)  # else a SymbolicScalar that is concrete


@_models("SymbolicScalar")
def _symbolic_scalar(m: Machine, name: str, arguments: Arguments, node: Node) -> Value:
    value = arguments.get(0, "arg0")
    return Symbol(value.atoms, value.terms, value.constant) if isinstance(value, Symbol) else UNKNOWN


@_models("Element")
def _element(m: Machine, name: str, arguments: Arguments, node: Node) -> Value:
    return Element()


@_models("bytes_of")
def _item_size(m: Machine, name: str, arguments: Arguments, node: Node) -> Value:
    size = ITEM_SIZES.get(shapes.dtype_of(arguments.get(0, "dtype")) or "")
    return Const(size) if size else STATIC


@_models("function")
def _recording(m: Machine, name: str, arguments: Arguments, node: Node) -> Value:
    m.run.records_graph = True
    return m.unseen(*arguments.values)


def subscripted_annotation(key: Value, node: ast.expr) -> Tensor:
    """`pypto.Tensor[[32, 64], pypto.DT_FP32]`, whose parts may come in any order."""
    parts = key.known if isinstance(key, Items) and key.kind == "tuple" else [key]
    shape = next((part for part in parts if isinstance(part, Items)), None)
    return tensors.declare(node, shape, next((part for part in parts if shapes.dtype_of(part)), None))
