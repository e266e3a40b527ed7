"""Holding what a case really ran on, and what came out, to what SPEC.md and the case declare."""

from collections.abc import Mapping
from typing import Any

import torch

from pypto_op.errors import UserError
from pypto_op.files import shown
from pypto_op.spec.cases import ANY_TENSOR, Case, Tensors
from pypto_op.spec.expressions import resolve_shape
from pypto_op.spec.folder import Operator
from pypto_op.spec.manifest import TensorSpec
from pypto_op.worker.inputs.from_spec import dtype_of
from pypto_op.worker.numerics.compare import dtype_name
from pypto_op.worker.numerics.leaves import tensors


def check_inputs(operator: Operator, case: Case, made: Mapping[str, Any], parameters: Mapping[str, Any]) -> None:
    """`made` is what make_inputs returned, and `parameters` the scalars that SPEC.md and the case state."""
    source = shown(operator.inputs_file)
    given = {name: value for name, value in made.items() if torch.is_tensor(value)}
    _check(operator, case, source, given, operator.manifest.inputs, case.inputs)
    for name, value in made.items():
        stated = parameters.get(name)
        if (
            isinstance(stated, int | float)
            and isinstance(value, int | float)
            and abs(value - stated) > 1e-6 * abs(stated)
        ):
            author = "the case" if name in case.inputs.values else "SPEC.md"
            raise UserError(f"{source} gives {name} = {value} in case {case.id}, but {author} says {stated}")
    wanted, dtypes = case.inputs.dtypes.get(ANY_TENSOR), [dtype_name(tensor) for tensor in tensors(made)]
    if wanted and dtypes and wanted not in [*dtypes, *case.outputs.dtypes.values()]:
        raise UserError(f"{source} gives no input the dtype {wanted} in case {case.id}, which asks for it")


def check_outputs(operator: Operator, case: Case, outputs: Mapping[str, torch.Tensor]) -> None:
    """`outputs` are the golden's, in order. The kernel's must be like them anyway."""
    _check(operator, case, shown(operator.golden), outputs, operator.manifest.outputs, case.outputs)


def _check(
    operator: Operator,
    case: Case,
    source: str,
    found: Mapping[str, torch.Tensor],
    signature: Mapping[str, TensorSpec],
    in_case: Tensors,
) -> None:
    sizes = {**operator.manifest.default_params, **case.inputs.values, **case.dims}
    for position, (name, tensor) in enumerate(found.items()):
        spec, key = signature.get(name, TensorSpec()), name if position or name in in_case.shapes else ANY_TENSOR
        shape, author = (in_case.shapes[key], "the case") if key in in_case.shapes else (spec.shape, "SPEC.md")
        conflict = _shape_conflict(tensor, shape, sizes) if isinstance(shape, list) else None
        own_dtype = in_case.dtypes.get(name) or (in_case.dtypes.get(key) if in_case is case.outputs else None)
        dtype = own_dtype or dtype_of(operator, spec, case.inputs.dtypes.get(ANY_TENSOR))
        if not conflict and (own_dtype or spec.dtype) and dtype_name(tensor) not in (dtype, own_dtype or spec.dtype):
            conflict, author = (f"the dtype {dtype_name(tensor)}", dtype), "the case" if own_dtype else "SPEC.md"
        if not conflict and in_case is case.inputs:
            conflict, author = _range_conflict(tensor, spec.range), "SPEC.md"
        if conflict:
            raise UserError(f"{source} gives {name} {conflict[0]} in case {case.id}, but {author} says {conflict[1]}")


def _shape_conflict(tensor: torch.Tensor, shape: list[int | str], sizes: Mapping[str, Any]) -> tuple[str, str] | None:
    """A size that no case gives is free."""
    stated = [_size(axis, sizes) for axis in shape]
    if len(stated) == tensor.dim() and all(n in (real, str(n)) for n, real in zip(stated, tensor.shape, strict=True)):
        return None
    return f"the shape {list(tensor.shape)}", f"[{', '.join(map(str, stated))}]"


def _size(axis: int | str, sizes: Mapping[str, Any]) -> int | str:
    try:
        return resolve_shape([axis], sizes, "")[0]
    except UserError:
        return axis


def _range_conflict(tensor: torch.Tensor, bounds: tuple[float, float] | None) -> tuple[str, str] | None:
    if not bounds or not tensor.numel() or tensor.is_complex():
        return None
    slack = torch.finfo(tensor.dtype).eps if tensor.is_floating_point() else 0  # the bounds may round outwards
    (low, high), least, most = bounds, float(tensor.double().min()), float(tensor.double().max())
    if least < low - slack * abs(low) or most > high + slack * abs(high):
        return f"values from {least:.3g} to {most:.3g}", f"that its range is [{low:g}, {high:g}]"
    return None
