"""The list form of `assemble`, in which each piece is stored into the result of the one before.

The interpreter makes such a result only as large as the piece, and then fails on the next. Here each piece is a plain
store in a scope of its own, which keeps their order and lets the body read the target before and after.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from pypto_op.worker.adapter.repairs.valid_shapes import with_valid_shape
from pypto_op.worker.adapter.tracing.hooks import unobserved
from pypto_op.worker.adapter.tracing.observers import Observer
from pypto_op.worker.adapter.tracing.tracer import Tracer, valid_shape
from pypto_op.worker.adapter.versions import internals


class ListedStores(Observer):
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer

    def record(self, name: str, proceed: Callable[..., Any], *arguments: Any) -> Any:
        if name != "Assemble":
            return proceed(*arguments)
        if not isinstance(arguments[0], list):  # an earlier list's scopes may lie between a tail and its store
            source, *rest = arguments
            return proceed(
                self._with_its_tail(source) if self._tracer.is_tail_from_elsewhere(source) else source, *rest
            )
        pieces, target = arguments[:2]
        for source, offsets in pieces:
            internals.in_own_scope(functools.partial(self._store, source, offsets, target))
        return None

    def _store(self, source: Any, offsets: Sequence[Any], target: Any) -> None:
        unobserved.Assemble(self._with_its_tail(source), offsets, target)

    def _with_its_tail(self, source: Any) -> Any:
        """The interpreter forgets a valid shape between scopes, where a device keeps it within a loop's body."""
        is_kept = self._tracer.is_tail(source) and not self._tracer.has_lost_valid_shape(source)
        return with_valid_shape(source, valid_shape(source)) if is_kept else source
