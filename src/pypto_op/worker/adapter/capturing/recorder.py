"""Knowing, while PyPTO records a kernel, which pass of each loop a statement will run in."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pypto_op.records.outcome import Site
from pypto_op.worker.adapter.launch import Launcher
from pypto_op.worker.adapter.tracing.observers import Observer
from pypto_op.worker.adapter.tracing.tracer import Tracer
from pypto_op.worker.adapter.versions import internals, scalar
from pypto_op.worker.adapter.versions.interface import Rewrite
from pypto_op.worker.drift.values import Captured, OpenLoop, Pass


@dataclass
class TracedLoop:
    """A pypto.loop. `loop_unroll` makes several, one after another, for a single statement."""

    statement: OpenLoop | None
    start: Any
    step: Any
    earlier_passes: Any
    is_scope: bool  # `pypto.loop(1)` only opens a scope
    index: Any = 0

    def current(self, index: Any) -> list[Pass]:
        if self.is_scope or not self.statement:
            return []
        number = (scalar(index) - self.start) // self.step + self.earlier_passes
        return [Pass(self.statement.site, self.statement.index_name, number, index, is_traced=True, step=self.step)]


class Recorder(Observer, ABC):
    """`rewrite` instruments the syntax tree of each kernel, which then keeps `statements` and calls `assign`."""

    def __init__(self, launcher: Launcher, rewrite: Rewrite) -> None:
        self.statements: list[OpenLoop] = []
        self._loops: list[TracedLoop] = []
        self._passes_so_far: dict[OpenLoop, Any] = {}
        launcher.observers.append(self._begin_launch)
        internals.rewrite_kernels(rewrite)

    @abstractmethod
    def values(self) -> list[Captured]:
        """All that was recorded, in the order of execution."""

    def unfinished(self) -> Captured | None:
        """After the kernel stopped: the value that it was computing, with no elements."""
        return None

    def name(self, name: str, value: Any) -> None:
        """The kernel is about to store into the variable `name`."""

    def assign(self, name: str, value: Any, site: Site) -> None:
        """The kernel has assigned the variable `name`."""

    def enter_loop(self, bounds: Sequence[Any], options: dict[str, Any]) -> None:
        start, stop, step = map(scalar, (0, bounds[0], 1) if len(bounds) == 1 else (*bounds, 1)[:3])
        statement = self.statements[-1] if self.statements else None
        earlier = self._passes_so_far.get(statement, 0) if statement else 0
        is_scope = len(bounds) == 1 and str(stop) == "1"
        self._loops.append(TracedLoop(statement, start, step, earlier, is_scope))
        if statement:
            self._passes_so_far[statement] = (stop - start) // step + earlier

    def begin_body(self, index: Any) -> None:
        self._loops[-1].index = index

    def leave_loop(self) -> None:
        self._loops.pop()

    def _begin_launch(self, tracer: Tracer) -> Observer:
        return self

    def _passes(self) -> list[Pass]:
        passes = []
        for statement in self.statements:
            traced = [loop for loop in self._loops if loop.statement is statement]
            passes += [each for loop in traced for each in loop.current(loop.index)] if traced else [statement.current]
        return passes
