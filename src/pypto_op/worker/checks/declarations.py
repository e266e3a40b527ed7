"""Holding what a case really ran on, and what came out, to what SPEC.md and the case declare."""

import re
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

import numpy
import torch

from pypto_op.errors import UserError, closest
from pypto_op.files import shown
from pypto_op.records.reasons import Reason
from pypto_op.spec.cases import ANY_TENSOR, Case, Tensors
from pypto_op.spec.expressions import resolve_shape
from pypto_op.spec.folder import Operator
from pypto_op.spec.manifest import Manifest
from pypto_op.spec.tensors import TensorSpec
from pypto_op.worker.inputs.random_values import breach_of_kind
from pypto_op.worker.numerics.compare import dtype_name
from pypto_op.worker.numerics.leaves import positional_outputs, tensors

_Value = TypeVar("_Value")


def check_inputs(operator: Operator, case: Case, made: Mapping[str, Any], parameters: Mapping[str, Any]) -> None:
    """`made` is what make_inputs returned, and `parameters` the scalars that SPEC.md and the case state."""
    source = shown(operator.inputs_file)
    given = {name: value for name, value in made.items() if torch.is_tensor(value)}
    signature = _in_order(operator.manifest.inputs, given, {*made, *operator.vocabulary}, "SPEC.md", source)
    _check(operator, case, source, given, signature, case.inputs, made)
    for name, value in made.items():
        stated = parameters.get(name)
        if (
            isinstance(stated, int | float)
            and isinstance(value, int | float)
            and abs(value - stated) > 1e-6 * abs(stated)
        ):
            author = "the case" if name in case.inputs.values else "SPEC.md"
            raise UserError(f"{source} gives {name} = {value} in case {case.id}, but {author} says {stated}")
    check_dtype_given(case, made, source)


def check_dtype_given(case: Case, made: Mapping[str, Any], source: str) -> None:
    wanted, dtypes = case.inputs.dtypes.get(ANY_TENSOR), [dtype_name(tensor) for tensor in tensors(made)]
    if wanted and dtypes and wanted not in [*dtypes, *case.outputs.dtypes.values()]:
        raise UserError(f"{source} gives no input the dtype {wanted} in case {case.id}, which asks for it")


def check_outputs(operator: Operator, case: Case, returned: Any, inputs_after: Mapping[str, Any]) -> None:
    """`returned` is the golden's result. The kernel's must be like it anyway."""
    source, stated, in_case = shown(operator.golden), operator.manifest.outputs, case.outputs
    outputs = positional_outputs(returned, len(stated))
    if isinstance(returned, dict):
        outputs |= {key: None for key, value in returned.items() if value is None}
    outputs = {path.removeprefix("output['").removesuffix("']"): leaf for path, leaf in outputs.items()}
    if len(stated) == len(outputs) and not isinstance(returned, dict):
        outputs = dict(zip(stated, outputs.values(), strict=True))
    elif len(stated) > len(outputs):  # an input that is updated in place may be listed too
        outputs |= {name: inputs_after[name] for name in stated if name in inputs_after}
    stated = {name: spec for name, spec in stated.items() if spec.shape is not None or spec.dtype}
    signature = _in_order(stated, outputs, (), "SPEC.md", source)
    in_case = Tensors(
        _in_order(in_case.shapes, outputs, [ANY_TENSOR, *inputs_after], case.where, source),
        _in_order(in_case.dtypes, outputs, [ANY_TENSOR, *inputs_after], case.where, source),
    )
    found = {name: leaf for name, leaf in outputs.items() if torch.is_tensor(leaf)}
    _check(operator, case, source, found, signature, in_case, inputs_after)


def check_all_taken(operator: Operator, case: Case, inputs: Mapping[str, Any], taken: Collection[str]) -> list[Reason]:
    """Refuses a tensor or a parameter that neither the golden nor the wrapper takes. Other leftovers get a remark."""
    manifest = operator.manifest
    shapes = [spec.shape for spec in (*manifest.inputs.values(), *manifest.outputs.values())]
    shapes += [list(map(str, spec.range or ())) for spec in manifest.inputs.values()]
    shapes += [*case.inputs.shapes.values(), *case.outputs.shapes.values()]
    formulas = repr([shapes, manifest.shape_constraints, manifest.default_params.values(), manifest.roofline])
    used = {*taken, *re.findall(r"\w+", formulas), "description", "name"}
    for name, value in inputs.items():
        is_stated = name in case.inputs.values and name not in {*used, *operator.vocabulary}
        if name not in taken and (is_stated or tensors(value) or isinstance(value, numpy.ndarray)):
            raise UserError(f"{case.where}: neither the golden nor the wrapper takes the input {name!r}")
    sizes = {size for tensor in tensors(inputs) for size in tensor.shape}
    stated = [*manifest.default_params, *case.inputs.shapes, *case.inputs.dtypes, *case.inputs.values]
    stated += [name for name, size in case.dims.items() if size not in sizes]
    idle = [name for name in stated if name not in {ANY_TENSOR, *operator.vocabulary, *case.unread}]
    idle += [name for name in inputs if name not in {*stated, *case.dims, *case.plain}]
    idle = [name for name in dict.fromkeys(idle) if name not in used]
    for name in idle:
        if meant := closest(name, {*case.inherited, *operator.vocabulary} - {*inputs, *manifest.default_params}, 0.8):
            raise UserError(f"{case.where}: nothing uses {name!r}. Did you mean {meant!r}?")
    return [Reason.of("reaches_nobody", name=name) for name in idle]


def _in_order(
    stated: Mapping[str, _Value], found: Collection[str], optional: Collection[str], author: str, source: str
) -> dict[str, _Value]:
    """`stated`, by the names in `found`. Names that differ pair up in order, if as many are left on each side."""
    foreign = [name for name in stated if name not in found and name not in optional]
    spare = [name for name in found if name not in stated]
    if foreign and len(foreign) != len(spare):
        given = ", ".join(found) or "nothing"
        raise UserError(f"{author} declares {', '.join(stated)}, but {source} gives {given}")
    renamed = dict(zip(foreign, spare, strict=False))
    return {renamed.get(name, name): value for name, value in stated.items()}


def _check(
    operator: Operator,
    case: Case,
    source: str,
    found: Mapping[str, torch.Tensor],
    signature: Mapping[str, TensorSpec],
    in_case: Tensors,
    inputs: Mapping[str, Any],
) -> None:
    sizes = {**operator.manifest.default_params, **case.inputs.values, **case.dims}
    for position, (name, tensor) in enumerate(found.items()):
        spec, key = signature.get(name, TensorSpec()), name if position or name in in_case.shapes else ANY_TENSOR
        shape, author = (in_case.shapes[key], "the case") if key in in_case.shapes else (spec.shape, "SPEC.md")
        conflict = _shape_conflict(tensor, shape, sizes) if isinstance(shape, list) else None
        own_dtype = in_case.dtypes.get(name) or (in_case.dtypes.get(key) if in_case is not case.inputs else None)
        dtypes = [own_dtype] if own_dtype else _stated_dtypes(operator.manifest, case, name, spec, inputs)
        if not conflict and dtypes and dtype_name(tensor) not in dtypes:
            conflict, author = (f"the dtype {dtype_name(tensor)}", dtypes[0]), "the case" if own_dtype else "SPEC.md"
        if not conflict and in_case is case.inputs:
            bounds, author = spec.bounds({**operator.manifest.dims_of(_shapes(found)), **sizes}), "SPEC.md"
            breach = breach_of_kind(tensor, spec, bounds) if spec.kind else None
            conflict = (breach, f"that its kind is {spec.kind}") if breach else _range_conflict(tensor, bounds)
        if conflict:
            raise UserError(f"{source} gives {name} {conflict[0]} in case {case.id}, but {author} says {conflict[1]}")


def _shapes(tensors: Mapping[str, torch.Tensor]) -> dict[str, list[int]]:
    return {name: list(tensor.shape) for name, tensor in tensors.items()}


def _stated_dtypes(manifest: Manifest, case: Case, name: str, spec: TensorSpec, inputs: Mapping[str, Any]) -> list[str]:
    if torch.is_tensor(inputs.get(spec.same_as)):
        return [dtype_name(inputs[spec.same_as])]
    default = {key: dtype for key, dtype in case.inputs.dtypes.items() if key == ANY_TENSOR}
    return [manifest.dtype_of(name, spec, default), *(spec.dtypes or [spec.dtype])] if spec.dtype else []


def _shape_conflict(tensor: torch.Tensor, shape: list[int | str], sizes: Mapping[str, Any]) -> tuple[str, str] | None:
    """A name that no case gives is free, but stands for one size, and is no other spelling of a given one."""
    given = {name.lower(): size for name, size in sizes.items()}
    free = [(axis, real) for axis, real in zip(shape, tensor.shape, strict=False) if str(axis).isidentifier()]
    known = {**{str(axis): real for axis, real in free[::-1]}, **sizes}
    stated = [_size(axis, known) for axis in shape]
    stated = [_size(axis.lower(), given) if isinstance(axis, str) else axis for axis in stated]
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
