"""In a child process: what is done to each side's result before the comparator sees it.

Both sides go through the same steps, and neither sees the other.
"""

import contextlib
import copy
import dataclasses
import re
from collections.abc import Mapping
from typing import Any

import torch

from pypto_op.errors import UserError, closest
from pypto_op.spec.cases import Case
from pypto_op.spec.expressions import Shape, resolve_shape
from pypto_op.spec.tensors import TensorSpec
from pypto_op.worker.checks import poison
from pypto_op.worker.device import Execution
from pypto_op.worker.loaded_operator import LoadedOperator
from pypto_op.worker.numerics.compare import same_values
from pypto_op.worker.numerics.leaves import positional_outputs, tensors
from pypto_op.worker.verification import outputs
from pypto_op.worker.verification.outputs import Pair, Reference

Side = tuple[Any, dict[str, Any]]  # what a function returned, and its inputs as it left them


class Preparation:
    def __init__(self, loaded: LoadedOperator, case: Case) -> None:
        self._loaded, self._case, self._hook = loaded, case, loaded.prepare_outputs
        self.manifest = manifest = loaded.operator.manifest
        if loaded.target.module:  # a stage returns its boundary tensors
            boundary = {name: manifest.outputs.get(name, TensorSpec()) for name in loaded.target.outputs}
            self.manifest = dataclasses.replace(manifest, outputs=boundary)
        specs = [*self.manifest.inputs.values(), *self.manifest.outputs.values()]
        self.is_needed = bool(self._hook) or any(spec.valid_shape is not None for spec in specs)

    def pairs(self, execution: Execution, reference: Reference) -> list[Pair]:
        """As they were, if they differ in a shape or a dtype, which no preparation may hide."""
        plain = outputs.pair_up(execution, reference, self.manifest)
        if not self.is_needed or any(_outline(pair.actual) != _outline(pair.expected) for pair in plain):
            return plain
        returned, inputs = self._side(outputs.result_of(execution, reference, self.manifest), execution.inputs)
        expected = Reference(reference.inputs, *self._side(reference.outputs, reference.inputs_after))
        return outputs.pair_up(dataclasses.replace(execution, outputs=returned, inputs=inputs), expected, self.manifest)

    def results(self, returned: Any, inputs_after: dict[str, Any]) -> dict[str, torch.Tensor]:
        """A golden's, by the path of their Pair."""
        return outputs.comparable(*self._side(returned, inputs_after))

    def golden_results(self) -> dict[str, torch.Tensor]:
        return self.results(*self._loaded.run_golden(self._loaded.inputs(self._case)))

    def dropped_output(self, reference: Reference, pairs: list[Pair]) -> str | None:
        """An output of which the hook lets nothing through, so that any values would pass."""
        usual = self.results(reference.outputs, reference.inputs_after) if self._hook else {}
        for pair in (pair for pair in pairs if self._hook and pair.expected.numel()):
            side = copy.deepcopy((reference.outputs, reference.inputs_after))
            with contextlib.suppress(Exception):  # a hook that trips over the values has looked at them
                poison.fill(outputs.comparable(*side)[pair.path], other=bool(pair.expected.flatten()[0].bool()))
                changed = self.results(*side)
                if all(same_values(changed[path], usual[path]) for path in usual):
                    return pair.name
        return None

    def _side(self, returned: Any, inputs: dict[str, Any]) -> Side:
        if not self.is_needed:
            return returned, inputs
        returned, inputs = copy.deepcopy((returned, inputs))
        stated = self.manifest.outputs
        in_order = positional_outputs(returned, len(stated)).values()
        named = returned if isinstance(returned, dict) else dict(zip(stated, in_order, strict=False))
        for signature, values in ((stated, named), (self.manifest.inputs, inputs)):
            for name, spec in signature.items():
                if spec.valid_shape is not None and torch.is_tensor(tensor := values.get(name)):
                    tensor[~self._valid(tensor, spec.valid_shape, inputs, f"SPEC.md: valid_shape of {name}")] = 0
        if not self._hook:
            return returned, inputs
        prepared = self._hook(returned, inputs)
        if tensors(returned) and not tensors(prepared):
            raise UserError("prepare_outputs returns no tensor; return what is to be compared")
        return prepared, inputs

    def _valid(self, tensor: torch.Tensor, shape: Shape, inputs: Mapping[str, Any], where: str) -> torch.Tensor:
        """An entry is a size, or an input: lengths for the leading axes, or offsets, whose last is the size."""
        if len(shape) != tensor.dim():
            raise UserError(f"{where} has {len(shape)} axes, but the tensor has {tensor.dim()}")
        given = {name: list(value.shape) for name, value in inputs.items() if torch.is_tensor(value)}
        numbers = {name: value for name, value in inputs.items() if isinstance(value, int)}
        sizes = {**self.manifest.dims_of(given), **numbers, **self._case.dims}
        valid = torch.ones(tensor.shape, dtype=torch.bool)
        for axis, entry in enumerate(shape):
            unknown = set(re.findall(r"[^\W\d]\w*(?![\w(])", str(entry))) - sizes.keys()
            if entry not in given and unknown and (meant := closest(min(unknown), given)):
                raise UserError(
                    f"{where}: an entry is a size or an input's name, not {entry!r}. Did you mean {meant!r}?"
                )
            lengths = inputs[entry] if entry in given else torch.tensor(resolve_shape([entry], sizes, where)[0])
            if lengths.numel() == 1 or self.manifest.inputs.get(str(entry), TensorSpec()).kind == "offsets":
                lengths = lengths.max()
            if lengths.dim() > axis or lengths.shape != tensor.shape[: lengths.dim()]:
                raise UserError(f"{where}: {entry} is {list(lengths.shape)}, not one length for each leading index")
            positions = torch.arange(tensor.shape[axis]).reshape(-1, *[1] * (tensor.dim() - axis - 1))
            valid &= positions < lengths.reshape([*lengths.shape, *[1] * (tensor.dim() - lengths.dim())])
        return valid


def _outline(tensor: torch.Tensor) -> tuple[torch.Size, torch.dtype]:
    return tensor.shape, tensor.dtype
