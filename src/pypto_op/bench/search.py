"""Which sizes to try next. It depends on the results so far alone, so a search can resume from them."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

Point = tuple[int, ...]  # a size for each keyword

_GAIN = 0.99  # a time must fall below this share of the best to count as better


def best_of(times: Mapping[Point, float]) -> Point:
    """`times` are in the order of the trials, and infinite for a refusal. A tie goes to the earlier."""
    best = next(iter(times))
    for point, time in times.items():
        best = point if time < _GAIN * times[best] else best
    return best


def next_points(space: Sequence[Sequence[int]], times: Mapping[Point, float], count: int) -> list[Point]:
    """Untried neighbours of the best point. Empty once none is left, which ends the search."""
    neighbours = _neighbours([sorted(sizes) for sizes in space], best_of(times), times)
    return list(dict.fromkeys(point for point in neighbours if point not in times))[:count]


def _neighbours(space: list[list[int]], centre: Point, times: Mapping[Point, float]) -> Iterator[Point]:
    def moved(axes: Sequence[int], step: int) -> Point:
        point = list(centre)
        for axis in axes:
            sizes = space[axis]
            point[axis] = sizes[min(max(sizes.index(centre[axis]) + step, 0), len(sizes) - 1)]
        return tuple(point)

    axes = range(len(space))
    yield from (moved([axis], step) for step in (1, -1) for axis in axes)
    # Sizes bound one another: a larger tile gains nothing until the block grows with it.
    yield from (moved(pair, step) for step in (1, -1) for pair in itertools.combinations(axes, 2))
    for axis, step in itertools.product(axes, (1, -1)):
        for distance in range(1, len(space[axis])):  # sizes that are refused may lie between good ones
            if times.get(moved([axis], step * distance)) != math.inf:
                yield moved([axis], step * distance)
                break
