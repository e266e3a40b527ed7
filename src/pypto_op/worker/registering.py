"""In a child process: learning how a wrapper is called, from one call of it."""

import inspect
import math
from pathlib import Path
from typing import Any

import torch

from pypto_op.errors import UserError
from pypto_op.records.registration import Result, WrapperInterface, WrapperParameter
from pypto_op.spec.cases import Case
from pypto_op.spec.folder import Operator
from pypto_op.worker import user_code
from pypto_op.worker.device import Device
from pypto_op.worker.loaded_files import LoadedFiles
from pypto_op.worker.loaded_operator import LoadedOperator, enter
from pypto_op.worker.numerics.compare import same_values
from pypto_op.worker.numerics.leaves import flatten, leaves


def fullest_case(operator: Operator) -> Case:
    """The first that leaves out no optional input."""
    return min(operator.cases, key=lambda case: list(case.inputs.values.values()).count(None))


def describe_with_files(device: Device, operator: Operator) -> tuple[WrapperInterface, list[Path]]:
    enter(device, operator, [operator.impl])
    on_import = LoadedFiles(operator)
    user_code.load_module(operator.impl)
    files = list(on_import.digests)
    loaded = LoadedOperator(device, operator, operator.target)
    inputs = loaded.inputs(fullest_case(operator))
    on_call = LoadedFiles(operator)
    return describe(loaded, inputs), [*files, *on_call.digests]


def describe(loaded: LoadedOperator, inputs: dict[str, Any]) -> WrapperInterface:
    own = loaded.device.upload(dict(inputs))
    returned = loaded.call_wrapper(own)
    loaded.device.synchronize()
    given = {name: value for name, value in own.items() if torch.is_tensor(value)}
    declared = [name for name, spec in loaded.operator.manifest.inputs.items() if spec.inplace]
    updated = [name for name, value in given.items() if name in declared or not same_values(value.cpu(), inputs[name])]
    try:
        structure = flatten(returned, [])
    except TypeError as error:
        raise UserError(f"the wrapper cannot be a torch operator: {error}") from None
    results, seen = [], [each.untyped_storage().data_ptr() for each in given.values()]
    for path, tensor in leaves(returned, "").items():
        address = tensor.untyped_storage().data_ptr()
        results.append(Result(path, next((name for name in updated if given[name] is tensor), ""), address in seen))
        seen.append(address)
    docstring = inspect.getdoc(loaded.wrapper) or inspect.getdoc(inspect.getmodule(loaded.wrapper)) or ""
    return WrapperInterface(_parameters(loaded, inputs, updated), results, structure, docstring)


def _parameters(loaded: LoadedOperator, inputs: dict[str, Any], updated: list[str]) -> list[WrapperParameter]:
    """Block sizes are left out: they are no part of what the operator computes."""
    manifest, binding = loaded.operator.manifest, user_code.bind(loaded.wrapper, list(inputs), inputs)
    theirs, found = user_code.parameters(loaded.golden), []
    for in_wrapper, parameter in user_code.parameters(loaded.wrapper).items():
        name = binding.get(in_wrapper, in_wrapper)
        if name not in inputs and name not in theirs:  # so no verdict covers another value of it
            continue
        value, stated = inputs.get(name, parameter.default), manifest.default_params.get(name)
        kind = "Tensor" if name in manifest.inputs else _type_of(value, parameter)
        if kind is None or parameter.kind is parameter.POSITIONAL_ONLY:
            if name in inputs:
                raise UserError(f"a torch operator cannot pass {in_wrapper} by name, as a {type(value).__name__}")
            continue
        default = stated if isinstance(stated, int | float) else parameter.default
        default = float(default) if kind == "float" and type(default) is int else default
        default = list(default) if isinstance(default, tuple) else default
        is_plain = isinstance(default, int | str | list | None) or (
            isinstance(default, float) and math.isfinite(default)
        )
        is_optional = default is None or value is None or (name in manifest.inputs and manifest.inputs[name].optional)
        found.append(
            WrapperParameter(
                name, in_wrapper, kind, is_optional, not is_plain, default if is_plain else None, name in updated
            )
        )
    if not any(each.type == "Tensor" and not each.is_optional for each in found):
        raise UserError("the wrapper cannot be a torch operator: it names no tensor among its parameters")
    return sorted(found, key=lambda each: not each.is_required)


def _type_of(value: Any, parameter: inspect.Parameter) -> str | None:
    annotation = str(parameter.annotation)
    if torch.is_tensor(value):
        return "Tensor"
    if isinstance(value, list | tuple):
        return "int[]" if all(type(each) is int for each in value) else None
    if type(value) is int and ("float" in annotation or isinstance(parameter.default, float)):
        return "float"
    if value is None:
        return next((kind for kind in ("float", "int", "bool", "str") if kind in annotation), None)
    return type(value).__name__ if type(value) in (bool, int, float, str) else None
