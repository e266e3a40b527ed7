"""Stores that the interpreter gets wrong.

- In `assemble`'s list form it fails at the second piece. Each piece becomes a plain store in a scope of its own, which
  keeps their order and lets the body read the target before and after.
- From 9.1 on it runs two stores to one place in either order, so the second gets a scope of its own too.
- It stores a `concat` whole. Where nothing else uses one, the compiler stores each operand with its valid shape.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from pypto_op.worker.adapter.repairs.valid_shapes import with_valid_shape
from pypto_op.worker.adapter.tracing.hooks import unobserved
from pypto_op.worker.adapter.tracing.observers import Observer
from pypto_op.worker.adapter.tracing.tails import within
from pypto_op.worker.adapter.tracing.tracer import Tracer, assembled
from pypto_op.worker.adapter.versions import internals, native_scalar, scalar


class Stores(Observer):
    def __init__(self, tracer: Tracer) -> None:
        self._tracer, self._tails = tracer, tracer.tails
        self._earlier: dict[object, tuple[int, str]] = {}  # by place, the body and the index of its last store

    def record(self, name: str, proceed: Callable[..., Any], *arguments: Any) -> Any:
        if name != "Assemble":
            return proceed(*arguments)
        pieces, target = assembled(arguments)
        for source, offsets in pieces:
            if isinstance(arguments[0], list) or (internals.reorders_stores and self._overwrites(offsets, target)):
                for access in self._tracer.last_stores:
                    access.is_ordered = True
                internals.in_own_scope(functools.partial(self._store, source, offsets, target, is_elsewhere=True))
            else:
                self._store(source, offsets, target, self._tails.is_from_elsewhere(source))
        return None

    def _overwrites(self, offsets: Sequence[Any], target: Any) -> bool:
        """Whether this body, or an earlier copy of it, stored at the same offsets."""
        tracer = self._tracer
        place = tracer.buffer(target), *tracer.loops, *(str(scalar(offset)) for offset in offsets)
        index, is_unrolled = str(tracer.indices[-1:]), any(loop.is_unrolled for loop in tracer.loops[-1:])
        last_body, last_index = self._earlier.get(place, (None, index))
        self._earlier[place] = tracer.body, index
        return last_body == tracer.body or (is_unrolled and last_index != index)

    def _store(self, source: Any, offsets: Sequence[Any], target: Any, is_elsewhere: bool) -> None:
        """The interpreter forgets a valid shape between scopes, where a device keeps it within a loop's body."""
        if pieces := self._tracer.concats.pieces_stored_for(source):
            for piece in pieces:
                sizes, start = (list(map(native_scalar, each)) for each in (piece.valid, piece.offsets))
                view = unobserved.View(source, piece.block, sizes, start)
                unobserved.Assemble(view, piece.offsets_from(offsets), target)
        elif is_elsewhere and self._tails.is_tail(source) and not self._tails.has_lost_valid_shape(source):
            valid = within(self._tails.stored_shape(source), source.GetShape())
            unobserved.Assemble(with_valid_shape(source, valid), offsets, target)
        else:
            unobserved.Assemble(source, offsets, target)
