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
from pypto_op.spec.cases import Case
from pypto_op.spec.expressions import evaluate
from pypto_op.spec.folder import Operator
from pypto_op.worker import user_code
from pypto_op.worker.checks.declarations import check_dtype_given, check_inputs
from pypto_op.worker.inputs.from_spec import from_signature


def make_inputs(operator: Operator, case: Case, golden: Callable[..., Any]) -> dict[str, Any]:
    """Keyed by the golden's parameter names, in their order, and on the CPU."""
    random.seed(case.seed)
    numpy.random.seed(case.seed % 2**32)
    torch.manual_seed(case.seed)
    wanted = user_code.parameters(golden)
    made = _from_user(operator, case) if operator.inputs_file.exists() else from_signature(operator, case, wanted)
    defaults = {name: value for name, value in operator.manifest.default_params.items() if name in wanted}
    defaults |= {  # for the wrapper alone, or for **keywords
        name: value
        for name, value in operator.manifest.default_params.items()
        if name in operator.vocabulary and isinstance(value, int | float)
    }
    parameters = {**_usable_defaults(defaults, case, wanted), **case.inputs.values}
    if operator.inputs_file.exists():
        check_inputs(operator, case, made, parameters)
    elif operator.manifest.relates_dtypes:
        check_dtype_given(case, made, "SPEC.md")
    inputs = {**parameters, **made}
    for name, parameter in wanted.items():
        if name not in inputs and parameter.default is parameter.empty:
            source = shown(operator.inputs_file) if operator.inputs_file.exists() else case.where
            raise UserError(f"{source}: nothing gives the golden's parameter {name!r}; the inputs are {list(inputs)}")
    for name in inputs:
        if name not in wanted and name not in defaults and (meant := closest(name, set(wanted) - set(inputs))):
            raise UserError(f"{case.where}: the golden has no parameter {name!r}. Did you mean {meant!r}?")
    ordered = {
        name: inputs[name]
        for name in [*wanted, *inputs]
        if name in inputs and (name in made or name not in case.unread)
    }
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
    return made


def _usable_defaults(defaults: dict[str, Any], case: Case, wanted: dict[str, Any]) -> dict[str, Any]:
    """SPEC.md may give a default as a formula, such as 1/sqrt(D), or as prose, which the golden's default replaces."""
    usable = {}
    for name, value in defaults.items():
        fallback = wanted[name].default if name in wanted else None
        try:
            is_formula = isinstance(value, str) and not isinstance(fallback, str)
            usable[name] = evaluate(value, case.dims, "SPEC.md") if is_formula else value
        except UserError:
            if fallback is wanted[name].empty:
                usable[name] = value
    return usable
