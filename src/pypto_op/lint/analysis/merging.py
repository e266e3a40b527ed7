"""Giving up knowledge soundly: where two paths meet, and where a value goes out of sight."""

from collections.abc import Sequence

from pypto_op.lint.analysis.events import Run
from pypto_op.lint.analysis.values import (
    STATIC,
    UNKNOWN,
    Const,
    Data,
    External,
    Function,
    Instance,
    Items,
    Method,
    NoResult,
    Partial,
    Static,
    Symbol,
    Table,
    Tensor,
    Value,
)


def escape(run: Run, *values: Value) -> None:
    """Unseen code gets `values`: it may write the tensors, change the containers and call the functions."""
    pending, seen = list(values), set()
    while pending:
        value = pending.pop()
        if value in seen:
            continue
        seen.add(value)
        if isinstance(value, Tensor) and not value.escaped:
            value.escaped = True
            run.escapes.append(value)
            if value.base:
                pending.append(value.base)
            elif value.kind == "unknown":  # it may be any of its sources
                pending += value.sources
        elif isinstance(value, Items):
            value.opened = True
            pending += value.known
            if value.kind == "list":
                value.known, value.complete = [], False
        elif isinstance(value, Table):
            pending += value.entries.values()
            value.entries, value.complete = {}, False
        elif isinstance(value, Instance):
            pending.append(value.attributes)
        elif isinstance(value, Partial):
            pending += [value.callee, *value.arguments.values]
        elif isinstance(value, Method):
            pending.append(value.receiver)
        elif isinstance(value, Function):
            run.is_opaque = True
        elif isinstance(value, NoResult):
            value.used = True


def join(run: Run, first: Value, second: Value) -> Value:
    """A value that may be either."""
    if first is second or is_same_constant(first, second):
        return first
    if isinstance(first, Const | Static) and isinstance(second, Const | Static):
        return STATIC
    if isinstance(first, Symbol) and isinstance(second, Symbol):
        return UNKNOWN if first.index_of or second.index_of else Symbol(first.atoms | second.atoms)
    if isinstance(first, Tensor) and isinstance(second, Tensor):
        either = Tensor("unknown", first.node, first.dtype, first.dims, first.ranked, first.rank_is_claimed)
        either.sources = [first, second]
        widen(either, second)
        return either
    if isinstance(first, Items) and isinstance(second, Items) and _are_flat_and_alike(first, second):
        items = [join(run, *pair) for pair in zip(first.known, second.known, strict=True)]
        return Items(items, first.complete and second.complete, first.kind)
    data = [value for value in (first, second) if isinstance(value, Data)]
    if len(data) == 2:
        dtype = data[0].dtype if data[0].dtype == data[1].dtype else None
        return Data(data, is_tensor=data[0].is_tensor and data[1].is_tensor, dtype=dtype)
    escape(run, *(value for value in (first, second) if not isinstance(value, NoResult)))
    return Data(data) if data else UNKNOWN


def join_all(run: Run, values: Sequence[Value]) -> Value:
    joined = values[0] if values else UNKNOWN
    for value in values[1:]:
        joined = join(run, joined, value)
    return joined


def widen(tensor: Tensor, other: Value) -> None:
    """Keep only the dtype and sizes on which `other` agrees."""
    if not isinstance(other, Tensor) or other.dtype != tensor.dtype:
        tensor.dtype = None
    if isinstance(other, Tensor) and (other.ranked, len(other.dims)) == (tensor.ranked, len(tensor.dims)):
        pairs = zip(tensor.dims, other.dims, strict=True)
        tensor.dims = tuple(mine if mine is its or is_same_constant(mine, its) else UNKNOWN for mine, its in pairs)
        tensor.rank_is_claimed |= other.rank_is_claimed
    else:
        tensor.dims, tensor.ranked = (), False


def is_same_constant(first: Value, second: Value) -> bool:
    if isinstance(first, Const) and isinstance(second, Const):
        return type(first.value) is type(second.value) and bool(first.value == second.value)
    return isinstance(first, External) and isinstance(second, External) and first.name == second.name


def _are_flat_and_alike(first: Items, second: Items) -> bool:
    """Nested lists are not joined item by item, since one may hold itself."""
    alike = first.kind == second.kind and len(first.known) == len(second.known)
    return alike and not any(isinstance(item, Items) for item in first.known)
