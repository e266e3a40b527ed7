"""The values that one assignment gave, iteration after iteration."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import torch

from pypto_op.worker.drift.values import Captured

Key = tuple[int, ...]
_Item = TypeVar("_Item")


@dataclass(eq=False)
class Series:
    values: list[Captured]
    origin: "Series | None" = None  # the golden's own series, if this one is derived from it
    derivation: str = ""

    @property
    def first(self) -> Captured:
        return self.values[0]

    @property
    def name(self) -> str:
        return self.first.name

    @property
    def depth(self) -> int:
        return len(self.first.passes)

    @cached_property
    def tensors(self) -> dict[Key, torch.Tensor]:
        return {value.numbers: value.tensor for value in self.values}

    @cached_property
    def counts(self) -> list[int]:
        """The passes of each loop."""
        return [max(numbers) + 1 for numbers in zip(*self.tensors, strict=True)]

    @cached_property
    def is_constant(self) -> bool:
        return all(value.is_constant for value in self.values)


def grouped(items: Iterable[_Item], key: Callable[[_Item], Any]) -> list[list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def split(values: Iterable[Captured]) -> list[Series]:
    """A name that is assigned twice in an iteration gives two series. The branches of an `if` give one."""
    kept = [value for value in values if value.tensor.numel()]
    from_last = {
        value: place
        for same in grouped(kept, lambda value: (value.name, value.passes))
        for place, value in enumerate(reversed(same))
    }

    def identity(value: Captured) -> object:
        return value.name, tuple(each.loop for each in value.passes), from_last[value], value.tensor.dim()

    return [Series(each) for each in grouped(kept, identity)]


def derived(series: Series, namesakes: list[Captured]) -> Iterator[Series]:
    """Other ways to read a golden's loop. `namesakes` are all its values of that name, in order."""
    if not series.depth:
        return
    before = dict(zip(namesakes[1:], namesakes, strict=False))
    earlier = [before.get(value) for value in series.values]
    if earlier[0] and len(earlier[0].passes) < series.depth:
        entering = [replace(new, tensor=old.tensor) for new, old in zip(series.values, earlier, strict=True) if old]
        if all(value.tensor.dim() == series.first.tensor.dim() for value in entering):
            yield Series(entering, series, "as it enters the iteration")
    if series.counts[-1] > 1:
        for order in (1, -1):
            for axis in (None, *range(series.first.tensor.dim())[-2:]):
                if joined := _joined(series, axis, order):
                    yield Series(joined, series, "with its iterations joined")


def _joined(series: Series, axis: int | None, order: int) -> list[Captured]:
    """The innermost loop's values side by side: along `axis`, or along a new one before the last."""
    joined = []
    for run in grouped(series.values, lambda value: value.passes[:-1]):
        parts = [value.tensor for value in run[::order]]
        try:
            whole = torch.stack(parts, max(parts[0].dim() - 1, 0)) if axis is None else torch.cat(parts, axis)
        except RuntimeError:  # their other axes differ
            return []
        joined.append(replace(run[0], passes=run[0].passes[:-1], tensor=whole))
    return joined
