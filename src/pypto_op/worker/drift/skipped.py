"""Loops that leave out some of the golden's work. All that they compute is right, so no value shows the fault."""

from dataclasses import replace

import torch

from pypto_op.records.drift import Drift
from pypto_op.worker.drift import describe
from pypto_op.worker.drift.alignment.placement import Placement
from pypto_op.worker.drift.values import Captured


def skipped_pass(
    suspects: list[Captured], values: list[Captured], placements: dict[Captured, Placement]
) -> Drift | None:
    """The pass after one of `suspects`, if only the golden makes it and it changes that value."""
    made = {
        (value.passes[:depth], each.loop, each.number) for value in values for depth, each in enumerate(value.passes)
    }
    for value in suspects:
        if value not in placements or not _golden_goes_on(value, placements[value]):
            continue
        *outer, last = value.passes
        if (tuple(outer), last.loop, last.number + 1) not in made:
            first = _first_of_pass(value, values, placements)
            following = last._replace(number=last.number + 1, index_value=last.index_value + last.step)
            problem = f"the golden makes this iteration, but the loop at line {last.loop.line} ends before it"
            return describe.drift(replace(first, passes=(*outer, following)), problem)
    return None


def repeated_load(placement: Placement) -> Drift | None:
    """Every pass loads one slice, such as the first head, of a tensor whose slices differ."""
    if any(value.parents or value.is_constant for value in placement.spots):
        return None
    first, (key, starts) = next(iter(placement.spots.items()))
    whole = placement.whole(key)
    for axis in (axis for axis, size in enumerate(placement.layout.spread(first.block)) if size == 1):
        others = starts[:axis] + starts[axis + 1 :]
        along = [
            value
            for value, spot in placement.spots.items()
            if (spot.key, spot.starts[:axis] + spot.starts[axis + 1 :]) == (key, others)
        ]
        is_repeated = len(along) > 1 and all(value.tensor.equal(first.tensor) for value in along)
        if is_repeated and (slices := whole.unique(dim=axis).shape[axis]) > 1:
            return describe.drift(
                along[1], f"each pass loads the same block, where the golden has {slices} that differ"
            )
    return None


def _first_of_pass(value: Captured, values: list[Captured], placements: dict[Captured, Placement]) -> Captured:
    """The first value that the golden too computes anew in each pass."""
    inside = (each for each in values if each in placements and each.passes[: len(value.passes)] == value.passes)
    depth = placements[value].golden.depth
    return next((each for each in inside if placements[each].golden.depth >= depth and not each.is_constant), value)


def _golden_goes_on(value: Captured, placement: Placement) -> bool:
    key, tensors = placement.spots[value].key, placement.golden.tensors
    if not key or any(spot.key != each.numbers[-len(key) :] for each, spot in placement.spots.items()):
        return False
    following = tensors.get((*key[:-1], key[-1] + 1))
    return following is not None and not torch.equal(following, tensors[key])
