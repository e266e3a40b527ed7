"""Saving a kernel's values as its interpreter runs, each with the values that it was computed from."""

from collections.abc import Sequence
from typing import Any

import pypto
import torch
from pypto import pypto_impl

from pypto_op.records.outcome import Site
from pypto_op.worker.adapter.capturing.probes import ROUNDED, Probe, Probes
from pypto_op.worker.adapter.capturing.recorder import Recorder, TracedLoop
from pypto_op.worker.adapter.launch import Launcher
from pypto_op.worker.adapter.tracing.hooks import current_site
from pypto_op.worker.adapter.tracing.observers import Observer, is_observing
from pypto_op.worker.adapter.tracing.tracer import Tracer, assembled, tensors_in
from pypto_op.worker.adapter.versions import identity
from pypto_op.worker.adapter.versions.interface import Rewrite
from pypto_op.worker.drift.values import Captured, Store, ViewAxis

_SAVED = frozenset({0})  # the sources of a saved tensor: what it came from is hidden behind its own value
_ONLY_MOVES = ("View", "Reshape", "Transpose", "Unsqueeze", "Squeeze", "Cat")
_NARROW = (pypto.DT_FP16, pypto.DT_BF16)


class Capture(Recorder):
    """Every value that a kernel names or stores, and each of its own checkpoints. Only in cpu mode."""

    def __init__(self, launcher: Launcher, rewrite: Rewrite) -> None:
        super().__init__(launcher, rewrite)
        self._folder = launcher.folder
        self._probes = Probes()
        self._tracer: Tracer | None = None
        self._outer_views: dict[ViewAxis, Any] = {}
        self._names: dict[int, str] = {}
        self._sources: dict[int, frozenset[int]] = {}
        self._held: list[Any] = []  # so that no tensor's id is used again
        self._next_probe: dict[int, tuple[Probe, list[TracedLoop]]] = {}  # by the id of the access before it
        pypto_impl.ToFile = self._checkpoint

    def values(self) -> list[Captured]:
        return self._probes.read(self._folder)

    def unfinished(self) -> Captured | None:
        """The interpreter stops at a view, and the next save point is the value that it was for."""
        events = self._tracer.launch.events if self._tracer else []
        outside = [event for event in events if event.axis_outside is not None and min(event.valid) > 0]
        event = next(iter(outside + events[-1:]), None)
        if event is None or id(event.access) not in self._next_probe:
            return None
        probe, loops = self._next_probe[id(event.access)]
        passes = [each for loop, at in zip(loops, event.iteration, strict=False) for each in loop.current(at)]
        known = [each._replace(number=_concrete(each.number, each.index_value)) for each in passes]
        return Captured(probe.name, probe.site, tuple(known), torch.empty(0))

    def name(self, name: str, value: Any) -> None:
        if isinstance(value, pypto.Tensor):
            self._held.append(value.base())
            self._names[identity(value.base())] = name

    def assign(self, name: str, value: Any, site: Site) -> None:
        self.name(name, value)
        if self._tracer and is_observing(self) and isinstance(value, pypto.Tensor):
            buffer = self._tracer.buffer(value.base())
            if buffer.argument is None and not buffer.is_workspace:  # those may hold nothing yet
                self._save(name, site, value.base(), value.base())

    def move(self, target: Any, source: Any) -> None:
        self._store(source, (), target)

    def before_operation(self, name: str, arguments: Sequence[Any]) -> None:
        if name == "Assemble":
            pieces, target = assembled(arguments)
            for source, offsets in pieces:
                self._store(source, offsets, target)
        elif name == "View" and len(arguments) > 2:
            self._note_view(arguments[0], arguments[1], arguments[-1])

    def after_operation(self, name: str, arguments: Sequence[Any], result: Any) -> None:
        operands = tensors_in(arguments)
        sources = frozenset().union(*map(self._sources_of, operands))
        in_place = operands[:1] if result is None and name != "Assemble" else []
        for tensor in tensors_in([result]) + in_place:
            self._held.append(tensor)
            rounds = name not in _ONLY_MOVES and not tensor.IsEmpty() and tensor.GetDataType() in _NARROW
            self._sources[identity(tensor)] = sources | {ROUNDED} if rounds else sources

    def _begin_launch(self, tracer: Tracer) -> Observer:
        self._tracer, self._outer_views = tracer, {}
        return self

    def _sources_of(self, tensor: Any) -> frozenset[int]:
        """The tensor's own cell counts too: a later statement of the loop may write to it."""
        self._held.append(tensor)
        return self._sources.get(identity(tensor), frozenset()) | {identity(tensor)}

    def _name_of(self, tensor: Any) -> str:
        return self._names.get(identity(tensor)) or str(tensor.GetName())

    def _note_view(self, source: Any, block: Sequence[Any], offsets: Sequence[Any]) -> None:
        views = self.statements[-1].views if self.statements else self._outer_views
        name = self._name_of(source)
        nth = sum(view.source == name and view.axis == 0 for view in views)
        for axis, (size, offset) in enumerate(zip(block, offsets, strict=False)):
            if isinstance(size, int):
                views[ViewAxis(len(self.statements), name, nth, axis, size)] = offset

    def _store(self, source: Any, offsets: Sequence[Any], target: Any) -> None:
        assert self._tracer
        write = Store(tuple(offsets))
        if (position := self._tracer.buffer(target).argument) is not None:
            argument = self._tracer.launch.arguments[position]
            write = write._replace(address=argument.address, shape=tuple(argument.shape))
        site = current_site() or self._tracer.launch.site
        if not self._save(self._name_of(target), site, source, target, write=write):
            self._sources[identity(target)] = self._sources_of(target) | self._sources_of(source)

    def _checkpoint(self, tensor: Any, template: str, numbers: Sequence[Any], condition: Any) -> None:
        if not self._tracer or not is_observing(self):
            return
        name = template.replace("_{S}", "").replace("{S}", "").strip("_")
        self._save(name, current_site() or self._tracer.launch.site, tensor, None, condition, label=tuple(numbers))

    def _save(self, name: str, site: Site, tensor: Any, holder: Any, condition: Any = 1, **details: Any) -> bool:
        assert self._tracer
        views = self._outer_views | {view: at for each in self.statements for view, at in each.views.items()}
        is_new = holder is tensor and self._sources.get(identity(tensor)) != _SAVED
        sources = self._sources_of(tensor) - ({identity(tensor)} if is_new else set())
        probe = Probe(name, site, tuple(self._passes()), views, identity(holder), sources, **details)
        if not self._probes.plant(probe, tensor, condition):
            return False
        self._held.append(holder)
        self._sources[identity(holder)] = _SAVED
        for access in reversed(self._tracer.launch.accesses):
            if id(access) in self._next_probe:
                break
            self._next_probe[id(access)] = probe, list(self._loops)
        return True


def _concrete(number: Any, otherwise: int) -> int:
    return int(number.concrete()) if number.is_concrete() else otherwise
