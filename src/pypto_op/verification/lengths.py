"""The lengths that `--full` tries: 0 and 1, on and beside each boundary between blocks, and the bound."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pypto_op.records.cases import LengthsInput, Profile
from pypto_op.spec.cases import Case
from pypto_op.spec.manifest import Manifest
from pypto_op.spec.tensors import TensorSpec
from pypto_op.spec.variations import Variation

ASSUMED_BLOCK = 16  # where the trace shows none
FIRST_BOUNDARIES = 4  # and then the last one
MOST_IN_A_CASE = 8
_QUERY = re.compile(r"(^|_)q(uery|lens?|s)?(_|$)", re.IGNORECASE)


@dataclass(frozen=True)
class _Lengths:
    name: str
    lengths: list[int]
    low: int
    high: int
    blocks: tuple[int, ...]
    is_packed: bool  # their sum is the size of an axis, and must stay so
    offsets: list[int] | None  # what the input holds before the sums, if it holds those

    @property
    def targets(self) -> list[int]:
        wanted = {0, 1, self.low, self.high}
        for block in self.blocks or (ASSUMED_BLOCK,):
            counts = {*range(1, FIRST_BOUNDARIES + 1), self.high // block}
            wanted |= {count * block + step for count in counts for step in (-1, 0, 1)}
        return sorted(length for length in wanted if self.low <= length <= self.high)

    def alternatives(self) -> Iterator[list[int]]:
        """Each has as many of the targets as fit. A length of 0 stands alone, since a golden may refuse it."""
        room = min(len(self.lengths) - self.is_packed, MOST_IN_A_CASE)
        pending = self.targets if room > 0 else []
        while pending:
            totals = itertools.accumulate(length - 1 for length in pending[:room])
            fitting = sum(not self.is_packed or total + len(self.lengths) <= self.high for total in totals)
            count = max(fitting, 1) if pending[0] else 1
            yield self._starting_with(pending[:count])
            pending = pending[count:]
        if 1 < len(self.lengths) <= MOST_IN_A_CASE:  # the bound comes last too, where nothing lies behind it
            yield [0 if self.is_packed else max(self.low, 1)] * (len(self.lengths) - 1) + [self.high]

    def _starting_with(self, first: list[int]) -> list[int]:
        if not self.is_packed:
            return first + self.lengths[len(first) :]
        ends = list(itertools.accumulate(first))
        for end in list(itertools.accumulate(self.lengths))[len(first) :]:
            ends.append(min(max(end, ends[-1] + 1), self.high))
        return _differences([0, *ends])

    def as_input(self, lengths: list[int]) -> list[int]:
        if self.offsets is None:
            return lengths
        return self.offsets + [sum(self.offsets) + end for end in itertools.accumulate(lengths)]


def length_variations(manifest: Manifest, runs: Sequence[tuple[Case, Profile]]) -> list[tuple[Case, Variation]]:
    """Each input is varied in the declared case that has most room for it."""
    found: list[tuple[Case, Variation]] = []
    read = [(case, profile, _read_all(manifest, case, profile)) for case, profile in runs if case.level < 4]
    for name in dict.fromkeys(name for _, _, inputs in read for name in inputs):
        case, profile, inputs = max(
            (each for each in read if name in each[2]),
            key=lambda each: (len(each[2][name].lengths) > 1, len(each[2][name].targets), -each[1].input_bytes),
        )
        own, given = inputs[name], profile.lengths[name].values
        for lengths in own.alternatives():
            values = own.as_input(_in_order(own, lengths, inputs) if _is_guessed(manifest, name) else lengths)
            changed = [at for at, pair in enumerate(zip(values, given, strict=True)) if pair[0] != pair[1]]
            variation = Variation(elements={name: tuple(values[: changed[-1] + 1])}) if changed else None
            if variation and all(variation != other for _, other in found):
                found.append((case, variation))
    return found


def _is_guessed(manifest: Manifest, name: str) -> bool:
    return manifest.inputs.get(name, TensorSpec()).kind not in ("lengths", "offsets")


def _read_all(manifest: Manifest, case: Case, profile: Profile) -> dict[str, _Lengths]:
    inputs = {name: each for name, each in profile.lengths.items() if each.values and min(each.values) >= 0}
    read = {name: _read(manifest, case, profile, name, each) for name, each in inputs.items()}
    return {name: each for name, each in read.items() if each.lengths}


def _read(manifest: Manifest, case: Case, profile: Profile, name: str, given: LengthsInput) -> _Lengths:
    spec, values = manifest.inputs.get(name, TensorSpec()), given.values
    sizes = {size for other, shape in profile.input_shapes.items() if other != name for size in shape}
    is_guessed = _is_guessed(manifest, name)
    looks_cumulative = given.places_blocks and values == sorted(values) and (values[0] == 0 or values[-1] in sizes)
    if spec.kind == "offsets" or (is_guessed and looks_cumulative):
        start = values[:1] if spec.kind or values[0] == 0 else []
        lengths = _differences(values if start else [0, *values]) if len(profile.input_shapes[name]) == 1 else []
        return _Lengths(name, lengths, 0, sum(lengths), given.blocks, True, start)
    is_packed = is_guessed and len(values) > 1 and sum(values) in {shape[0] for shape in _data_shapes(profile, name)}
    dims = {**manifest.default_params, **manifest.dims_of(profile.input_shapes), **case.inputs.values, **case.dims}
    low, high = spec.bounds(dims) or (0, math.inf)
    if is_packed:
        low, high = 0, sum(values)
    elif is_guessed:
        high = min(high, _safe_bound(max(values), {*sizes, *given.blocks}, len(values), profile))
    return _Lengths(name, values, int(max(low, 0)), int(high), given.blocks, is_packed, None)


def _data_shapes(profile: Profile, name: str) -> list[list[int]]:
    return [shape for other, shape in profile.input_shapes.items() if other != name and shape]


def _safe_bound(longest: int, sizes: set[int], batch: int, profile: Profile) -> int:
    """A bound is the size of an axis, or pages times their size, so the least such number is within it."""
    if profile.has_padded_indices:  # a longer sequence would reach the padding of its page table
        return longest
    others = [shape[1:] if shape[:1] == [batch] else shape for shape in profile.input_shapes.values()]
    factors = sizes - {batch} | {size for shape in others for size in shape}
    candidates = {*sizes, *(first * second for first in factors for second in factors)}
    return min((each for each in candidates if each >= longest), default=longest)


def _in_order(own: _Lengths, lengths: list[int], inputs: dict[str, _Lengths]) -> list[int]:
    """No query is longer than its keys, if none was in the declared case."""
    kept, is_query = lengths, bool(_QUERY.search(own.name))
    nearest = min if is_query else max
    for other in inputs.values():
        is_counterpart = len(other.lengths) == len(lengths) and is_query != bool(_QUERY.search(other.name))
        if is_counterpart and list(map(nearest, own.lengths, other.lengths)) == own.lengths:
            kept = list(map(nearest, kept, other.lengths))
    return own.lengths if own.is_packed and kept != lengths else kept


def _differences(offsets: list[int]) -> list[int]:
    return [after - before for before, after in itertools.pairwise(offsets)]
