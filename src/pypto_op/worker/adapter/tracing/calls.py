"""A native operation, in the terms of PyPTO's Python interface and of the table of limits."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import pypto

from pypto_op.spec import device_limits
from pypto_op.spec.device_limits import OperationCall, TensorType

_RENAMED = {
    "GatherElements": "gather",
    "Cat": "concat",
    "Expand": "expand_clone",
    "BatchMatmul": "matmul",
    "MatmulMX": "scaled_mm",
    "BatchMatmulMX": "scaled_mm",
    "IndexAddUB": "index_add",
    "IndexPut_": "index_put_",
    "AtomicRMW": "atomic_add",
}
# Where the indices are among the tensors, and the axis among all arguments.
_INDEX = {
    "where": 0,
    "gather": 1,
    "index_select": 1,
    "scatter": 1,
    "scatter_update": 1,
    "index_add": 2,
}
_AXIS = {"scatter": 3, "argsort": 1}


def describe_call(native_name: str, arguments: Sequence[Any], tensors: Sequence[Any]) -> OperationCall:
    name = arguments[2].name.lower() if native_name == "Compare" else _python_name(native_name)
    data = [operand(tensor) for tensor in tensors if not tensor.IsEmpty()]
    index = data.pop(_INDEX[name]) if len(data) > _INDEX.get(name, len(data)) else None
    if name == "full":
        data = [TensorType(_dtype_name(arguments[1]), tuple(arguments[2]))]
    elif name == "matmul" and len(data) > 1 and data[0].shape:  # the axis is the one that is summed over
        return OperationCall(name, tuple(data[:2]), to_dtype=_dtype_name(arguments[0]), axis=-2 if arguments[3] else -1)
    to_dtype = _dtype_name(arguments[1]) if name == "cast" else None
    axis = arguments[_AXIS[name]] if name in _AXIS else -1
    return OperationCall(name, tuple(data), index, to_dtype, axis, tuple(pypto.get_vec_tile_shapes()))


def operand(tensor: Any) -> TensorType:
    return TensorType(
        _dtype_name(tensor.GetDataType()), tuple(size if size >= 0 else None for size in tensor.GetShape())
    )


@cache
def _python_name(native_name: str) -> str:
    plain = native_name.replace("_", "").lower()
    known = (name for name in device_limits.operations() if name.replace("_", "") == plain)
    return _RENAMED.get(native_name) or next(known, native_name.lower())


def _dtype_name(dtype: Any) -> str:
    return str(dtype.name).removeprefix("DT_")
