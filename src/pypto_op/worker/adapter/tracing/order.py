"""From 9.1 on, the interpreter runs the probes of one loop body last to first."""

from collections.abc import Iterable
from typing import TypeVar

_Item = TypeVar("_Item")


def in_source_order(executed: Iterable[tuple[int, list[int], _Item]]) -> list[_Item]:
    """Each item comes with its probe's number, counted as they were recorded, and with its iteration."""
    ordered: list[_Item] = []
    body_start, last_probe, last_iteration = 0, -1, list[int]()
    for probe, iteration, item in executed:
        # One body may hold several iterations, if it was unrolled.
        if not (probe < last_probe and len(iteration) == len(last_iteration) and iteration <= last_iteration):
            body_start = len(ordered)
        ordered.insert(body_start, item)
        last_probe, last_iteration = probe, iteration
    return ordered
