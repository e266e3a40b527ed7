"""What a device orders, and what it leaves to chance.

Each run of a loop's body is a task. A device queues tasks without waiting, and runs many at once. Only these order
two steps:

1. Data flows from the one to the other in the graph.
2. The later one is in a later loop or body, and reads by the same name what the earlier one assembled or moved.
3. A loop with `submit_before_loop=True` starts between them, which waits for all that is queued.

Iterations of one loop have only the third, as the manual says. `index_put_` and its kind add nothing to the graph,
and the graph does not know that two arguments are the same memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from pypto_op.worker.checks.trace import Access, AccessEvent, KernelLoop, Operation

_Step = Access | Operation


@dataclass(frozen=True)
class Race:
    loop: KernelLoop | None  # whose iterations the two steps are in; None within one iteration
    is_in_one_task: bool


class Ordering:
    def __init__(self, loops: Sequence[KernelLoop]) -> None:
        self._barriers = [loop for loop in loops if loop.submits]
        self._serial = {each for loop in self._barriers for each in (loop, *loop.outer)}

    def is_serial(self, loop: KernelLoop) -> bool:
        """Whether each iteration waits for the one before it."""
        return loop in self._serial

    def has_barrier(self, earlier: _Step, later: _Step) -> bool:
        """Between two steps of one iteration."""
        return any(earlier.body <= loop.body < later.body for loop in self._barriers)

    def race(self, earlier: AccessEvent, later: AccessEvent) -> Race | None:
        """For two accesses to the same elements, of which at least one writes."""
        first, second = earlier.access, later.access
        for depth, (loop, other) in enumerate(zip(first.loops, second.loops, strict=False)):
            if loop is not other:
                break
            if earlier.iteration[depth] != later.iteration[depth]:
                are_copies = loop.is_unrolled and loop is first.loops[-1] is second.loops[-1] and first is not second
                return None if self.is_serial(loop) and not loop.is_parallel else Race(loop, are_copies)
        is_in_one_task = first.body == second.body
        waits_for_name = not (is_in_one_task and second.writes) or second.is_chained
        follows_by_name = first.writes and first.buffer is second.buffer and waits_for_name
        if follows_by_name or second.fed_by & first.bit or self.has_barrier(first, second):
            return None
        return Race(None, is_in_one_task)
