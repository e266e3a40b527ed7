"""A case's inputs: from the operator's make_inputs, or else from the shapes in the case and in SPEC.md."""

import copy
import random
from collections.abc import Callable
from typing import Any

import numpy.random  # numpy would load it on first use, which is once in every child
import torch
from torch.utils._pytree import tree_map_only

from pypto_op.errors import UserError, closest
from pypto_op.files import shown
from pypto_op.spec.cases import ANY_TENSOR, Case
from pypto_op.spec.expressions import evaluate, resolve_shape
from pypto_op.spec.folder import Operator
from pypto_op.spec.manifest import TensorSpec
from pypto_op.worker import user_code
from pypto_op.worker.inputs.from_spec import dtype_of, from_signature
from pypto_op.worker.numerics.compare import dtype_name


def make_inputs(operator: Operator, case: Case, golden: Callable[..., Any]) -> dict[str, Any]:
    """Keyed by the golden's parameter names, in their order, and on the CPU."""
    random.seed(case.seed)
    numpy.random.seed(case.seed % 2**32)
    torch.manual_seed(case.seed)
    wanted = user_code.parameters(golden)
    made = _from_user(operator, case) if operator.inputs_file.exists() else from_signature(operator, case, wanted)
    defaults = {name: value for name, value in operator.manifest.default_params.items() if name in wanted}
    inputs = {**_usable_defaults(defaults, case, wanted), **case.inputs.values, **made}
    for name, parameter in wanted.items():
        if name not in inputs and parameter.default is parameter.empty:
            source = shown(operator.inputs_file) if operator.inputs_file.exists() else case.where
            raise UserError(f"{source}: nothing gives the golden's parameter {name!r}; the inputs are {list(inputs)}")
    for name in inputs:
        if name not in wanted and (meant := closest(name, set(wanted) - set(inputs))):
            raise UserError(f"{case.where}: the golden has no parameter {name!r}. Did you mean {meant!r}?")
    ordered = {name: inputs[name] for name in [*wanted, *inputs] if name in inputs}
    return dict(tree_map_only(torch.Tensor, lambda tensor: tensor.detach().cpu(), ordered))


def clone(inputs: dict[str, Any]) -> dict[str, Any]:
    return copy.deepcopy(inputs)


def _from_user(operator: Operator, case: Case) -> dict[str, Any]:
    where = shown(operator.inputs_file)
    try:
        made = user_code.load_function(operator.inputs_file, "make_inputs")(copy.deepcopy(case.plain))
    except KeyError as error:
        key = str(error.args[0])
        if found := closest(key, [*case.dims, *case.plain]):
            raise UserError(f"{case.where}: {where} looks up {key!r}, but the case has {found!r}") from error
        raise
    if not isinstance(made, dict):
        raise UserError(f"{where}: make_inputs must return a dict by parameter name, not a {type(made).__name__}")
    for name, spec in operator.manifest.inputs.items():
        if torch.is_tensor(made.get(name)) and (conflict := _conflict(operator, case, name, spec, made[name])):
            raise UserError(f"{where} gives {name} {conflict[0]} in case {case.id}, but SPEC.md says {conflict[1]}")
    return made


def _conflict(
    operator: Operator, case: Case, name: str, spec: TensorSpec, made: torch.Tensor
) -> tuple[str, str] | None:
    """What make_inputs gave and what SPEC.md states, if they disagree. A size that no case gives is free."""
    if isinstance(spec.shape, list) and name not in case.inputs.shapes and ANY_TENSOR not in case.inputs.shapes:
        sizes = [_size(axis, case) for axis in spec.shape]
        if len(sizes) != made.dim() or any(
            size not in (real, str(size)) for size, real in zip(sizes, made.shape, strict=True)
        ):
            return f"the shape {list(made.shape)}", f"[{', '.join(map(str, sizes))}]"
    stated = case.inputs.dtypes.get(name) or dtype_of(operator, spec, case.inputs.dtypes.get(ANY_TENSOR))
    if spec.dtype and dtype_name(made) not in (stated, spec.dtype):
        return f"the dtype {dtype_name(made)}", stated
    if spec.range and made.numel() and not made.is_complex():
        # The bounds themselves may round outwards.
        slack = torch.finfo(made.dtype).eps if made.is_floating_point() else 0
        (low, high), least, most = spec.range, float(made.double().min()), float(made.double().max())
        if least < low - slack * abs(low) or most > high + slack * abs(high):
            return f"values from {least:.3g} to {most:.3g}", f"that its range is [{low:g}, {high:g}]"
    return None


def _size(axis: int | str, case: Case) -> int | str:
    try:
        return resolve_shape([axis], {**case.inputs.values, **case.dims}, "")[0]
    except UserError:
        return axis


def _usable_defaults(defaults: dict[str, Any], case: Case, wanted: dict[str, Any]) -> dict[str, Any]:
    """SPEC.md may give a default as a formula, such as 1/sqrt(D), or as prose, which the golden's default replaces."""
    usable = {}
    for name, value in defaults.items():
        fallback = wanted[name].default
        try:
            is_formula = isinstance(value, str) and not isinstance(fallback, str)
            usable[name] = evaluate(value, case.dims, "SPEC.md") if is_formula else value
        except UserError:
            if fallback is wanted[name].empty:
                usable[name] = value
    return usable
