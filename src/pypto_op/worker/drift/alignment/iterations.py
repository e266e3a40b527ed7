"""Which of the golden's iterations each value of the kernel might belong to."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from pypto_op.worker.drift.alignment.series import Key, Series, grouped
from pypto_op.worker.drift.values import Captured

_MAX_SCHEDULES = 24


class Schedule(NamedTuple):
    keys: list[Key]  # the golden's passes, for each of the kernel's values
    is_natural: bool  # so likely that it is used even if no value bears it out


class _Reading(NamedTuple):
    """The pass of one of the golden's loops, for each of the kernel's values."""

    numbers: tuple[int, ...]
    is_natural: bool
    loop: int | None = None  # the kernel's loop that it follows


def schedules(kernel: Series, golden: Series) -> Iterator[Schedule]:
    """The likeliest first."""
    own = [value.numbers for value in kernel.values]
    labelled = {value.label: value.numbers for value in golden.values if value.label}
    # Numbers in checkpoints' names settle it, unless they count different things, such as blocks and rows.
    labels = {value.label for value in kernel.values}
    if labelled and (labels <= labelled.keys() or labels >= labelled.keys()):
        yield Schedule([labelled.get(value.label or (), (-1,)) for value in kernel.values], True)
    elif kernel.counts == golden.counts:
        # Any other order would explain away a kernel that walks its blocks wrongly.
        yield Schedule(own, True)
    else:
        choices = [_readings(kernel, count, loop >= kernel.depth) for loop, count in enumerate(golden.counts)]
        found = [each for readings in itertools.product(*choices) if (each := _schedule(kernel, readings))]
        yield from sorted(found, key=lambda schedule: not schedule.is_natural)[:_MAX_SCHEDULES]
        if golden.depth and len(own) == len(golden.values):  # one loop on one side does the work of several
            yield Schedule(list(golden.tensors), True)


def view_offsets(values: list[Captured]) -> list[tuple[tuple[int, ...], int]]:
    """Each offset at which the kernel took a view, for all of `values`, with the view's size. The latest first."""
    steps = [{view[:-1]: (offset, view.size) for view, offset in value.offsets.items()} for value in values]
    found = [
        (tuple(step.get(view, (0, 0))[0] for step in steps), size) for view, (_, size) in reversed(steps[-1].items())
    ]
    return [(offsets, size) for offsets, size in dict.fromkeys(found) if any(offsets)]


def _readings(kernel: Series, count: int, is_after_it: bool) -> list[_Reading]:
    readings = [
        # A kernel may make one pass too few or too many.
        _Reading(tuple(value.numbers[loop] for value in kernel.values), abs(passes - count) <= 1, loop)
        for loop, passes in enumerate(kernel.counts)
    ]
    readings.sort(key=lambda reading: abs(max(reading.numbers) + 1 - count))
    readings.append(_Reading((count - 1,) * len(kernel.values), count == 1 or is_after_it))
    for offsets, size in view_offsets(kernel.values):
        # A golden that takes a token at a time holds a block's state after the block's last token.
        spans = min(offsets) == 0 and max(offsets) < count <= max(offsets) + size
        last = tuple(min(offset + size, count) - 1 for offset in offsets)
        forward, backward = _Reading(last, spans), _Reading(tuple(count - 1 - at for at in offsets), spans)
        readings += [backward, forward] if offsets[0] > offsets[-1] else [forward]
        readings += [_Reading(offsets, False), _Reading(tuple(count - 1 - at for at in last), False)]
    readings += [
        _Reading(tuple(count - 1 - number for number in reading.numbers), False, reading.loop)
        for reading in readings
        if reading.loop is not None
    ]
    usable = [each for each in readings if each.is_natural or 0 <= min(each.numbers) <= max(each.numbers) < count]
    return [same[0] for same in grouped(usable, lambda reading: (reading.numbers, reading.is_natural))]


def _schedule(kernel: Series, readings: tuple[_Reading, ...]) -> Schedule | None:
    loops = [reading.loop for reading in readings if reading.loop is not None]
    if len(set(loops)) < len(loops):
        return None
    keys = [tuple(reading.numbers[at] for reading in readings) for at in range(len(kernel.values))]
    return Schedule(keys, all(reading.is_natural for reading in readings) and loops == sorted(loops))
