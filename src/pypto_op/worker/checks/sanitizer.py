"""Replaying a launch's real views and assembles, to find the faults that sequential execution hides."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pypto_op.records.outcome import SanitizerFinding
from pypto_op.worker.checks.trace import AccessEvent, Buffer, Trace

# A cell holds the index of the event that last wrote it, or one of these.
_GIVEN, _PADDING, _UNWRITTEN = -1, -2, -3
_LOST_VALID_SHAPE = "a tail block from another loop's body counts as whole here: view it again with valid_shape"
_PADDING_READ = (
    "this takes in the padding of a tail block, which is stale memory on a device. Check its valid_shape; "
    "if another loop's body computed it, view it again with valid_shape"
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
        findings.append(SanitizerFinding("out_of_bounds", "hint", _LOST_VALID_SHAPE, launch.lost_valid_shape))
    return findings + [SanitizerFinding("uninitialised_read", "hint", _PADDING_READ, at) for at in launch.padding_reads]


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
        self.assembled = {access.buffer for access in launch.accesses if access.writes}

    def step(self, index: int, event: AccessEvent) -> None:
        if min(event.valid, default=0) < 0:
            message = f"a block of {event.access.buffer.name} starts at {event.offsets}, past the end of its data"
            self._add(event, "out_of_bounds", "error", f"{message}: its valid shape is {event.valid}")
        if min(event.valid, default=0) <= 0 or not self._is_inside(event):
            return
        buffer, declared_in = event.access.buffer, event.iteration[: len(event.access.buffer.loops)]
        if self.declared_in.setdefault(buffer, declared_in) != declared_in:  # each iteration has a new temporary
            self.declared_in[buffer] = declared_in
            self.cells.pop(buffer, None)
        cells = self._cells(buffer, event.extent)
        if cells is None:
            return
        region = cells[_slices(event.offsets, event.valid)]
        if region.max() >= 0:
            self._check_order(event, region)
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
            missed = self.cells[buffer] < _GIVEN if buffer in self.cells else self.poisoned[buffer.argument]
            if missed.any():
                writes = [
                    event for event in self.launch.events if event.access.buffer is buffer and event.access.writes
                ]
                sites = [access.site for access in self.launch.accesses if access.buffer is buffer and access.writes]
                message = f"{buffer.name}{describe_region(missed)} is never written"
                message += "; this is the last write to it" if writes else ""
                site = writes[-1].access.site if writes else next(iter(sites), self.launch.site)
                self.findings[buffer] = SanitizerFinding(
                    "unwritten", "hint", message, site, _label(writes[-1]) if writes else ""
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
            self._add(event, "out_of_bounds", "error", message)
        return axis is None

    def _check_initialised(self, event: AccessEvent, region: NDArray[np.int32]) -> None:
        missing = region < _GIVEN
        # An argument's poison shows in the result if it matters. A workspace reads as zeros here, and hides it.
        matters = event.access.buffer.is_workspace and (region.min() == _UNWRITTEN or self._is_reduced(missing))
        message = f"{_action(event)}, of which {int(missing.sum())} elements were never written"
        self._add(event, "uninitialised_read", "error" if matters else "warning", message)

    def _is_reduced(self, padding: NDArray[np.bool_]) -> bool:
        """Padding beside a tail block is harmless until a reduction runs across it."""
        axes = {axis for axis, _ in self.launch.reductions if -axis <= padding.ndim}
        return any((padding.any(axis=axis) != padding.all(axis=axis)).any() for axis in axes)

    def _check_order(self, event: AccessEvent, region: NDArray[np.int32]) -> None:
        loops = event.access.loops
        for index in np.unique(region[region >= 0]):
            earlier = self.launch.events[index]
            depth = _first_difference(event, earlier)
            if depth is None or depth < len(event.access.buffer.loops) or any(loop.submits for loop in loops[depth:]):
                continue
            message = (
                f"{_action(event)}, which iteration {_label(earlier)} wrote; a device may run the two in any order"
            )
            if event.access.writes:
                self._add(event, "overlapping_writes", "warning", message)
            else:
                self._add(event, "unordered_read", "warning", f"{message} without submit_before_loop=True")
            return

    def _add(self, event: AccessEvent, kind: Any, severity: Any, message: str) -> None:
        site = event.access.site
        self.findings.setdefault((kind, severity, site), SanitizerFinding(kind, severity, message, site, _label(event)))


def _first_difference(event: AccessEvent, other: AccessEvent) -> int | None:
    """The depth of the outermost loop that the two share and in which they are different iterations."""
    for depth, (loop, other_loop) in enumerate(zip(event.access.loops, other.access.loops, strict=False)):
        if loop is not other_loop:
            return None
        if event.iteration[depth] != other.iteration[depth]:
            return depth
    return None


def _action(event: AccessEvent) -> str:
    verb = "writes" if event.access.writes else "reads"
    return f"{verb} {event.access.buffer.name}{_slice_text(event.offsets, event.valid)}"


def _label(event: AccessEvent) -> str:
    pairs = zip(event.access.loops, event.iteration, strict=True)
    return ", ".join(f"{loop.index_name}={value}" for loop, value in pairs)


def _slices(offsets: list[int], sizes: list[int]) -> tuple[slice, ...]:
    return tuple(slice(offset, offset + size) for offset, size in zip(offsets, sizes, strict=True))


def _slice_text(offsets: list[int], sizes: list[int]) -> str:
    return "[" + ", ".join(f"{part.start}:{part.stop}" for part in _slices(offsets, sizes)) + "]"
