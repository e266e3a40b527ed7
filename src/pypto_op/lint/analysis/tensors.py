"""A kernel tensor's attributes, operators and subscripts."""

from pypto_op.lint.analysis import graph
from pypto_op.lint.analysis.events import Missing
from pypto_op.lint.analysis.machine import Machine
from pypto_op.lint.analysis.scalars import combine, fresh_symbol, slice_length
from pypto_op.lint.analysis.shapes import dtype_of
from pypto_op.lint.analysis.values import (
    NONE,
    STATIC,
    UNKNOWN,
    Const,
    External,
    Items,
    Method,
    Node,
    Slice,
    Static,
    Symbol,
    Tensor,
    Value,
    integer,
    is_none,
)

_OPERATORS = {"truediv": "div", "floordiv": "div", "mod": "remainder"}
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
_WHOLE_AXIS = Slice(NONE, NONE, NONE)


def declare(node: Node, shape: Value | None, dtype: Value | None) -> Tensor:
    """`pypto.Tensor(shape, dtype)`, as a buffer or as an annotation."""
    tensor = Tensor("buffer", node, dtype_of(dtype))
    if isinstance(shape, Items):
        ends_open = bool(shape.known) and is_ellipsis(shape.known[-1])
        tensor.dims = tuple(shape.known[:-1] if ends_open else shape.known)
        tensor.ranked = shape.complete and bool(shape.known) and not ends_open
    return tensor


def attribute(m: Machine, tensor: Tensor, name: str, node: Node) -> Value:
    if name == "shape":
        return Items(list(tensor.dims), tensor.rank is not None, region=m.where.region)
    if name == "dtype":
        return External(f"pypto.DT_{tensor.dtype}") if tensor.dtype else STATIC
    if name == "dim":
        return STATIC if tensor.rank is None else Const(tensor.rank)
    if name == "valid_shape":
        return Items([UNKNOWN] * len(tensor.dims), tensor.rank is not None)
    if not name.startswith("_") and m.api.lacks("pypto.Tensor", name):
        m.emit(Missing(node, m.where, "pypto.Tensor", name))
        return m.unseen(tensor)
    return STATIC if name in ("name", "id", "format") else Method(tensor, name)


def operate(m: Machine, operation: str, left: Value, right: Value, node: Node) -> Value:
    """`left <operation> right`, where at least one is a tensor."""
    method = operation
    if not isinstance(left, Tensor):
        method = _MIRRORED.get(operation, f"r{operation}") if isinstance(left, Const) else operation
        left, right = right, left
    if m.api.lacks("pypto.Tensor", f"__{method}__"):
        m.emit(Missing(node, m.where, "pypto.Tensor", f"__{method}__"))
        return m.unseen(left, right)
    if operation != "matmul":
        return graph.compute(m, _OPERATORS.get(operation, operation), {"input": left, "other": right}, node)
    result = graph.compute(m, "matmul", {"input": left, "mat2": right}, node)
    dtype = right.dtype if isinstance(right, Tensor) else None
    result.dtype = "INT32" if dtype == "INT8" else dtype
    return result


def get_item(m: Machine, tensor: Tensor, key: Value, node: Node) -> Value:
    if _is_everything(key):
        return tensor
    keys, complete = _keys_by_axis(tensor, key)
    if not all(isinstance(part, Slice | Symbol | Const | Static) and not _gathers(part) for part in keys):
        return _unclear_item(m, tensor, key, node)
    keeps_an_axis = any(isinstance(part, Slice) for part in keys)
    if not keeps_an_axis or (tensor.rank is None and not _has_slice(key)):
        if complete and not keeps_an_axis and tensor.dtype == "INT32":
            m.run.escapes.append(tensor)
            return fresh_symbol(m.serial())
        if tensor.dtype in (None, "INT32"):
            return _unclear_item(m, tensor, key, node)
    windows = [_window(part, tensor.size(axis)) for axis, part in enumerate(keys)]
    args: dict[str, Value] = {
        "input": tensor,
        "shape": Items([size for _, size in windows], complete),
        "offsets": Items([offset for offset, _ in windows], complete),
        "steps": Items([part.step for part in keys if isinstance(part, Slice)]),
    }
    result = graph.compute(m, "view", args, node, is_slice=True)
    result.dims = tuple(size for size, part in zip(result.dims, keys, strict=True) if isinstance(part, Slice))
    result.rank_is_claimed = tensor.rank_is_claimed
    return result


def set_item(m: Machine, tensor: Tensor, key: Value, value: Value, node: Node) -> None:
    keys, complete = _keys_by_axis(tensor, key)
    if _is_everything(key):
        graph.write(m, "move", tensor, value, node)
    elif any(isinstance(part, Slice) for part in keys) and not any(map(_gathers, keys)):
        offsets = Items([_window(part, tensor.size(axis))[0] for axis, part in enumerate(keys)], complete)
        graph.write(m, "assemble", tensor, value, node, offsets, is_slice=True)
    else:
        graph.write(m, "update", tensor, value, node)


def is_ellipsis(value: Value) -> bool:
    return isinstance(value, Const) and value.value is ...


def _parts(key: Value) -> list[Value]:
    if isinstance(key, Items):
        return key.known if key.complete else [UNKNOWN]
    return [key]


def _has_slice(key: Value) -> bool:
    return any(isinstance(part, Slice) or is_ellipsis(part) for part in _parts(key))


def _is_everything(key: Value) -> bool:
    return all(isinstance(p, Slice) and is_none(p.start) and is_none(p.stop) and is_none(p.step) for p in _parts(key))


def _gathers(part: Value) -> bool:
    """`x[0:index]`, with a tensor as the stop, is PyPTO's spelling of gather."""
    return isinstance(part, Slice) and isinstance(part.stop, Tensor)


def _keys_by_axis(tensor: Tensor, key: Value) -> tuple[list[Value], bool]:
    """One key for each leading axis, and whether that is every axis."""
    parts = _parts(key)
    gap = next((position for position, part in enumerate(parts) if is_ellipsis(part)), len(parts))
    before, after = parts[:gap], parts[gap + 1 :]
    spare = len(tensor.dims) - len(before) - len(after)
    if tensor.ranked and spare >= 0:
        return [*before, *[_WHOLE_AXIS] * spare, *after], True
    return before or [_WHOLE_AXIS if not after else UNKNOWN], False


def _window(key: Value, size: Value) -> tuple[Value, Value]:
    """The offset and length that a key selects on an axis."""
    if not isinstance(key, Slice):
        return _from_start(key, size), Const(1)
    start = Const(0) if is_none(key.start) else _from_start(key.start, size)
    return start, slice_length(start, size if is_none(key.stop) else _from_start(key.stop, size))


def _from_start(position: Value, size: Value) -> Value:
    return combine("add", size, position) if (integer(position) or 0) < 0 else position


def _unclear_item(m: Machine, tensor: Tensor, key: Value, node: Node) -> Value:
    """The tensor is read, but the result may be a scalar, a view or a gather."""
    m.run.escapes.append(tensor)
    if tensor.dtype not in (None, "INT32") or _has_slice(key):
        m.unseen(*(part.stop for part in _parts(key) if isinstance(part, Slice)))
        return Tensor("view", node, tensor.dtype, sources=[tensor], base=tensor, time=m.time)
    return UNKNOWN
