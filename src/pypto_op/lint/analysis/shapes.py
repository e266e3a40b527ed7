"""The dtype and shape of each operation's result."""

from collections.abc import Callable, Sequence
from itertools import zip_longest

from pypto_op.lint.analysis.events import Op
from pypto_op.lint.analysis.values import (
    STATIC,
    UNKNOWN,
    Const,
    Element,
    External,
    Items,
    Static,
    Symbol,
    Tensor,
    Value,
    integer,
    integers,
    is_none,
    known_items,
    name_set,
)

ARITHMETIC = name_set("add sub mul div maximum minimum")
COMPARISONS = name_set("eq ne lt le gt ge greater")
BINARY = ARITHMETIC | name_set("fmod remainder pow hypot copysign bitwise_and bitwise_or bitwise_xor")
FLOAT_FUNCTIONS = name_set("exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal")
UNARY = FLOAT_FUNCTIONS | name_set("abs neg relu sign ceil floor trunc round clip sin cos sigmoid softmax rms_norm")
REDUCTIONS = name_set("sum amax amin prod")
ELEMENTWISE = BINARY | COMPARISONS | UNARY | {"where", "cast"}
CREATIONS = name_set("full zeros ones")
VECTOR_OPS = (
    ELEMENTWISE | REDUCTIONS | CREATIONS | name_set("clone transpose concat topk expand_clone cumsum var arange")
)
MATMULS = name_set("matmul scaled_mm")


def dtype_of(value: Value | None) -> str | None:
    """`FP32` for pypto.DT_FP32."""
    if isinstance(value, External) and value.name.startswith("pypto.DT_"):
        return value.name.removeprefix("pypto.DT_")
    return None


def is_integral(dtype: str | None) -> bool:
    return dtype is not None and "INT" in dtype


def infer(op: Op, result: Tensor) -> None:
    if op.inputs and (rule := _RULES.get(op.name)):
        rule(op, result)


def set_shape(tensor: Tensor, shape: Value | None) -> None:
    """Sizes must be Python integers; a rule reports those that are not."""
    tensor.dims = tuple(size if (integer(size) or 0) > 0 else STATIC for size in known_items(shape))
    tensor.ranked = isinstance(shape, Items) and shape.complete


def _like(result: Tensor, model: Value, dims: Sequence[Value] | None = None) -> None:
    if isinstance(model, Tensor):
        result.dtype, result.ranked, result.rank_is_claimed = model.dtype, model.ranked, model.rank_is_claimed
        sizes = model.dims if dims is None else dims
        result.dims = tuple([UNKNOWN if type(size) is Symbol else size for size in sizes])
        result.is_partial = model.is_partial


def _unary(op: Op, result: Tensor) -> None:
    _like(result, op.inputs[0])
    if is_integral(result.dtype) and op.name not in ("abs", "neg", "clone"):
        result.dtype = None


def _broadcast(op: Op, result: Tensor) -> None:
    values = op.inputs[1:3] if op.name == "where" else op.inputs[:2]
    tensors = [value for value in values if type(value) is Tensor]
    if not tensors:
        return
    _like(result, tensors[0])
    if op.name in COMPARISONS:
        result.dtype = "BOOL"
    elif tensors[-1].dtype != result.dtype:
        known = {tensor.dtype for tensor in tensors} - {None}
        result.dtype = known.pop() if len(known) == 1 and op.name in ARITHMETIC else None
    elif op.name == "pow" and is_integral(result.dtype):
        result.dtype = None
    for value in op.inputs[:3] if op.name == "where" else values:
        if value is tensors[0] or type(value) in (Const, Static, Element):
            continue
        if isinstance(value, Tensor) and value.ranked and result.ranked:
            pairs = zip_longest(reversed(result.dims), reversed(value.dims), fillvalue=Const(1))
            result.dims = tuple(_larger(*pair) for pair in pairs)[::-1]
            result.rank_is_claimed |= value.rank_is_claimed
        else:
            result.dims, result.ranked = (), False


def _larger(first: Value, second: Value) -> Value:
    sizes = integer(first) or 0, integer(second) or 0
    if max(sizes) > 1 or sizes == (1, 1):
        return first if sizes[0] >= sizes[1] else second
    return STATIC


def _cast(op: Op, result: Tensor) -> None:
    _like(result, op.inputs[0])
    result.dtype = dtype_of(op.args.get("dtype"))


def _axes(op: Op, *names: str) -> tuple[list[Value], list[int]] | None:
    """The first operand's sizes and the named axes, if all are known."""
    source = op.inputs[0]
    axes = [axis for name in names if (axis := integer(op.args.get(name))) is not None]
    if not isinstance(source, Tensor) or not source.ranked or len(axes) < len(names):
        return None
    return (list(source.dims), axes) if all(-len(source.dims) <= axis < len(source.dims) for axis in axes) else None


def _keep_dtype(op: Op, result: Tensor) -> None:
    result.dtype = op.operands[0].dtype if op.operands and op.inputs[0] is op.operands[0] else None


def _reduction(op: Op, result: Tensor) -> None:
    _keep_dtype(op, result)
    keepdim = op.args.get("keepdim", Const(False))
    if (known := _axes(op, "dim")) and isinstance(keepdim, Const):
        dims, (axis,) = known
        if keepdim.value or len(dims) == 1:
            dims[axis] = Const(1)
        else:
            del dims[axis]
        _like(result, op.inputs[0], dims)


def _transpose(op: Op, result: Tensor) -> None:
    _keep_dtype(op, result)
    if known := _axes(op, "dim0", "dim1"):
        dims, (first, second) = known
        dims[first], dims[second] = dims[second], dims[first]
        _like(result, op.inputs[0], dims)


def _matmul(op: Op, result: Tensor) -> None:
    result.dtype = dtype_of(op.args.get("out_dtype"))
    flags = [op.args.get(name, Const(False)) for name in ("a_trans", "b_trans")]
    transposed = [flag.value for flag in flags if isinstance(flag, Const)]
    pair = [value for value in op.inputs[:2] if isinstance(value, Tensor) and value.rank == 2]
    if len(pair) == len(transposed) == 2:
        set_shape(result, Items([pair[0].size(1 if transposed[0] else 0), pair[1].size(0 if transposed[1] else 1)]))


def _reshaped(op: Op, result: Tensor) -> None:
    if not is_none(op.args.get("dtype")):
        result.dtype = dtype_of(op.args["dtype"])
        return
    _keep_dtype(op, result)
    shape = op.args.get("shape")
    set_shape(result, shape)
    result.is_partial = any(isinstance(size, Symbol) for size in known_items(op.args.get("valid_shape")))
    if result.kind == "alias":  # an in-place reshape may keep a dynamic axis
        result.dims = tuple(
            size if isinstance(size, Symbol) else fixed
            for size, fixed in zip(known_items(shape), result.dims, strict=True)
        )


def _created(op: Op, result: Tensor) -> None:
    set_shape(result, op.inputs[0])
    result.dtype = "FP32" if is_none(op.args.get("dtype")) and op.name != "full" else dtype_of(op.args.get("dtype"))


def _concat(op: Op, result: Tensor) -> None:
    if op.operands:
        _like(result, op.operands[0], [STATIC] * len(op.operands[0].dims))


_RULES: dict[str, Callable[[Op, Tensor], None]] = {
    **dict.fromkeys(UNARY | {"clone", "triu", "tril"}, _unary),
    **dict.fromkeys(BINARY | COMPARISONS | {"where"}, _broadcast),
    **dict.fromkeys(REDUCTIONS, _reduction),
    **dict.fromkeys(CREATIONS, _created),
    **dict.fromkeys(("view", "reshape", "expand_clone"), _reshaped),
    **dict.fromkeys(("unsqueeze", "gather", "index_select", "pad"), _keep_dtype),
    "cast": _cast,
    "concat": _concat,
    "matmul": _matmul,
    "transpose": _transpose,
}


TILE_SETTERS = {"set_vec_tile_shapes": "vector", "set_cube_tile_shapes": "cube"}


def tile_shape(op: Op) -> list[int] | list[list[int]] | None:
    """What one of TILE_SETTERS is given, if that is constant."""
    if op.name == "set_vec_tile_shapes":
        return integers(op.args["sizes"])
    pairs = [pair for value in op.inputs if (pair := integers(value))]
    return pairs if len(pairs) == len(op.inputs) else None
