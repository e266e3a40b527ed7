"""What is timed: the operator, its other block sizes, its golden, and the competitors that the user names."""

import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from pypto_op.errors import UserError, suggestion
from pypto_op.records.benchmark import Candidate, Entry
from pypto_op.spec.variations import TILE_KEYWORDS

GOLDEN = Candidate("golden", "golden")

_MAX_PARTITIONS = 256


def competitor(text: str) -> Candidate:
    source, _, function = text.rpartition(":")
    is_file = source.endswith(".py")
    if not function.isidentifier() or not (is_file or all(part.isidentifier() for part in source.split("."))):
        raise UserError(f"--against: write FILE.py:FUNCTION or MODULE:FUNCTION, not {text!r}")
    if is_file and not Path(source).is_file():
        raise UserError(f"--against: there is no file {source}")
    return Candidate(text, "competitor", source=Path(source).resolve() if is_file else source, function=function)


def read_sweep(texts: Sequence[str]) -> dict[str, list[int]]:
    """The sizes for each keyword. Sizes given with no keyword are under the empty name."""
    sizes: dict[str, list[int]] = {}
    for text in filter(None, texts):
        found = re.fullmatch(r"(?:(\w+)=)?([1-9]\d{0,8}(?:,[1-9]\d{0,8})*)", text.replace(" ", ""))
        if not found:
            raise UserError(f"--sweep: write sizes above zero, as in 8,16,32 or block=8,16,32, not {text!r}")
        sizes.setdefault(found[1] or "", []).extend(map(int, found[2].split(",")))
    return sizes


def space(
    op: str, asked: Mapping[str, list[int]], defaults: Mapping[str, int], doublings: int = 2
) -> dict[str, list[int]]:
    """The sizes to try for each keyword: those asked for, or else its default halved and doubled so many times."""
    if not defaults:
        raise UserError(f"{op}_wrapper has no block size to sweep; give it a keyword such as `block=16`")
    blocks = [name for name in defaults if not name.startswith(TILE_KEYWORDS)] or list(defaults)
    if "" in asked and (len(blocks) > 1 or len(asked) > 1):
        raise UserError(f"--sweep: say whose sizes these are, as in {blocks[0]}=8,16,32")
    named = {name or blocks[0]: list(dict.fromkeys(sizes)) for name, sizes in asked.items()}
    for name in named:
        if name not in defaults:
            raise UserError(f"--sweep: the wrapper has no block keyword {name!r}.{suggestion(name, defaults)}")
    factors = [2**power for power in range(-doublings, doublings + 1)]
    return named or {name: sorted({max(1, int(size * by)) for by in factors}) for name, size in defaults.items()}


def swept(op: str, asked: Mapping[str, list[int]], defaults: Mapping[str, int]) -> list[Candidate]:
    """Every combination of the sizes asked for. With none, each keyword in turn."""
    sizes = space(op, asked, defaults)
    if asked:
        combinations = itertools.islice(itertools.product(*sizes.values()), _MAX_PARTITIONS + 1)
        changes = [dict(zip(sizes, each, strict=True)) for each in combinations]
    else:
        changes = [{name: size} for name in sizes for size in sizes[name]]
    if len(changes) > _MAX_PARTITIONS:
        raise UserError(f"--sweep: that is more than {_MAX_PARTITIONS} combinations; `pypto-op tune` searches them")
    return [sized(op, {**defaults, **change}) for change in changes if {**defaults, **change} != defaults]


def sized(op: str, partition: dict[str, int]) -> Candidate:
    return Candidate(label(op, partition), "sweep", partition)


def name_by_differences(op: str, entries: Sequence[Entry]) -> None:
    """A tile that all of them share is left out."""
    own = [entry for entry in entries if entry.role in ("operator", "sweep")]
    keywords = [
        name
        for name, size in own[0].partition.items()
        if not name.startswith(TILE_KEYWORDS) or any(entry.partition[name] != size for entry in own)
    ]
    for entry in own:
        entry.name = label(op, {name: entry.partition[name] for name in keywords})


def label(op: str, partition: Mapping[str, int]) -> str:
    return " ".join([op, *(f"{name}={size}" for name, size in partition.items())])
