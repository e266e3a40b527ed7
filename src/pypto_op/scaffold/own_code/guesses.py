"""Likely signatures for a golden, from the names of its parameters and from what is declared."""

import itertools
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from pypto_op.records.signature import Inputs
from pypto_op.spec.expressions import Shape
from pypto_op.spec.tensors import TensorSpec

DEFAULT_WIDTH = 128
MOST_GUESSES = 4000
SMALL_INDICES = (0, 4)  # within any axis that a golden is tried on

PER_FEATURE = re.compile(r"weight|gamma|beta|bias|scale|table|^w\d*$|^w_|_w$")
INDEX = re.compile(r"(^|_)(idx|index|indices|ids|labels|positions?)$")
OFFSETS = re.compile(r"(^|_)(cu_|offsets$|indptr$|start_loc$)")
LENGTHS = re.compile(r"(len|lens|lengths?|seqused)(_\w+)?$")
PAGE_TABLE = re.compile(r"(block|page)_?tables?|page_(ids|indices)")
SLOTS = re.compile(r"(^|_)slots?(_mapping|_ids)?$")
CACHE = re.compile(r"cache|pool|pages$")


def guesses(declared: Inputs, dtypes: Sequence[str], widths: Sequence[int]) -> list[Inputs]:
    """Ways to complete what is declared, the likeliest first. `dtypes` are for the tensors that have none."""
    counts = [name for name in declared if any(each.search(name) for each in (OFFSETS, LENGTHS, PAGE_TABLE, SLOTS))]
    known = [list(tensor.shape) for name, tensor in declared.items() if tensor.shape and name not in counts]
    last = [shape[-1] for shape in known if isinstance(shape[-1], int)]
    leads: list[Shape] = [shape[:-1] for shape in known[:1]] or [["M"], ["M", 8], ["M", 4, 16]]
    if not known and any(map(LENGTHS.search, counts)) and not any(map(PAGE_TABLE.search, counts)):  # padded sequences
        lengths: Shape = ["S", *widths[:4]]
        leads[:0] = [["M", length] for length in lengths]
    layouts = [[*lead, width] for width in dict.fromkeys([*last, *widths]) for lead in leads]
    kinds = [(layout, dtype) for layout in layouts for dtype in dict.fromkeys(dtypes)]
    share = MOST_GUESSES // len(kinds)
    found = [each for layout, dtype in kinds for each in itertools.islice(_completions(declared, dtype, layout), share)]
    with_kinds = [{name: _with_kind(name, each) for name in each} for each in found]
    return with_kinds + [_with_small_integers(each) for each in with_kinds if _with_small_integers(each) != each]


def _completions(declared: Inputs, dtype: str, layout: Shape) -> Iterator[Inputs]:
    first = next(iter(declared))
    choices = [_choices(name, tensor, dtype, layout, leads=name == first) for name, tensor in declared.items()]
    picks = itertools.islice(itertools.product(*(range(len(options)) for options in choices)), 200_000)
    for pick in sorted(picks, key=sum):
        yield {name: options[index] for name, options, index in zip(declared, choices, pick, strict=True)}


def _choices(name: str, tensor: TensorSpec, dtype: str, layout: Shape, leads: bool) -> list[TensorSpec]:
    rows, width = layout[:-1], layout[-1]
    half = width // 2 if isinstance(width, int) else width
    features: list[Shape] = [[width, width], [width]]
    others: list[Shape] = [rows, [*rows, 1], [*rows, half], [*rows[-1:], width], [*rows[-1:], half]]
    shapes: list[Shape]
    if OFFSETS.search(name):
        dtype, shapes = "int32", [["B + 1"]]
    elif LENGTHS.search(name) or SLOTS.search(name):
        dtype, shapes = "int32", [rows[:1]]
    elif PAGE_TABLE.search(name):
        dtype, shapes = "int32", [[*rows[:1], "P"]]
    elif INDEX.search(name):
        dtype, shapes = "int64", [rows, layout, [*rows, 1]]
    elif CACHE.search(name):
        shapes = [["NB", 64, *([2] if len(rows) > 1 else []), width], ["NB", *layout[1:]], layout]
    elif PER_FEATURE.search(name):
        shapes = [*features, layout, *others]
    else:
        dtype, shapes = "bool" if "mask" in name else dtype, [layout] if leads else [layout, *features, *others]
    dtype, shapes = tensor.dtype or dtype, shapes if tensor.shape is None else [list(tensor.shape)]
    bounds = tensor.range or (SMALL_INDICES if INDEX.search(name) and "int" in dtype else None)
    distinct = [shape for index, shape in enumerate(shapes) if shape not in shapes[:index]]
    return [replace(tensor, shape=shape, dtype=dtype, range=bounds) for shape in distinct]


def _with_kind(name: str, inputs: Inputs) -> TensorSpec:
    """Lengths, offsets and page tables, each bounded by the tensor that it counts in."""
    tensor = inputs[name]
    data = {other: list(each.shape) for other, each in inputs.items() if "float" in str(each.dtype) and each.shape}
    first = next(iter(data.values()), None)
    if tensor.kind or not first or not str(tensor.dtype).startswith("int"):
        return tensor
    own = list(tensor.shape or [])
    unrelated = [shape for shape in data.values() if shape[:1] != own[:1]]
    cache = next(iter([shape for other, shape in data.items() if CACHE.search(other)] + unrelated), first)
    if OFFSETS.search(name):
        return replace(tensor, kind="offsets", range=(0, first[0]))
    if PAGE_TABLE.search(name) or SLOTS.search(name):
        is_paged = SLOTS.search(name) and len(cache) > len(first)
        return replace(tensor, kind="indices", range=(0, f"{cache[0]}{f' * {cache[1]}' if is_paged else ''} - 1"))
    if LENGTHS.search(name):
        tables = [each.shape[-1] for other, each in inputs.items() if PAGE_TABLE.search(other) and each.shape]
        padded = max((shape for shape in data.values() if shape[:1] == own[:1]), key=len, default=[])
        bound = f"{tables[0]} * {cache[1]}" if tables and len(cache) > 1 else [*padded[1:], first[0]][0]
        return replace(tensor, kind="lengths", range=(0, bound))
    return tensor


def _with_small_integers(inputs: Inputs) -> Inputs:
    """An integer input whose name says nothing may be indices all the same."""
    free = [name for name, each in inputs.items() if each.dtype in ("int32", "int64") and not each.range]
    return inputs | {name: replace(inputs[name], range=SMALL_INDICES) for name in free}
