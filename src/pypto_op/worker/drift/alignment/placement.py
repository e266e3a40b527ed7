"""Where in the golden's tensors the kernel's blocks might lie."""

import functools
import itertools
import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch

from pypto_op.worker.drift.alignment.iterations import schedules, view_offsets
from pypto_op.worker.drift.alignment.series import Key, Series, grouped
from pypto_op.worker.drift.values import Captured

_MAX_PLACEMENTS = 16  # for one layout

Groups = tuple[tuple[int, ...], ...]  # a tensor's axes, less those of size 1; the axes in one group are merged


class Layout(NamedTuple):
    kernel: Groups
    golden: Groups
    targets: tuple[int, ...]  # the golden's group for each of the kernel's

    @functools.cache  # noqa: B019
    def spread(self, shape: tuple[int, ...]) -> list[int]:
        """A shape of the kernel's, on the golden's axes."""
        sizes = dict(zip(self.targets, _sizes(shape, self.kernel), strict=True))
        return [sizes.get(axis, 1) for axis in range(len(self.golden))]

    @property
    def is_transposed(self) -> bool:
        return list(self.targets) != sorted(self.targets)


class Spot(NamedTuple):
    key: Key
    starts: tuple[int, ...]


class Operands(NamedTuple):
    actual: torch.Tensor
    expected: torch.Tensor
    shortfall: str = ""  # the kernel's valid shape leaves out some of the golden's elements


@dataclass(eq=False)
class Placement:
    golden: Series
    layout: Layout
    spots: dict[Captured, Spot]
    is_natural: bool  # so likely that it is used even if no value bears it out

    def whole(self, key: Key) -> torch.Tensor:
        """One of the golden's tensors, on the axes of the layout."""
        tensor = self.golden.tensors[key]
        return tensor.reshape(_sizes(tensor.shape, self.layout.golden))

    def operands(self, value: Captured) -> Operands:
        """The elements that both have, so that a padded tail is cropped."""
        key, starts = self.spots[value]
        whole, valid = self.whole(key), self.layout.spread(value.tensor.shape)
        actual = value.tensor.reshape(_sizes(value.tensor.shape, self.layout.kernel))
        actual = (actual.mT if self.layout.is_transposed else actual).reshape(valid)
        expected = whole[tuple(slice(start, start + size) for start, size in zip(starts, valid, strict=True))]
        return Operands(actual[tuple(map(slice, expected.shape))], expected, self._shortfall(value, whole.shape))

    def corners(self, value: Captured) -> Iterator[tuple[float, float]]:
        """The value's first element beside the golden's, and then its last if the golden reaches that far."""
        key, starts = self.spots[value]
        whole = self.golden.tensors[key]
        shape = _sizes(whole.shape, self.layout.golden)
        ends = tuple(
            start + length - 1 for start, length in zip(starts, self.layout.spread(value.tensor.shape), strict=True)
        )
        for own, place in ((0, starts), (-1, ends)):
            if all(map(operator.lt, place, shape)):
                flat = sum(at * math.prod(shape[axis + 1 :]) for axis, at in enumerate(place))
                yield value.tensor[(own,) * value.tensor.dim()].item(), whole.reshape(-1)[flat].item()

    def _shortfall(self, value: Captured, shape: tuple[int, ...]) -> str:
        key, starts = self.spots[value]
        valid, block = self.layout.spread(value.tensor.shape), self.layout.spread(value.block)
        left = [size - start for size, start in zip(shape, starts, strict=True)]
        # A golden's value that fills the block may be a padded tail, though hardly at the first pass.
        is_short = any(a < b < c + (not any(value.numbers)) for a, b, c in zip(valid, left, block, strict=True))
        if is_short and not any(spot.key == key and spot.starts > starts for spot in self.spots.values()):
            return f"its valid shape is {valid}, but the golden has {list(map(min, left, block))} there"
        return ""

    @property
    def coverage(self) -> float:
        """The share of the golden's elements that some value meets."""
        met = sum(map(self._overlap, {spot: value for value, spot in self.spots.items()}.values()))
        # A natural placement leaves out an iteration only if the kernel does.
        keys = {spot.key for spot in self.spots.values()} if self.is_natural else self.golden.tensors.keys()
        return min(met / sum(self.golden.tensors[key].numel() for key in keys), 1.0)

    def _overlap(self, value: Captured) -> int:
        key, starts = self.spots[value]
        whole = _sizes(self.golden.tensors[key].shape, self.layout.golden)
        spans = zip(starts, self.layout.spread(value.tensor.shape), whole, strict=True)
        return math.prod(min(length, size - start) for start, length, size in spans)

    @property
    def transposes_a_square(self) -> bool:
        block = self.layout.spread(next(iter(self.spots)).block)
        return self.layout.is_transposed and len(set(block) - {1}) == 1

    def __str__(self) -> str:
        ways = ["by iteration"] * bool(self.golden.depth) + ["transposed"] * self.layout.is_transposed
        ways += ["by offset"] * any(any(spot.starts) for spot in self.spots.values())
        line = self.golden.first.site.line
        return ", ".join(filter(None, [f"line {line}" if line else "", self.golden.derivation, *ways]))


class _Starts(NamedTuple):
    offsets: tuple[int, ...]
    covers: bool
    reaches_end: bool


def placements(kernel: Series, golden: Series, only_natural: bool = False) -> Iterator[Placement]:
    """The likeliest first."""
    layouts = list(_layouts(kernel, golden))
    for schedule in schedules(kernel, golden):
        keys = {value: key for value, key in zip(kernel.values, schedule.keys, strict=True) if key in golden.tensors}
        for layout in layouts if keys and (schedule.is_natural or not only_natural) else ():
            found = _placed(keys, golden, layout, schedule.is_natural and not golden.origin)
            yield from (each for each in found if each.is_natural or not only_natural)


def _layouts(kernel: Series, golden: Series) -> Iterator[Layout]:
    ours, theirs = _long_axes(kernel), _long_axes(golden)
    merges = [
        (*theirs[:start], sum(theirs[start:stop], ()), *theirs[stop:])
        for start, stop in itertools.combinations(range(len(theirs) + 1), 2)
        if stop - start > 1
    ]
    pairs = [(ours, groups) for groups in (theirs, *merges)]
    if len(ours) > len(theirs):
        pairs.append((ours, tuple((axis,) for axis in range(golden.first.tensor.dim()))))
        pairs += [((*ours[: len(theirs) - 1], sum(ours[len(theirs) - 1 :], ())), theirs)] if theirs else []
    for own, groups in pairs:
        for targets in reversed(list(itertools.combinations(range(len(groups)), len(own)))):
            yield Layout(own, groups, targets)
    if len(ours) == 2:
        for targets in itertools.combinations(range(len(theirs)), 2):
            yield Layout(ours, theirs, targets[::-1])


def _long_axes(series: Series) -> Groups:
    shapes = {value.tensor.shape for value in series.values}
    return tuple((axis,) for axis, sizes in enumerate(zip(*shapes, strict=True)) if max(sizes) > 1)


@functools.cache
def _sizes(shape: tuple[int, ...], groups: Groups) -> list[int]:
    return [math.prod(shape[axis] for axis in group) for group in groups]


def _placed(keys: dict[Captured, Key], golden: Series, layout: Layout, is_natural: bool) -> Iterator[Placement]:
    values = list(keys)
    sizes = zip(*(_sizes(golden.tensors[key].shape, layout.golden) for key in keys.values()), strict=True)
    blocks = zip(*(layout.spread(value.block) for value in values), strict=True)
    valid = list(zip(*(layout.spread(value.tensor.shape) for value in values), strict=True))
    axes = list(zip(sizes, blocks, valid, strict=True))
    # Only rows can be padding throughout: columns that overhang everywhere mean another tensor.
    overhangs = [all(size < length for size, length in zip(axis[0], axis[2], strict=True)) for axis in axes]
    is_natural &= not any(overhangs[1:]) and not (overhangs[:1] == [True] and max(axes[0][0]) == 1)
    choices = [_starts(keys, *axis) for axis in axes]
    for starts in itertools.islice(itertools.product(*choices), _MAX_PLACEMENTS):
        spots = {
            value: Spot(keys[value], tuple(each.offsets[at] for each in starts)) for at, value in enumerate(values)
        }
        fits = all(each.reaches_end for each in starts)
        yield Placement(golden, layout, spots, is_natural and fits and not layout.is_transposed)


def _starts(
    keys: dict[Captured, Key], sizes: tuple[int, ...], blocks: tuple[int, ...], valid: tuple[int, ...]
) -> list[_Starts]:
    """Where the blocks might start on one axis."""
    values, origin = list(keys), (0,) * len(keys)
    if all(size <= block for size, block in zip(sizes, blocks, strict=True)):
        return [_Starts(origin, True, True)]
    candidates = [offsets for offsets, _ in sorted(view_offsets(values), key=lambda view: view[1] != blocks[-1])]
    if all(value.write and value.write.offsets for value in values):
        candidates += zip(*(value.write.offsets for value in values if value.write), strict=False)
    for numbers in zip(*(value.numbers for value in values), strict=True):
        steps = list(zip(numbers, sizes, blocks, strict=True))
        candidates.append(tuple(number * block for number, _, block in steps))
        candidates.append(tuple(((size - 1) // block - number) * block for number, size, block in steps))
    candidates.append(tuple(itertools.accumulate(valid[:-1], initial=0)))
    found = []
    for offsets in dict.fromkeys([*candidates, origin]):
        spans = list(zip(keys.values(), offsets, valid, sizes, strict=True))
        if all(0 <= start < size for _, start, _, size in spans):
            reaches_end = any(size - start - length < max(blocks) for _, start, length, size in spans)
            found.append(_Starts(offsets, all(map(_covers, grouped(spans, lambda span: span[0]))), reaches_end))
    # Offsets that leave a gap, where others leave none, are the kernel's mistake and must not explain its values.
    return [each for each in found if each.covers] or found


def _covers(spans: list[tuple[Key, int, int, int]]) -> bool:
    reached = 0
    for _, start, length, _ in sorted(spans):
        reached = max(reached, start + length) if start <= reached else reached
    return reached >= spans[0][3]
