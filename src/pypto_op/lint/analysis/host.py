"""torch and numpy on the host: enough to follow tensors through a wrapper, a golden or a test."""

from pypto_op.lint.analysis.events import Call
from pypto_op.lint.analysis.machine import Machine
from pypto_op.lint.analysis.values import (
    UNKNOWN,
    Arguments,
    Const,
    Data,
    External,
    Function,
    Instance,
    Items,
    Method,
    Node,
    NoResult,
    Partial,
    Slice,
    Tensor,
    Value,
    contents,
    integer,
    name_set,
)

ALLOCATIONS = name_set(
    """empty empty_like empty_strided zeros zeros_like ones ones_like full full_like new_empty new_zeros new_ones
    new_full rand randn rand_like randn_like randint randperm arange linspace eye tensor"""
)
# These return a number, a flag or a description, not a tensor.
QUERIES = name_set(
    """size dim ndimension numel nelement stride item tolist element_size data_ptr storage_offset get_device is_tensor
    is_contiguous is_floating_point is_complex finfo iinfo device dtype Size result_type equal allclose shape ndim"""
)
_CASTS = {"float": "float32", "half": "float16", "bfloat16": "bfloat16", "double": "float64", "int": "int32"}
_CASTS |= {"long": "int64", "bool": "bool", "char": "int8", "short": "int16", "byte": "uint8"}
_SAME_ELEMENTS = name_set(
    """cpu npu cuda detach clone contiguous reshape reshape_as flatten unflatten squeeze unsqueeze t transpose permute
    narrow select split chunk unbind expand expand_as repeat requires_grad_ movedim swapaxes getitem"""
)
# These move, convert or fill, and compute nothing.
PLUMBING = (
    ALLOCATIONS
    | _SAME_ELEMENTS
    | frozenset(_CASTS)
    | name_set(
        """to type type_as view view_as as_strided cat concat stack pad copy_ zero_ fill_ numpy from_numpy as_tensor
        asarray array ascontiguousarray astype copy broadcast_to broadcast_tensors npu_format_cast tile ravel
        repeat_interleave squeeze_ unsqueeze_ atleast_1d atleast_2d view_as_real view_as_complex pin_memory"""
    )
)
_DTYPES = frozenset(_CASTS.values())
_LIBRARIES = ("torch.", "torch_npu.", "numpy.", "scipy.")
# Modules whose functions keep nothing and set no tile shape.
_HARMLESS = (
    *_LIBRARIES,
    "Tensor.",
    "builtins.",
    "math.",
    "functools.partial",
    "functools.lru_cache",
    "functools.cache",
    "dataclasses.",
    "pathlib.",
    "logging.",
    "os.",
    "sys.",
    "time.",
    "typing.",
    "warnings.",
)


def call(m: Machine, name: str, arguments: Arguments, node: Node, result: Value | None = None) -> Value:
    """Record a call of an imported function, or of a host tensor's method. `result` is given if it is known."""
    event = Call(node, m.where, name, arguments, m.time)
    m.emit(event)
    m.run.calls.append(event)
    event.result = result or _result(m, name, arguments)
    return event.result


def is_library(name: str) -> bool:
    return name.startswith(_LIBRARIES)


def is_harmless(name: str) -> bool:
    return name.startswith(_HARMLESS)


def is_maths(event: Call) -> bool:
    return event.name.startswith(("Tensor.", *_LIBRARIES)) and event.name.rpartition(".")[2] not in PLUMBING


def attribute(data: Data, name: str) -> Value:
    if name == "dtype":
        return External(f"torch.{data.dtype}") if data.dtype else UNKNOWN
    if name in ("T", "mT", "data", "values", "real"):
        return Data([data], data.is_tensor, data.is_array, data.dtype, is_strided=name in ("T", "mT"))
    return UNKNOWN if name in ("shape", "device", "ndim") else Method(data, name)


def _result(m: Machine, name: str, arguments: Arguments) -> Value:
    values = contents(arguments.values)
    data = [value for value in values if isinstance(value, Data)]
    short_name = name.rpartition(".")[2]
    if not is_harmless(name):
        m.unseen_call(*arguments.values)
        is_operator = short_name.endswith(("_wrapper", "_golden"))
        return Data(data, is_tensor=is_operator) if data or is_operator else UNKNOWN
    if any(isinstance(value, Function | Partial) for value in values):  # as in `map`, which calls it
        m.unseen_call(*values)
    elif name != "builtins.print":
        m.unseen(*(value for value in values if isinstance(value, Tensor | NoResult | Instance | Items)))
    if short_name in QUERIES or name.startswith(("torch.npu.", "torch.testing.", "numpy.testing.")):
        return Data(is_difference=True) if short_name == "item" and data and data[0].is_difference else UNKNOWN
    if short_name in ALLOCATIONS and name.startswith(("torch.", "Tensor.")):
        return _allocation(short_name, arguments, data)
    if data and (is_library(name) or name.startswith("Tensor.") or short_name in ("abs", "max", "float", "sum")):
        return _derived(m, name, arguments, data)
    return UNKNOWN


def _allocation(name: str, arguments: Arguments, data: list[Data]) -> Data:
    model = data[0] if data and (name.endswith("_like") or name.startswith("new_")) else None
    if model:
        model.is_tensor = True
    dtype = _dtype(arguments.keywords["dtype"]) if "dtype" in arguments.keywords else model.dtype if model else None
    sources = data[:1] if name == "tensor" else []
    dtype = dtype if arguments.complete else None
    return Data(sources, is_tensor=True, dtype=dtype, is_allocation=True, is_blank="empty" in name)


def _derived(m: Machine, name: str, arguments: Arguments, data: list[Data]) -> Data:
    library, _, short_name = name.rpartition(".")
    first = data[0]
    first.is_tensor |= short_name == "contiguous"
    result = Data(
        data, is_difference=any(source.is_difference for source in data) or (short_name == "sub" and len(data) == 2)
    )
    if library.startswith(("numpy", "scipy")) or short_name == "numpy":
        result.is_array = True
    elif library.startswith("torch"):
        result.is_tensor = True
    elif library == "Tensor":
        result.is_array = any(source.is_array for source in data)
        result.is_tensor = not result.is_array and any(source.is_tensor for source in data)
    if result.is_tensor or library == "Tensor":
        result.dtype = _resulting_dtype(short_name, arguments, data)
    result.is_strided = _leaves_gaps(short_name, arguments)
    result.is_piece = first.is_piece or (m.where.in_python_loop and short_name in ("getitem", "narrow", "select"))
    for changed in (first if short_name.endswith("_") else None, arguments.keywords.get("out")):
        if isinstance(changed, Data):
            changed.sources.append(result)
    return result


def _resulting_dtype(name: str, arguments: Arguments, data: list[Data]) -> str | None:
    if name in _CASTS:
        return _CASTS[name]
    if name in ("to", "type", "view"):
        options = arguments.values[1:]
        named = [dtype for option in options if (dtype := _dtype(option))]
        is_device_or_shape = all(isinstance(option, Const) for option in contents(options)) and name != "type"
        return named[0] if named else data[0].dtype if is_device_or_shape else None
    keeps = name in _SAME_ELEMENTS or (name in ("add", "sub", "mul", "abs", "neg") and "float" in (data[0].dtype or ""))
    all_known = name in _SAME_ELEMENTS or all(isinstance(value, Const | Data) for value in arguments.values)
    return data[0].dtype if keeps and all_known and len({source.dtype for source in data}) == 1 else None


def _dtype(value: Value) -> str | None:
    if not isinstance(value, External) or not value.name.startswith("torch."):
        return None
    name = value.name.removeprefix("torch.")
    return name if name in _DTYPES else _CASTS.get(name)


def _leaves_gaps(name: str, arguments: Arguments) -> bool:
    if name == "getitem":
        keys = contents(arguments.positional[1:])
        return any(isinstance(key, Slice) and (integer(key.step) or 1) > 1 for key in keys)
    return name in ("t", "transpose", "permute", "swapaxes")
