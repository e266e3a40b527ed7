"""Which cases `--full` adds, from what the declared cases showed of the kernel."""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pypto_op.records.cases import Profile
from pypto_op.spec.cases import ANY_TENSOR, Case
from pypto_op.spec.manifest import Manifest
from pypto_op.spec.tensors import TensorSpec
from pypto_op.spec.variations import LAYOUTS, MASK_PATTERNS, RERUNS, TILE_KEYWORDS, VALUE_PATTERNS, Variation, axis_key
from pypto_op.verification.lengths import ASSUMED_BLOCK

MAX_FAMILIES = 4
MANY_BLOCKS_LEVEL = 4
MAX_INPUT_BYTES = 128 << 20
MOST_CONSTANTS = 3
MOST_TOKENS = 1 << 16
_SEARCH = 4096  # how far to look for a size that the constraints admit


@dataclass(frozen=True)
class VariableAxis:
    """A size that can vary. A literal shape repeats one size in several places, so it has several keys."""

    keys: tuple[str, ...]
    size: int
    blocks: tuple[int, ...]  # largest first
    is_declared: bool


@dataclass(frozen=True)
class Family:
    """A declared case, and the ways in which to vary it."""

    case: Case
    profile: Profile
    axes: list[VariableAxis]
    manifest: Manifest
    open_sizes: list[Variation]  # for axes that the kernel leaves open, and that have one size in every declared case
    runs: list[tuple[Case, Profile]]  # all its declared cases

    def shapes(self, one_at_a_time: bool = False) -> list[Variation]:
        """While one axis varies the others are ragged, or with `one_at_a_time` as the case declares them."""
        calm = {} if one_at_a_time else self.ragged()
        wanted = [({**calm, axis: size}, level) for axis in self.axes for size, level in _sizes(axis.blocks)]
        if len(self.axes) > 1:
            wanted.append((dict.fromkeys(self.axes, 1), 3))
            for long, short in itertools.permutations(self.axes[:3], 2):
                wanted.append(({**calm, long: 4 * long.blocks[0] + 1, short: max(1, short.blocks[0] // 2 - 1)}, 2))
        variations = [self.variation(sizes, level) for sizes, level in wanted]
        return list({each.case_id(self.case): each for each in variations if each is not None}.values())

    def listed_sizes(self) -> list[Variation]:
        """Those that SPEC.md lists for an axis, and that no declared case has."""
        choices = {name: sizes for name, sizes in self.manifest.size_choices.items() if name in self.case.dims}
        wanted = [{name: size} for name, sizes in choices.items() for size in sizes]
        missing = [each for each in wanted if not any(each.items() <= case.dims.items() for case, _ in self.runs)]
        return [Variation(each, level=2) for each in missing if self.manifest.admits({**self.case.dims, **each})]

    def empty_batch(self) -> list[Variation]:
        """The axis that leads the first input is the batch."""
        name, shape = next(iter(self.profile.input_shapes.items()), ("", []))
        stated = self.manifest.inputs.get(name, TensorSpec()).shape
        named = [axis for axis in self.axes if stated and axis.keys[0] == stated[0]]
        batch = named if stated and self.case.dims else [axis for axis in self.axes if [axis.size] == shape[:1]]
        return [Variation(dict.fromkeys(axis.keys, 0)) for axis in batch[:1] if self._admits({axis: 0})]

    def longest(self) -> list[Variation]:
        """One sequence, of the greatest length that SPEC.md allows. A sum or a count may not hold it."""
        ranges, found = self.manifest.dynamic_axes_ranges, []
        for name, spec in self.manifest.inputs.items():
            bounding = [axis for axis in self.axes if axis.keys[0] in re.findall(r"\w+", str(spec.range))]
            if spec.kind not in ("lengths", "offsets") or not bounding or name not in self.profile.lengths:
                continue
            tops = {axis: int(min(ranges.get(axis.keys[0], (1, MOST_TOKENS))[1], MOST_TOKENS)) for axis in bounding}
            while max(tops.values()) > 1:
                variation = self.variation({**dict.fromkeys(self.axes, 1), **tops}, MANY_BLOCKS_LEVEL)
                dims = {**self.manifest.default_params, **self.case.dims, **(variation.sizes if variation else {})}
                length = int((spec.bounds(dims) or (0, 0))[1])
                if variation and length <= MOST_TOKENS:
                    elements: dict[str, tuple[int, ...]] = {name: (length,)} if spec.kind == "lengths" else {}
                    found.append(dataclasses.replace(variation, elements=elements))
                    break
                tops = {axis: max(size // 2, 1) for axis, size in tops.items()}
        return found[:1]

    def ragged(self) -> dict[VariableAxis, int]:
        """Whole blocks and a tail on every axis, with no two axes alike."""
        return {axis: (1 if n else 2) * axis.blocks[0] + 3 + 2 * n for n, axis in enumerate(self.axes)}

    def on_one_shape(self, base: Variation) -> list[Variation]:
        """Other values, second calls, layouts, optional inputs left out, other scalars and other partitions."""
        has_mask = any(spec.kind == "mask" for spec in self.manifest.inputs.values())
        patterns = [*VALUE_PATTERNS, *MASK_PATTERNS * has_mask, *past_constants(self.profile.bounds)]
        changes = [dataclasses.replace(base, values=pattern, level=5) for pattern in patterns]
        changes += [dataclasses.replace(base, rerun=rerun, level=2) for rerun in RERUNS]
        layouts = [{name: layout} for name in (*self.profile.in_place, ANY_TENSOR) for layout in LAYOUTS]
        changes += [dataclasses.replace(base, layouts=each, level=2) for each in layouts]
        optional = [name for name, spec in self.manifest.inputs.items() if spec.optional]
        given = [name for name in optional if name in self.profile.input_shapes]
        subsets = dict.fromkeys([*((name,) for name in given), tuple(given)])
        changes += [dataclasses.replace(base, scalars=dict.fromkeys(names), level=2) for names in subsets if names]
        others = {name: _other_value(value) for name, value in self.profile.scalars.items()}
        changes += [dataclasses.replace(base, scalars={name: value}, level=2) for name, value in others.items()]
        work = max([*base.sizes.values(), *(axis.size for axis in self.axes if not base.sizes)], default=0)
        for name, block in self.profile.partition.items():
            whole = block * max(1, math.ceil((work or 4 * block) / block))
            is_tile = name.startswith(TILE_KEYWORDS)
            sizes = sorted(({block // 2} if is_tile else {block // 2, 2 * block, whole, 2 * whole}) - {0, block})
            changes += [dataclasses.replace(base, partition={name: size}, level=2) for size in sizes]
        return changes

    def smaller(self, variation: Variation, axis: VariableAxis) -> list[Variation]:
        """Candidates for shrinking a failing case along one axis, smallest first."""
        sizes = {each: variation.sizes.get(each.keys[0], each.size) for each in self.axes}
        block = axis.blocks[0]
        steps = {1, 2, 3, block - 1, block, *(n * block + 1 for n in (1, 2, 3, 4, 8, 16, 32)), 2 * block}
        candidates = [self.variation({**sizes, axis: size}, 3) for size in sorted(steps) if 0 < size < sizes[axis]]
        kept = [each for each in candidates if each is not None and each.sizes[axis.keys[0]] < sizes[axis]]
        return [dataclasses.replace(variation, sizes=each.sizes) for each in kept]

    def variation(self, sizes: dict[VariableAxis, int], level: int) -> Variation | None:
        """The nearest sizes that SPEC.md admits and that fit in memory, if there are any."""
        chosen = {axis: axis.size for axis in self.axes}
        for _ in range(2):  # an axis that is bounded by another may move further once that one has
            for axis, size in sizes.items():
                nearest = (n for n in self._around(axis, size) if self._admits({**chosen, axis: n}))
                chosen[axis] = next(nearest, chosen[axis])
        if self._admits(sizes):
            chosen = sizes
        growth = math.prod(size / max(axis.size, 1) for axis, size in chosen.items())
        keyed = {key: size for axis, size in chosen.items() for key in axis.keys}
        dims = self.manifest.with_room({**self.case.dims, **keyed})
        stated_bytes = self.manifest.input_bytes(dims) if self.case.dims else None
        if not chosen or (stated_bytes or self.profile.input_bytes * growth) > MAX_INPUT_BYTES:
            return None
        return Variation({key: dims[key] for key in keyed}, level=level) if self.manifest.admits(dims) else None

    def _around(self, axis: VariableAxis, size: int) -> Iterator[int]:
        low, high = self.manifest.dynamic_axes_ranges.get(axis.keys[0], (1, math.inf))
        start = int(min(max(size, low, 1), high))
        return (
            n
            for step in range(_SEARCH)
            for n in dict.fromkeys((start + step, start - step))
            if max(low, 1) <= n <= high
        )

    def _admits(self, sizes: dict[VariableAxis, int]) -> bool:
        dims = {**self.case.dims, **{key: size for axis, size in sizes.items() for key in axis.keys}}
        # A literal shape gives its sizes to the names that SPEC.md's signature has for them.
        for name, shape in self.case.inputs.shapes.items():
            spec = self.manifest.inputs.get(next(iter(self.manifest.inputs), "") if name == ANY_TENSOR else name)
            for position, (symbol, size) in enumerate(zip((spec and spec.shape) or [], shape, strict=False)):
                if isinstance(symbol, str) and isinstance(size, int):
                    dims[symbol] = dims.get(axis_key(name, position), size)
        if not self.case.dims and not self.manifest.inputs and len(self.manifest.dynamic_axes) == len(sizes):
            dims.update(zip(self.manifest.dynamic_axes, sizes.values(), strict=True))
        return self.manifest.admits(dims)


def families(manifest: Manifest, runs: Sequence[tuple[Case, Profile]]) -> list[Family]:
    """One family for each dtype and set of parameters among the declared cases."""
    groups: dict[str, list[tuple[Case, Profile]]] = {}
    for case, profile in [run for run in runs if not run[0].cancellation] or runs:
        groups.setdefault(repr((sorted(case.inputs.dtypes.items()), case.inputs.values)), []).append((case, profile))
    found = []
    for group in groups.values():
        case, profile = min(group, key=lambda run: (run[0].level != 1, run[1].input_bytes))
        axes = _named_axes(manifest, case, profile, group) if case.dims else _literal_axes(case, profile)
        varied = {*manifest.size_choices, *(key for axis in axes for key in axis.keys)}
        open_sizes = [each for each in _open_sizes(manifest, case, profile, runs) if varied.isdisjoint(each.sizes)]
        found.append(Family(case, profile, axes, manifest, open_sizes, group))
    return found


def _open_sizes(
    manifest: Manifest, case: Case, profile: Profile, runs: Sequence[tuple[Case, Profile]]
) -> list[Variation]:
    """With one head, say, an offset that ignores the head is right."""
    is_open = {axis.size: True for axis in profile.axes if axis.is_static or axis.is_dynamic}
    is_open |= {axis.size: False for axis in profile.axes if not (axis.is_static or axis.is_dynamic)}
    keys: list[tuple[int, list[str]]] = [
        (size, [name])
        for name, size in case.dims.items()
        if (size == 1 or is_open.get(size)) and all(each.dims.get(name) == size for each, _ in runs)
    ]
    if not case.dims and not manifest.inputs:
        by_size: dict[int, list[str]] = {}
        for axis in (axis for axis in profile.axes if axis.is_static and axis.input_axis):
            name, at = axis.input_axis or ("", 0)
            key = name if name in case.inputs.shapes else ANY_TENSOR
            if all(each.inputs.shapes.get(key, [])[at : at + 1] == [axis.size] for each, _ in runs):
                by_size.setdefault(axis.size, []).append(axis_key(key, at))
        keys = list(by_size.items())
    found = []
    for size, names in keys:
        admitted = (n for n in (2 * size, 4 * size, 8 * size) if manifest.admits({**case.dims, names[0]: n}))
        found += [dict.fromkeys(names, n) for n in itertools.islice(admitted, 1) if n]
    ones = {name: 2 for size, names in keys for name in names if size == 1}  # query heads and key heads, say
    found += [ones] if ones and ones not in found and manifest.admits({**case.dims, **ones}) else []
    return [Variation(sizes, level=2) for sizes in found if 2 * profile.input_bytes <= MAX_INPUT_BYTES]


def _other_value(value: float | bool) -> float | bool:
    """An epsilon must grow until it shows. Another number stays on its side of 0 and of 1."""
    if isinstance(value, bool):
        return not value
    return 0.125 if abs(value) < 1e-2 else float(f"{value * (1.5 if value > 1 else 0.75):.3g}")


def past_constants(bounds: Sequence[float]) -> list[str]:
    """Those that the usual values do not reach. One such as -1e30 stands for infinity."""
    unreached = {float(f"{bound:.6g}") for bound in bounds if 50 <= abs(bound) < 1e15 or 1e-15 < abs(bound) < 1e-3}
    return [f"past:{bound:g}" for bound in sorted(unreached, key=abs, reverse=True)[:MOST_CONSTANTS]]


def _named_axes(
    manifest: Manifest, case: Case, profile: Profile, runs: list[tuple[Case, Profile]]
) -> list[VariableAxis]:
    declared = [name for name in [*manifest.dynamic_axes, *manifest.dynamic_axes_ranges] if name in case.dims]
    names = list(dict.fromkeys(declared)) or _inferred_names(case, runs)
    return [VariableAxis((name,), case.dims[name], _blocks(profile, case.dims[name]), bool(declared)) for name in names]


def _inferred_names(case: Case, runs: list[tuple[Case, Profile]]) -> list[str]:
    """The dimensions that, in every declared case, have the size of an axis that the kernel marks as dynamic."""

    def always_matches(name: str, dynamic: bool) -> bool:
        sizes = [
            ({axis.size for axis in seen.axes if axis.is_dynamic == dynamic}, each.dims.get(name))
            for each, seen in runs
        ]
        return all(size in found for found, size in sizes)

    dynamic = [name for name in case.dims if always_matches(name, True)]
    certain = [name for name in dynamic if not always_matches(name, False)]
    flattened = [
        name
        for name, size in case.dims.items()
        if size
        and not always_matches(name, False)
        and any(a.is_dynamic and a.size % size == 0 for a in runs[0][1].axes)
    ]
    return certain or dynamic[:1] or flattened[:1]


def _literal_axes(case: Case, profile: Profile) -> list[VariableAxis]:
    passed_on = {axis.input_axis: axis.is_dynamic for axis in profile.axes if axis.input_axis}
    first_input = next((name for name, _ in passed_on), "")
    dynamic_sizes = {axis.size for axis in profile.axes if axis.is_dynamic}
    by_size: dict[int, list[str]] = {}
    for name, shape in case.inputs.shapes.items():
        for position, size in enumerate(shape):
            was_flattened = (
                position == 0 and isinstance(size, int) and any(size and n % size == 0 for n in dynamic_sizes)
            )
            is_dynamic = passed_on.get(
                (first_input if name == ANY_TENSOR else name, position), was_flattened and len(shape) > 1
            )
            if is_dynamic and isinstance(size, int):
                by_size.setdefault(size, []).append(axis_key(name, position))
    return [VariableAxis(tuple(keys), size, _blocks(profile, size), False) for size, keys in by_size.items()]


def _blocks(profile: Profile, size: int) -> tuple[int, ...]:
    walked = [axis for axis in profile.axes if axis.blocks and (axis.is_dynamic or axis.blocks != (axis.size,))]
    matching = [axis for axis in walked if axis.size == size] or [a for a in walked if size and a.size % size == 0]
    # An axis that is flattened with a later one, as pages are with their rows, is walked in fewer of its own steps.
    steps = [(block, axis.size // max(size, 1) or 1) for axis in matching for block in axis.blocks]
    blocks = sorted({block if block % factor else block // factor for block, factor in steps}, reverse=True)
    return tuple(blocks[:2]) or (ASSUMED_BLOCK,)


def _sizes(blocks: Sequence[int]) -> list[tuple[int, int]]:
    """(size, level) along one axis."""
    block = blocks[0]
    edges = {1, 2, block // 2, 2 * block, *(each + step for each in blocks for step in (-1, 0, 1))}
    prime = next(n for n in itertools.count(3 * block + 2) if all(n % d for d in range(2, math.isqrt(n) + 1)))
    many = 33 if block <= 32 else 17
    return [
        *((size, 3) for size in sorted(edges) if size > 0),
        (2 * block + 3, 2),
        (prime, 2),
        (many * block + 3, MANY_BLOCKS_LEVEL),
    ]


def other_dtypes(manifest: Manifest, runs: Sequence[tuple[Case, Profile]]) -> list[dict[str, str]]:
    """A change for each dtype that SPEC.md claims and no declared case has: first for all inputs, then for one."""
    present = {dtype for _, profile in runs for dtype in profile.dtypes.values()}
    mains = {manifest.main_dtype(case.inputs.dtypes) for case, _ in runs}
    mains = mains & present or present
    claimed = [
        each for each in manifest.claimed_dtypes if each not in mains and ("float" in each or each not in present)
    ]
    changes = [{ANY_TENSOR: dtype} for dtype in claimed]
    for name, spec in manifest.inputs.items():
        seen = {profile.dtypes.get(name) for _, profile in runs} | set(claimed)
        changes += [{name: dtype} for dtype in spec.dtypes if dtype not in seen]
    return changes
