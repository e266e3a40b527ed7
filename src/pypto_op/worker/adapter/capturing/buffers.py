"""Inspection buffers for the copy of a kernel that the snapshot generator writes. They need no interpreter.

The copy calls `supplied`, `use` and `store`. A first launch learns each value's block and loops; the next has a slot
for every iteration, and is repeated with more slots for any loop that reached its last.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pypto
import torch

from pypto_op.errors import UserError
from pypto_op.records.outcome import Site
from pypto_op.worker.adapter.capturing.probes import saved_dtype
from pypto_op.worker.adapter.capturing.recorder import Recorder
from pypto_op.worker.adapter.launch import Launcher
from pypto_op.worker.adapter.tracing.hooks import current_site
from pypto_op.worker.adapter.tracing.observers import is_observing
from pypto_op.worker.adapter.versions import scalar
from pypto_op.worker.adapter.versions.interface import Rewrite
from pypto_op.worker.checks import poison
from pypto_op.worker.drift.values import Captured, Pass

if TYPE_CHECKING:
    from pypto_op.worker.device import Device

_FIRST_SLOTS, _GROWTH = 8, 4  # for each loop
_MAX_BYTES = 1 << 30
_TILE = (16, 128)  # of the last two axes

_active: list["Buffers"] = []


@dataclass
class _Plan:
    site: Site
    block: tuple[int, ...]
    dtype: torch.dtype
    passes: list[Pass]
    slots: list[int]


class Buffers(Recorder):
    def __init__(self, launcher: Launcher, rewrite: Rewrite, device: "Device") -> None:
        super().__init__(launcher, rewrite)
        self._device = device
        self._plans: dict[str, _Plan] = {}
        self._values: list[Captured] = []
        self._on_host: list[Pass] = []  # of the wrapper's own loops
        self._is_outgrown = False
        self.targets: dict[str, Any] = {}
        _active[:] = [self]

    def values(self) -> list[Captured]:
        return sorted(self._values, key=lambda value: value.numbers)

    def launch(self, kernel: Callable[..., None], names: tuple[str, ...], *args: Any, **kwargs: Any) -> None:
        self._on_host = self._passes()
        originals = [(each, each.clone()) for each in args if isinstance(each, torch.Tensor)]
        while True:
            self._is_outgrown = False
            buffers = {name: self._allocate(name) for name in names}
            kernel(*buffers.values(), *args, **kwargs)
            self._device.synchronize()
            planned = [] if self._is_outgrown else [name for name in names if name in self._plans]
            values = [value for name in planned for value in self._read(name, buffers[name].cpu())]
            if not self._is_outgrown:
                self._values += values
                return
            for tensor, original in originals:
                tensor.copy_(original)

    def store(self, name: str, value: Any) -> None:
        if not is_observing(self):
            return
        dtype = saved_dtype(value.base()) if isinstance(value, pypto.Tensor) else None
        if dtype in (None, torch.bool) or min(value.base().GetShape(), default=0) <= 0:
            raise UserError(f"{name} cannot be a snapshot: it must be a tensor of numbers, with a static shape")
        block, passes = tuple(value.base().GetShape()), self._passes()[len(self._on_host) :]
        plan = self._plans.get(name)
        if plan and (len(block), dtype, len(passes)) != (len(plan.block), plan.dtype, len(plan.passes)):
            raise UserError(f"{name} cannot be a snapshot: its rank, dtype or loops differ between the markers")
        if plan is None or any(size > room for size, room in zip(block, plan.block, strict=True)):
            assert dtype
            block = tuple(map(max, block, plan.block)) if plan else block
            self._plans[name] = _Plan(current_site() or Site("", 0), block, dtype, passes, [_FIRST_SLOTS] * len(passes))
            self._is_outgrown = True
        if plan and not self._is_outgrown:
            slot = scalar(0)
            for each, slots in zip(passes, plan.slots, strict=True):
                slot = slot * slots + scalar(each.number).min(slots - 1)
            _assemble(value, [slot * plan.block[0], *[0] * (len(block) - 1)], self.targets[name])

    def _allocate(self, name: str) -> Any:
        plan = self._plans.get(name)
        shape = [math.prod(plan.slots) * plan.block[0], *plan.block[1:]] if plan else [1]
        dtype = plan.dtype if plan else torch.float32
        if math.prod(shape) * dtype.itemsize > _MAX_BYTES:
            raise UserError(f"the snapshots of {name} would take over {_MAX_BYTES >> 30} GiB; choose a smaller case")
        buffer = torch.zeros(shape, dtype=dtype, device="cpu")
        poison.fill(buffer)
        return self._device.upload(buffer)

    def _read(self, name: str, buffer: torch.Tensor) -> Iterator[Captured]:
        plan = self._plans[name]
        blocks, full = buffer.reshape(*plan.slots, *plan.block), set()
        written = ~poison.find(blocks)
        for numbers in itertools.product(*map(range, plan.slots)):
            if len(places := written[numbers].nonzero()):
                full |= {loop for loop, number in enumerate(numbers) if number == plan.slots[loop] - 1}
                passes = [
                    each._replace(number=number, index_value=number, step=1)
                    for each, number in zip(plan.passes, numbers, strict=True)
                ]
                valid = blocks[numbers][tuple(slice(last + 1) for last in places.amax(0).tolist())]
                yield Captured(name, plan.site, (*self._on_host, *passes), valid, plan.block, label=())
        for loop in full:
            plan.slots[loop] *= _GROWTH
            self._is_outgrown = True


def supplied(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """For a jit kernel whose first parameters are the buffers of `names`. Its callers do not pass those."""
    if not _active:
        raise UserError("this copy of the kernel runs only through run_snapshot_bisect.sh")
    return lambda kernel: lambda *args, **kwargs: _active[0].launch(kernel, names, *args, **kwargs)


def use(**buffers: Any) -> None:
    _active[0].targets = buffers


def store(name: str, value: Any) -> None:
    _active[0].store(name, value)


def _assemble(value: Any, offsets: list[Any], buffer: Any) -> None:
    """The kernel's own tile shape may be of another rank."""
    tiles, rank = pypto.get_vec_tile_shapes(), len(offsets)
    if len(tiles) != rank:
        pypto.set_vec_tile_shapes(*(1,) * (rank - 2), *_TILE[-rank:])
    pypto.assemble(value, offsets, buffer)
    if tiles:
        pypto.set_vec_tile_shapes(*tiles)
