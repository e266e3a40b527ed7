"""Which sizes to try next. It depends on the results so far alone, so a search can resume from them."""

from collections.abc import Iterator, Mapping, Sequence

Point = tuple[int, ...]  # a size for each keyword

_GAIN = 0.99  # a time must fall below this share of the best to count as better


def next_points(space: Sequence[Sequence[int]], times: Mapping[Point, float], count: int) -> list[Point]:
    """Those near the best point. `times` are in the order of the trials, and infinite for a refusal.

    Empty once none is left, which ends the search.
    """
    best = min(times, key=times.__getitem__)
    untried = (point for point in _neighbours([sorted(sizes) for sizes in space], best) if point not in times)
    return list(dict.fromkeys(untried))[:count]


def _neighbours(space: list[list[int]], centre: Point) -> Iterator[Point]:
    def moved(steps: Mapping[int, int]) -> Point:
        return centre

    yield moved({})
