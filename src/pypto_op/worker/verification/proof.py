"""In a child process: whether a comparison that matched could have failed."""

import contextlib
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence

import torch

from pypto_op.records.reasons import Reason
from pypto_op.records.run import LeafResult
from pypto_op.spec.cases import Case
from pypto_op.spec.manifest import Manifest
from pypto_op.worker.device import Execution
from pypto_op.worker.loaded_operator import LoadedOperator
from pypto_op.worker.numerics.compare import same_values
from pypto_op.worker.numerics.tolerance import FEW_ELEMENTS
from pypto_op.worker.verification import outputs
from pypto_op.worker.verification.outputs import Pair, Reference
from pypto_op.worker.verification.preparation import Preparation

_FACTORS = (1.03, 2.3, 0.4)  # a wrapper may round the number, as to a power of two


def constant_golden(
    loaded: LoadedOperator, case: Case, pairs: Sequence[Pair], leaves: Sequence[LeafResult], incidental: Collection[str]
) -> Reason | None:
    """Why there is no verdict, if one value, or none that is finite, would match an output in every declared case.

    `incidental` has the paths of the outputs that no kernel wrote.
    """
    judged = {pair.path: leaf for pair, leaf in zip(pairs, leaves, strict=True)}
    manifest = loaded.operator.manifest
    written = [pair for pair in pairs if pair.path not in incidental]
    values = {pair.path: [pair.expected] for pair in written if pair.expected.numel() and not _is_meant(pair, manifest)}
    for results in itertools.chain([{}], _other_results(loaded, case)):
        values = {path: [*found, *([results[path]] if path in results else [])] for path, found in values.items()}
        values = {path: found for path, found in values.items() if _is_constant(found, judged[path])}
        if not values:
            return None
    if loaded.target.module and len(values) < len(written):  # a stage may hand on a state that starts as zeros
        return None
    for pair in (pair for pair in written if pair.path in values):
        first = _flat(pair.expected)[0]
        if not first.isfinite():
            return Reason.of("golden_never_finite", output=pair.name)
        is_one_number = sum(each.numel() for each in values[pair.path]) == 1  # which is hard to guess, unless it is 0
        if not is_one_number or abs(first.item()) <= judged[pair.path].atol:
            return Reason.of("golden_constant", output=pair.name, value=f"{first.item():.3g}")
    return None


def number_from_torch(
    loaded: LoadedOperator, execution: Execution, pairs: Sequence[Pair], reference: Reference, manifest: Manifest
) -> Reason | None:
    """Why the result is refused, if it depends on a number that torch computed. One that is only checked may stay."""
    if not (maths := execution.provenance.number_from):
        return None
    first = [pair.actual.clone() for pair in pairs]
    for factor in _FACTORS:
        with contextlib.suppress(Exception):  # the wrapper's own check may refuse the changed number
            again = outputs.pair_up(loaded.run_wrapper(reference.inputs, number_factor=factor), reference, manifest)
            for before, pair in zip(first, again, strict=True):
                if not same_values(before, pair.actual):
                    return Reason.of("torch_maths", output=pair.name, maths=maths)
    return None


def _other_results(loaded: LoadedOperator, case: Case) -> Iterator[Mapping[str, torch.Tensor]]:
    remarks = list(loaded.remarks)
    for other in (other for other in loaded.operator.cases if other.id != case.id):
        results = {}
        with contextlib.suppress(Exception):  # that case reports it
            results = Preparation(loaded, other).golden_results()
        loaded.remarks[:] = remarks
        yield results


def _is_meant(pair: Pair, manifest: Manifest) -> bool:
    name = pair.declared_name
    return any(name in signature and signature[name].constant for signature in (manifest.outputs, manifest.inputs))


def _is_constant(tensors: Sequence[torch.Tensor], judged: LeafResult) -> bool:
    values = torch.cat([_flat(tensor) for tensor in tensors])
    if (values == values[0]).all() or not values.isfinite().any():
        return True
    if not values.is_floating_point() or values.numel() < FEW_ELEMENTS:  # so few may lie close together by chance
        return False
    allowed = judged.atol + judged.rtol * values.abs()
    return bool((values - allowed).max() <= (values + allowed).min())


def _flat(tensor: torch.Tensor) -> torch.Tensor:
    is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
    return (tensor.float() if is_narrow else tensor).flatten()
