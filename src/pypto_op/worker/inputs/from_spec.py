"""Random inputs of the shapes, dtypes and ranges that SPEC.md and a case give."""

import inspect
from pathlib import Path
from typing import Any

import torch

from pypto_op.errors import UserError, closest, suggestion
from pypto_op.files import shown
from pypto_op.spec.cases import ANY_TENSOR, Case, read_case
from pypto_op.spec.expressions import resolve_shape
from pypto_op.spec.folder import Operator, find_operator
from pypto_op.spec.tensors import TensorSpec
from pypto_op.worker import user_code
from pypto_op.worker.inputs.random_values import random_tensor


def input_names(operator: str | Path) -> list[str]:
    """The inputs that SPEC.md lists, in order. `operator` is a name under custom/, a folder, or a file in one."""
    return list(_find(operator).manifest.inputs)


def random_inputs(operator: str | Path, case: dict[str, Any]) -> dict[str, Any]:
    """Seeded CPU tensors for one case of test_cases.json, as SPEC.md describes them."""
    if not isinstance(case, dict):
        raise UserError(f"a case is a dict, such as one entry of test_cases.json, not {case!r}")
    found = _find(operator)
    read = read_case({"id": "given", **case}, shown(found.cases_file), 0, list(case), found.manifest.fixed_dims)
    torch.manual_seed(read.seed)
    tensors = [*found.manifest.inputs, *(name for name in read.inputs.shapes if name != ANY_TENSOR)]
    return from_signature(
        found, read, {name: inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in tensors}
    )


def _find(operator: str | Path) -> Operator:
    found = find_operator(operator)
    return user_code.entered.get(found, found)


def from_signature(operator: Operator, case: Case, wanted: dict[str, Any]) -> dict[str, Any]:
    """`wanted` holds the golden's parameters."""
    declared = operator.manifest.inputs
    given = {**operator.manifest.default_params, **case.inputs.values}
    required = [
        name for name, parameter in wanted.items() if parameter.default is parameter.empty and name not in given
    ]
    shapes = {name: spec.shape for name, spec in declared.items() if isinstance(spec.shape, list)}
    if ANY_TENSOR in case.inputs.shapes:
        takers = required[:1] if len(declared) > 1 else required or list(wanted)[:1]
        shapes.update(dict.fromkeys(takers, case.inputs.shapes[ANY_TENSOR]))
    renamed = _renamed(case, wanted, [name for name in required if name not in shapes])
    shapes.update({new: case.inputs.shapes[old] for old, new in renamed.items()})
    if not shapes:
        raise UserError(
            f"{case.where}: there is no way to make inputs. Write {shown(operator.inputs_file)}, or give the shapes "
            "under `inputs` in SPEC.md"
        )
    for name in case.inputs.dtypes.keys() - {ANY_TENSOR, *shapes, *renamed}:
        raise UserError(f"{case.where}: dtype names the unknown input {name!r}.{suggestion(name, shapes)}")
    dims = {**operator.manifest.dims_of(shapes), **given, **case.dims}
    dtypes = {renamed.get(name, name): dtype for name, dtype in case.inputs.dtypes.items()}
    inputs = {}
    for name in dict.fromkeys([*wanted, *shapes]):
        if name in shapes and name not in case.inputs.values:
            spec = declared.get(name, TensorSpec())
            shape = resolve_shape(shapes[name], dims, f"{case.where}: shape of {name}")
            dtype = getattr(torch, operator.manifest.dtype_of(name, spec, dtypes))
            inputs[name] = random_tensor(shape, dtype, spec, dims, f"SPEC.md: {name}, in case {case.id}")
    return inputs


def _renamed(case: Case, wanted: dict[str, Any], unfilled: list[str]) -> dict[str, str]:
    """The golden's parameter for each tensor that the case names: the same name, or else the next in order."""
    names = [name for name in case.inputs.shapes if name != ANY_TENSOR]
    foreign = [name for name in names if name not in wanted]
    unfilled = [name for name in unfilled if name not in names]
    in_order = dict(zip(foreign, unfilled, strict=False)) if len(foreign) == len(unfilled) else {}
    for name in foreign:
        is_output = name.lower().startswith("out") and not unfilled
        if closest(name, unfilled, 0.75) or not (name in in_order or is_output):
            raise UserError(f"{case.where}: the golden has no parameter {name!r}.{suggestion(name, wanted)}")
    return {**{name: name for name in names if name in wanted}, **in_order}
