"""Running a user's golden on guessed inputs, to learn what it takes and returns."""

import json
from collections.abc import Callable
from typing import Any

import torch
from msgspec.structs import replace

from pypto_op.errors import UserError
from pypto_op.records.signature import GoldenBehaviour, GoldenProbe, Inputs
from pypto_op.spec.expressions import resolve_shape
from pypto_op.spec.manifest import TensorSpec
from pypto_op.worker import fake_npu, user_code
from pypto_op.worker.inputs.from_spec import random_tensor

POSITIVE = (0.1, 2.0)
Golden = Callable[..., Any]


def probe(request: GoldenProbe) -> GoldenBehaviour:
    fake_npu.intercept_import()
    fake_npu.install_if_named([request.file])
    user_code.enter(request.operator)
    golden = user_code.load_function(request.file, request.function)
    first_failure = ""
    for inputs, sizes in request.guesses:
        try:
            return _observe(golden, inputs, request.scalars, sizes)
        except Exception as error:
            given = ", ".join(f"{name} {tensor.shape} {tensor.dtype}" for name, tensor in inputs.items())
            first_failure = first_failure or f"on {given}: {type(error).__name__}: {error}".partition("\n")[0]
    raise UserError(f"{request.function} fails {first_failure}. Give its inputs, as in --input x=M,128:float32")


def _observe(golden: Golden, inputs: Inputs, scalars: dict[str, Any], sizes: list[dict[str, int]]) -> GoldenBehaviour:
    def run(inputs: Inputs, size: dict[str, int]) -> tuple[str, list[torch.Tensor], set[str]]:
        torch.manual_seed(0)
        before = {name: _tensor(tensor, size) for name, tensor in inputs.items()}
        after = {name: tensor.clone() for name, tensor in before.items()}
        leaves: list[torch.Tensor] = []
        structure = _flatten(golden(**after, **scalars), leaves)
        return structure, leaves, {name for name in inputs if not before[name].equal(after[name])}

    structure, leaves, changed = run(inputs, sizes[0])
    if _has_nan(leaves):  # a logarithm or a root, say
        floats = [name for name, tensor in inputs.items() if "float" in str(tensor.dtype) and not tensor.range]
        positive = inputs | {name: replace(inputs[name], range=POSITIVE) for name in floats}
        inputs = inputs if _has_nan(run(positive, sizes[0])[1]) else positive
    return GoldenBehaviour(
        inputs={name: replace(tensor, inplace=name in changed) for name, tensor in inputs.items()},
        structure=structure,
        dtypes=[str(leaf.dtype).removeprefix("torch.") for leaf in leaves],
        shapes=[[list(leaf.shape) for leaf in run(inputs, size)[1]] for size in sizes],
    )


def _tensor(spec: TensorSpec, size: dict[str, int]) -> torch.Tensor:
    shape = resolve_shape(list(spec.shape or []), size, "input")
    return random_tensor(shape, getattr(torch, str(spec.dtype)), spec.range)


def _flatten(result: Any, leaves: list[torch.Tensor]) -> str:
    """Collect the tensors of a result, and return its source with {} in place of each."""
    if isinstance(result, torch.Tensor):
        leaves.append(result)
        return "{}"
    if isinstance(result, dict):
        keys = [json.dumps(key, ensure_ascii=False).replace("{", "{{").replace("}", "}}") for key in result]
        items = [f"{key}: {_flatten(value, leaves)}" for key, value in zip(keys, result.values(), strict=True)]
        return "{{" + ", ".join(items) + "}}"
    if isinstance(result, tuple | list):
        parts = ", ".join(_flatten(item, leaves) for item in result)
        return f"[{parts}]" if isinstance(result, list) else f"({parts}{',' * (len(result) == 1)})"
    if result is None:
        return "None"
    raise TypeError(f"it returns a {type(result).__name__}, where a kernel can only give tensors")


def _has_nan(tensors: list[torch.Tensor]) -> bool:
    return any(tensor.is_floating_point() and bool(tensor.float().isnan().any()) for tensor in tensors)
