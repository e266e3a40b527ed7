"""Replaying a launch's real views and assembles, to find the faults that sequential execution hides."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pypto_op.records.outcome import SanitizerFinding, Severity, brief
from pypto_op.worker.checks.ordering import Ordering
from pypto_op.worker.checks.trace import AccessEvent, Buffer, Trace

# A cell holds the index of the event that last wrote it, or one of these.
_GIVEN, _PADDING, _UNWRITTEN = -1, -2, -3
_LOST_VALID_SHAPE = "a tail block from another loop's body counts as whole here: view it again with valid_shape"
_PADDING_READ = (
    "this takes in the padding of a tail block, which is stale memory on a device. Check its valid_shape; "
    "if another loop's body or an `if` computed it, or it is the right operand of a whole block, "
    "view it again with valid_shape"
)


def sanitize(launch: Trace, poisoned: Mapping[int, NDArray[np.bool_]], finished: bool = True) -> list[SanitizerFinding]:
    """`poisoned` says, by argument, which elements held no value at the launch. One finding a line and kind."""
    replay = _Replay(launch, poisoned)
    for index, event in enumerate(launch.events):
        replay.step(index, event)
    if finished:
        replay.report_unwritten()
    findings = list(replay.findings.values())
    if launch.lost_valid_shape and any(finding.kind == "out_of_bounds" for finding in findings):
        findings.append(SanitizerFinding.of("out-of-bounds", "hint", _LOST_VALID_SHAPE, launch.lost_valid_shape))
    return findings + [
        SanitizerFinding.of("uninitialized-read", "hint", _PADDING_READ, at) for at in launch.padding_reads
    ]


def describe_region(mask: NDArray[np.bool_]) -> str:
    """The smallest box around the true cells, as a slice."""
    others = [tuple(other for other in range(mask.ndim) if other != axis) for axis in range(mask.ndim)]
    hit = [np.flatnonzero(mask.any(axis=rest)) for rest in others]
    return _slice_text([int(cells[0]) for cells in hit], [int(cells[-1] - cells[0]) + 1 for cells in hit])


class _Replay:
    def __init__(self, launch: Trace, poisoned: Mapping[int, NDArray[np.bool_]]) -> None:
        self.launch, self.poisoned = launch, poisoned
        self.findings: dict[Any, SanitizerFinding] = {}
        self.cells: dict[Buffer, NDArray[np.int32]] = {}
        self.declared_in: dict[Buffer, list[int]] = {}
        self.readers: dict[Buffer, NDArray[np.int32]] = {}  # the event that last read each cell since it was written
        self.ordering = Ordering(launch.loops)
        self.memory = _memories(launch)
        self.assembled = {self.memory.get(each.buffer, each.buffer) for each in launch.accesses if each.writes}

    def step(self, index: int, event: AccessEvent) -> None:
        if min(event.valid, default=0) < 0:
            message = f"a block of {event.access.buffer.name} starts at {event.offsets}, past the end of its data"
            self._add(event, "out-of-bounds", "error", f"{message}: cut its valid shape of {event.valid} with .max(0)")
        if any(0 <= most < size for size, most in zip(event.valid, event.access.block, strict=True)):
            message = f"{_action(event)}, which is more than its block of {event.access.block}"
            self._add(event, "out-of-bounds", "error", f"{message}; cut the view's valid_shape with .min()")
        if min(event.valid, default=0) <= 0 or not self._is_inside(event):
            return
        buffer = self.memory.get(event.access.buffer, event.access.buffer)
        declared_in = event.iteration[: len(buffer.loops)]
        if self.declared_in.setdefault(buffer, declared_in) != declared_in:  # each iteration has a new temporary
            self.declared_in[buffer] = declared_in
            self.cells.pop(buffer, None)
            self.readers.pop(buffer, None)
        cells = self._cells(buffer, event.extent)
        if cells is None:
            return
        region = cells[_slices(event.offsets, event.valid)]
        self._check_order(event, region)
        if buffer in self.assembled and (buffer in self.readers or not event.access.writes):
            self._follow_readers(index, event, buffer)
        if event.access.writes:
            block = cells[_slices(event.offsets, event.access.block)]
            block[block == _UNWRITTEN] = _PADDING
            region[...] = index
        elif region.min() < _GIVEN:
            self._check_initialised(event, region)

    def report_unwritten(self) -> None:
        for buffer in self.launch.buffers:
            if buffer.argument is None or buffer.replaced or buffer.opaque or buffer.argument not in self.poisoned:
                continue
            memory = self.memory.get(buffer, buffer)
            missed = self.cells[memory] < _GIVEN if memory in self.cells else self.poisoned[buffer.argument]
            if missed.any():
                writes = [
                    event for event in self.launch.events if event.access.buffer is buffer and event.access.writes
                ]
                sites = [access.site for access in self.launch.accesses if access.buffer is buffer and access.writes]
                message = f"{buffer.name}{describe_region(missed)} is never written"
                message += "; this is the last write to it" if writes else ""
                site = writes[-1].access.site if writes else next(iter(sites), self.launch.site)
                self.findings[buffer] = SanitizerFinding.of(
                    "unwritten-output", "hint", message, site, writes[-1].label if writes else ""
                )

    def _cells(self, buffer: Buffer, extent: list[int]) -> NDArray[np.int32] | None:
        is_memory = buffer.is_workspace or buffer.argument is not None
        poisoned = None if buffer.argument is None else self.poisoned.get(buffer.argument)
        has_history = buffer.is_workspace or buffer in self.assembled or poisoned is not None
        if not is_memory or not has_history or buffer.replaced or buffer.opaque:
            return None
        if buffer not in self.cells:
            cells = self.cells[buffer] = np.full(extent, _UNWRITTEN if buffer.is_workspace else _GIVEN, np.int32)
            if poisoned is not None and poisoned.size == cells.size:
                cells[poisoned.reshape(extent)] = _UNWRITTEN
        return self.cells[buffer] if list(self.cells[buffer].shape) == extent else None

    def _is_inside(self, event: AccessEvent) -> bool:
        if (axis := event.axis_outside) is not None:
            edge = "before the start" if event.offsets[axis] < 0 else "past the end"
            message = f"{_action(event)}, {edge} of axis {axis}, whose length is {event.extent[axis]}"
            if event.access.is_scalar:  # a device reads it only if the value is needed
                self._add(event, "scalar-out-of-bounds", "warning", f"{message}; clamp the index")
            else:
                self._add(event, "out-of-bounds", "error", message)
        return axis is None

    def _check_initialised(self, event: AccessEvent, region: NDArray[np.int32]) -> None:
        missing = region < _GIVEN
        # An argument's poison shows in the result if it matters. A workspace reads as zeros here, and hides it.
        matters = event.access.buffer.is_workspace and (region.min() == _UNWRITTEN or self._is_reduced(missing))
        message = f"{_action(event)}, of which {int(missing.sum())} elements were never written"
        self._add(event, "uninitialized-read", "error" if matters else "warning", message)

    def _is_reduced(self, padding: NDArray[np.bool_]) -> bool:
        """Padding beside a tail block is harmless until a reduction runs across it."""
        axes = {axis for axis, _ in self.launch.reductions if -axis <= padding.ndim}
        return any((padding.any(axis=axis) != padding.all(axis=axis)).any() for axis in axes)

    def _follow_readers(self, index: int, event: AccessEvent, buffer: Buffer) -> None:
        if buffer not in self.readers:
            self.readers[buffer] = np.full(event.extent, _GIVEN, np.int32)
        region = self.readers[buffer][_slices(event.offsets, event.valid)]
        if event.access.writes:
            self._check_order(event, region)
        region[...] = _GIVEN if event.access.writes else index

    def _check_order(self, event: AccessEvent, region: NDArray[np.int32]) -> None:
        """`region` has the earlier events that touched the same cells."""
        for index in np.unique(region[region >= 0]) if region.max() >= 0 else ():
            earlier = self.launch.events[index]
            if not (race := self.ordering.race(earlier, event)):
                continue
            who = f"iteration {earlier.label}" if race.loop else f"the step at {brief(earlier.access.site)}"
            message = f"{_action(event)}, which {who} {'wrote' if earlier.access.writes else 'read'}"
            message += "" if earlier.access.buffer is event.access.buffer else f" as {earlier.access.buffer.name}"
            if race.loop and race.loop.is_parallel:
                self._add(event, "parallel-dependency", "error", f"{message}, in a loop with parallel=True")
            elif event.access.writes and earlier.access.writes:
                if race.is_in_one_task and not (event.access.is_ordered or earlier.access.is_ordered):
                    self.launch.overwrites_in_task.append(event.access.site)
                self._add(event, "overlapping-writes", "warning", f"{message}; a device may run the two in any order")
            else:
                message += "; a device may run the two in any order without submit_before_loop=True"
                self._add(event, "unordered-write" if event.access.writes else "unordered-read", "warning", message)
            return

    def _add(self, event: AccessEvent, rule: str, severity: Severity, message: str) -> None:
        site = event.access.site
        self.findings.setdefault(
            (rule, severity, site), SanitizerFinding.of(rule, severity, message, site, event.label)
        )


def _memories(launch: Trace) -> dict[Buffer, Buffer]:
    """For each argument, the first that is the same tensor."""
    first: dict[tuple[int, ...], Buffer] = {}
    arguments = {b: launch.arguments[b.argument] for b in launch.buffers if b.argument is not None and launch.arguments}
    return {buffer: first.setdefault((each.address, *each.shape), buffer) for buffer, each in arguments.items()}


def _action(event: AccessEvent) -> str:
    verb = "writes" if event.access.writes else "reads"
    return f"{verb} {event.access.buffer.name}{_slice_text(event.offsets, event.valid)}"


def _slices(offsets: list[int], sizes: list[int]) -> tuple[slice, ...]:
    return tuple(slice(offset, offset + size) for offset, size in zip(offsets, sizes, strict=True))


def _slice_text(offsets: list[int], sizes: list[int]) -> str:
    return "[" + ", ".join(f"{part.start}:{part.stop}" for part in _slices(offsets, sizes)) + "]"
