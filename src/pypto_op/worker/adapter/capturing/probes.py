"""Save points in PyPTO's graph, and the values that its interpreter leaves for them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from pypto_op.host import disk
from pypto_op.records.outcome import Failure, Site
from pypto_op.worker.adapter.dtypes import torch_dtype
from pypto_op.worker.adapter.tracing.hooks import unobserved
from pypto_op.worker.adapter.tracing.order import in_source_order
from pypto_op.worker.adapter.versions import native_scalar, scalar
from pypto_op.worker.drift.values import Captured, Pass, Store, ViewAxis

_PREFIX = "pypto-op"
ROUNDED = -1  # among a probe's sources: an operation that gave 16 bits


@dataclass(eq=False)
class Probe:
    """A save point. Its passes, offsets and label hold PyPTO's symbolic integers."""

    name: str
    site: Site
    passes: tuple[Pass, ...]
    offsets: dict[ViewAxis, Any]
    cell: int  # the identity of the tensor that holds the value
    sources: frozenset[int]  # the cells that the value is computed from
    write: Store | None = None
    label: tuple[Any, ...] | None = None

    def mapped(self, convert: Callable[[Any], int]) -> "Probe":
        """With each of its integers converted."""
        return replace(
            self,
            passes=tuple(each.mapped(convert) for each in self.passes),
            offsets={axis: convert(offset) for axis, offset in self.offsets.items()},
            write=self.write and self.write._replace(offsets=tuple(map(convert, self.write.offsets))),
            label=self.label and tuple(map(convert, self.label)),
        )


class Probes:
    def __init__(self) -> None:
        self._planted: list[tuple[Probe, tuple[int, ...], torch.dtype]] = []  # with places in a file's name

    def plant(self, probe: Probe, tensor: Any, condition: Any = 1) -> bool:
        """Returns whether PyPTO can save such a tensor."""
        dtype = saved_dtype(tensor)
        if dtype is None or min(tensor.GetShape(), default=0) <= 0:
            return False
        symbols: list[Any] = []

        def place(number: Any) -> int:
            symbols.append(native_scalar(number))
            return len(symbols) - 1

        placed = probe.mapped(place)  # each integer is now its position in `symbols`
        # The interpreter evaluates the distinct symbols into the file's name, whose length is limited.
        texts = [str(scalar(symbol)) for symbol in symbols]
        distinct = dict(zip(texts, symbols, strict=True))
        name = f"{_PREFIX}_{len(self._planted)}" + "_{S}" * len(distinct)
        unobserved.ToFile(tensor, name, list(distinct.values()), native_scalar(condition))
        in_name = placed.mapped(lambda at: list(distinct).index(texts[at]))
        self._planted.append((in_name, tuple(tensor.GetShape()), dtype))
        return True

    def read(self, folder: Path) -> list[Captured]:
        """Every value that was saved under `folder`, in the order of execution."""
        held: dict[int, dict[tuple[int, ...], Captured]] = defaultdict(dict)  # by cell, and by offset within it
        values = []
        for index, probe, path in in_source_order(self._saves(folder)):
            _, block, dtype = self._planted[index]
            tensor = _load(path, block, dtype)
            if tensor is None:
                continue
            value = Captured(
                probe.name, probe.site, probe.passes, tensor, block, probe.offsets, [], probe.write, probe.label
            )
            value.parents = [parent for cell in probe.sources for parent in held[cell].values()]
            value.is_rounded = ROUNDED in probe.sources or any(parent.is_rounded for parent in value.parents)
            if not (value.write and value.write.offsets):
                held[probe.cell].clear()
            held[probe.cell][value.write.offsets if value.write else ()] = value
            values.append(value)
        _add_destinations(values)
        return values

    def _saves(self, folder: Path) -> Iterator[tuple[int, list[int], tuple[int, Probe, Path]]]:
        files = {path: [int(part) for part in path.stem.split("_")[1:]] for path in folder.rglob(f"{_PREFIX}_*.data")}
        for path, (index, *numbers, _) in sorted(files.items(), key=lambda item: item[1][-1]):  # by microsecond
            probe = self._planted[index][0].mapped(numbers.__getitem__)
            yield index, [each.number for each in probe.passes if each.is_traced], (index, probe, path)


def saved_dtype(tensor: Any) -> torch.dtype | None:
    return None if tensor.IsEmpty() else torch_dtype(tensor.GetDataType())


def _add_destinations(values: list[Captured]) -> None:
    """Where an iteration stores its result says where its values belong, even if it reads from the wrong place."""
    places: dict[tuple[Pass, ...], dict[ViewAxis, int]] = defaultdict(dict)
    for store in values:
        if store.write and store.write.address is not None:
            for axis, (size, offset) in enumerate(zip(store.block, store.write.offsets, strict=False)):
                places[store.passes][ViewAxis(len(store.passes), store.name, -1, axis, size)] = offset
    for value in values:
        for depth in range(len(value.passes)):
            value.offsets = places[value.passes[: depth + 1]] | value.offsets


def _load(path: Path, block: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor | None:
    """The data is the whole block; the file beside it gives the valid shape."""
    if shortage := disk.shortage(path.parent):
        raise Failure("host", shortage)
    data = bytearray(path.read_bytes())
    facts = dict(line.split(",", 1) for line in path.with_suffix(".csv").read_text().splitlines())
    valid = [max(int(size), 0) for size in facts["shape"].split("x")]
    if len(data) != math.prod(block) * dtype.itemsize or len(valid) != len(block):
        return None
    return torch.frombuffer(data, dtype=dtype).reshape(block)[tuple(map(slice, valid))]
