"""In a child process: the outputs of a case that are indices, and the ties among what they pick."""

import functools
from typing import Any

import torch

from pypto_op.spec.manifest import Manifest
from pypto_op.spec.tensors import TensorSpec
from pypto_op.worker.inputs.making import clone
from pypto_op.worker.loaded_operator import LoadedOperator
from pypto_op.worker.numerics import ties
from pypto_op.worker.numerics.compare import dtype_name
from pypto_op.worker.numerics.leaves import tensors
from pypto_op.worker.verification.outputs import Pair


class IndexOutputs:
    def __init__(self, loaded: LoadedOperator, manifest: Manifest, inputs: dict[str, Any]) -> None:
        self._loaded, self._manifest, self._inputs = loaded, manifest, inputs

    def allows_ties(self, pair: Pair) -> bool:
        return self._spec(pair).kind == "indices"

    def resolved(self, pair: Pair, any_order: bool = False) -> torch.Tensor:
        """The kernel's output, as it would be had it broken each tie as the golden does."""
        actual, expected = pair.actual, pair.expected
        is_alike = (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        if not is_alike or "int" not in dtype_name(expected) or actual.equal(expected):
            return actual
        return ties.resolved(actual, expected, self._rankings_of(pair), tensors(self._inputs), any_order)

    def is_explained(self, pair: Pair) -> bool:
        return any(ranking.explains(pair.expected) for ranking in self._rankings_of(pair))

    def rests_on_ties(self, pair: Pair) -> bool:
        is_index = pair.expected.dtype in (torch.int32, torch.int64) and pair.path.startswith("output")
        return is_index and ties.has_ties(pair.expected, self._rankings)

    def _spec(self, pair: Pair) -> TensorSpec:
        return self._manifest.outputs.get(pair.declared_name, TensorSpec())

    def _rankings_of(self, pair: Pair) -> list[ties.Ranking]:
        named = self._inputs.get(self._spec(pair).into)
        return self._rankings + (ties.along_any_axis(named) if torch.is_tensor(named) else [])

    @functools.cached_property
    def _rankings(self) -> list[ties.Ranking]:
        return ties.rankings_in(lambda: self._loaded.call_golden(clone(self._inputs)))
