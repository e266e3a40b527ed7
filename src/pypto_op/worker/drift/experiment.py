"""In a child process: one case, run on both sides with every value captured, and those values compared."""

import contextlib
import functools

import torch

from pypto_op.records.cases import CaseRequest
from pypto_op.records.outcome import Failure, Site
from pypto_op.worker.device import Device, Execution
from pypto_op.worker.drift.alignment.pairing import Pairing
from pypto_op.worker.drift.alignment.placement import Placement
from pypto_op.worker.drift.alignment.series import Series
from pypto_op.worker.drift.difference import Difference, are_unrelated, compare_value
from pypto_op.worker.drift.inspection import inputs_of
from pypto_op.worker.drift.recording import Watcher
from pypto_op.worker.drift.values import Captured
from pypto_op.worker.loaded_operator import LoadedOperator
from pypto_op.worker.numerics import precision
from pypto_op.worker.numerics.leaves import StructureMismatch
from pypto_op.worker.numerics.tolerance import Policy, stated_for
from pypto_op.worker.verification import outputs
from pypto_op.worker.verification.preparation import Preparation

_USUAL_NOISE = 0.99  # a quantile, so that one element on a step of the function does not excuse the others


class Experiment:
    """With `may_stop`, a kernel that stops the interpreter still gives the values that came before."""

    def __init__(self, device: Device, request: CaseRequest, may_stop: bool = False, in_buffers: bool = False) -> None:
        self._watcher = Watcher(device, in_buffers)
        self.loaded = LoadedOperator(device, request.operator, request.target)
        self._manifest = Preparation(self.loaded, request.case).manifest
        self.inputs = inputs_of(self.loaded, request.case, request.variation)
        self.execution: Execution | None = None
        with contextlib.suppress(*[Failure] * may_stop):
            self.execution = self.loaded.run_wrapper(self.inputs, request.variation)
        self.kernel = self._watcher.kernel.values()
        self.unfinished = None if self.execution else self._watcher.kernel.unfinished()
        with self._watcher.golden() as self.golden:
            self._reference = outputs.Reference(self.inputs, *self.loaded.run_golden(self.inputs))
        tensors = [value.tensor for value in self.kernel] + list(filter(torch.is_tensor, self.inputs.values()))
        self.policy = Policy(
            stated_for(request.operator.manifest, request.case, request.variation),
            frozenset(tensor.dtype for tensor in tensors),
            bool(self.execution and self.execution.multiplies_matrices),
        )
        self.pairing = Pairing(self.kernel, self._agrees)
        self._known: dict[object, Difference] = {}

    @functools.cached_property
    def outputs(self) -> list[outputs.Pair]:
        """In the order of verify's leaves; empty if the kernel gave none that can be compared."""
        with contextlib.suppress(StructureMismatch):
            if self.execution:
                return outputs.pair_up(self.execution, self._reference, self._manifest)
        return []

    def compare(self, placement: Placement, value: Captured) -> Difference:
        key = value, placement.golden, placement.layout, placement.spots[value]
        if key not in self._known:
            site = placement.golden.first.site
            operands, was_rounded = placement.operands(value), value.is_rounded or value.label is not None
            self._known[key] = compare_value(self.policy, operands, was_rounded, lambda: self._noise.get(site, 0.0))
        return self._known[key]

    def differences(self, paired: dict[Series, Placement]) -> dict[Captured, Difference]:
        return {value: self.compare(each, value) for each in paired.values() for value in each.spots}

    def _agrees(self, placement: Placement, value: Captured) -> bool:
        if any(are_unrelated(*both, value.size) for both in placement.corners(value)):
            return False
        return self.compare(placement, value).elements_match

    @functools.cached_property
    def _noise(self) -> dict[Site, float]:
        """The golden's own rounding error, by the line that assigns the value."""

        def rerun(inputs: dict[str, object]) -> dict[str, torch.Tensor]:
            with self._watcher.golden() as values:
                self.loaded.call_golden(inputs)
            return _numbered(values)

        noise: dict[Site, float] = {}
        for index, errors in precision.noise(rerun, self.inputs, _numbered(self.golden), None).items():
            site = self.golden[int(index)].site
            usual = errors.flatten().kthvalue(1 + int(_USUAL_NOISE * (errors.numel() - 1))).values
            noise[site] = max(noise.get(site, 0.0), float(usual))
        return noise


def _numbered(values: list[Captured]) -> dict[str, torch.Tensor]:
    floats = ((index, value.tensor) for index, value in enumerate(values) if value.tensor.is_floating_point())
    return {str(index): tensor for index, tensor in floats if tensor.numel()}
