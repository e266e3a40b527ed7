"""Index tensors as a device takes them: unchecked, never counted from the end, and in no fixed order."""

import torch
from torch import Tensor

from pypto_op.worker.adapter.calculator import Entry
from pypto_op.worker.checks.trace import Trace


class Indices:
    """An index outside its axis is reported, and then clamped in the interpreter's copy, so that it can go on."""

    def __init__(self, launch: Trace) -> None:
        self._launch = launch
        self.entries: dict[str, Entry] = {
            "Gather": lambda out, x, index, axis: self._check("index_select", index, x.shape[axis]),
            "GatherElements": lambda out, x, index, axis: self._check("gather", index, x.shape[axis]),
            "IndexAdd": lambda out, x, values, index, axis, _: self._check("index_add", index, x.shape[axis]),
            "OneHot": lambda out, index, classes: self._check("one_hot", index, classes),
            "Scatter": self._scatter,
            "ScatterElement": self._scatter,
            "ScatterUpdate": self._scatter_update,
            "IndexPut": self._index_put,
        }

    def _scatter(self, out: Tensor, x: Tensor, index: Tensor, values: object, axis: int, reduce: int) -> object:
        if torch.is_tensor(values) and not reduce and axis in (-1, x.dim() - 1):
            rows = index.sort().values
            if (rows[..., 1:] == rows[..., :-1]).any():
                self._report_twice("scatter")
        return self._check("scatter", index, x.shape[axis])

    def _scatter_update(self, out: Tensor, values: Tensor, index: Tensor, cache: Tensor, *_: int) -> object:
        """A device skips a negative index, where the calculator stops."""
        rows, is_kept = cache.shape[:-1].numel(), index.flatten() >= 0
        slots = index.flatten()[is_kept].long()
        self._check("scatter_update", slots, rows)
        self._check_distinct("scatter_update", slots.unsqueeze(0))
        if is_kept.all() or is_kept.numel() != values.shape[:-1].numel():
            return NotImplemented
        place = torch.unravel_index(slots, cache.shape[:-1])
        out.copy_(cache).view(torch.int8)[place] = values.flatten(0, -2)[is_kept].view(torch.int8)
        return None

    def _index_put(self, out: Tensor, x: Tensor, *rest: Tensor) -> object:
        *indices, _, accumulates = rest
        for index, length in zip(indices, x.shape, strict=False):
            self._check("index_put_", index, length)
        if not accumulates:
            self._check_distinct("index_put_", torch.stack([index.long() for index in indices]))
        return NotImplemented

    def _check(self, name: str, index: Tensor, length: int) -> object:
        if length and (outside := index[(index < 0) | (index.long() >= length)]).numel():
            message = f"{name} is given the index {int(outside[0])} on an axis of length {length}"
            self._launch.report_at_each(
                name, "bad-index", "error", f"{message}, and a device does not check it; clamp the indices"
            )
            index.clamp_(0, min(length - 1, torch.iinfo(index.dtype).max))
        return NotImplemented

    def _check_distinct(self, name: str, places: Tensor) -> None:
        if places.numel() and places.unique(dim=1).shape != places.shape:
            self._report_twice(name)

    def _report_twice(self, name: str) -> None:
        message = f"{name} is given the same index twice, and a device may keep either value"
        self._launch.report_at_each(name, "overlapping-writes", "warning", message)
