"""Tensors that share memory on a device, where the interpreter makes a copy.

`reshape(inplace=True)` gives the same memory a second shape, and `out.move(y)` has `y` stored in `out` from the
start. This follows which name holds the latest value, and copies from it when another name is used.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pypto_op.worker.adapter.repairs import limits
from pypto_op.worker.adapter.repairs.valid_shapes import with_valid_shape
from pypto_op.worker.adapter.tracing.hooks import current_site, unobserved
from pypto_op.worker.adapter.tracing.observers import Observer
from pypto_op.worker.adapter.tracing.tails import valid_shape
from pypto_op.worker.adapter.tracing.tracer import Tracer, written_by
from pypto_op.worker.adapter.versions import internals, native_scalar
from pypto_op.worker.checks.trace import Buffer, KernelLoop


@dataclass
class _Memory:
    latest: Any  # the tensor that was last written
    shapes: dict[Buffer, list[Any]]  # of all its names
    outdated: set[Buffer] = field(default_factory=set)
    uses: set[tuple[Buffer, KernelLoop]] = field(default_factory=set)


class Aliases(Observer):
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._memories: dict[Buffer, _Memory] = {}
        self._scattered_into: dict[Buffer, Any] = {}  # by the result of each scatter_update
        self._assembled_here: set[Buffer] = set()

    def holders(self) -> dict[int, Any]:
        """By position, the tensor that holds each argument's last value, where that is not the argument."""
        outdated = [(name, memory) for name, memory in self._memories.items() if name in memory.outdated]
        return {name.argument: internals.current(each.latest) for name, each in outdated if name.argument is not None}

    def change_scope(self) -> None:
        self._assembled_here = set()

    def record(self, name: str, proceed: Callable[..., Any], *arguments: Any) -> Any:
        if name == "Move":
            return self._move(proceed, *arguments)
        target = written_by(name, arguments)
        if target is not None:
            self._write(target)
            self._assembled_here.add(self._tracer.buffer(target))
        result = proceed(*(each if each is target else self._read(each) for each in arguments))
        if name == "Reshape" and arguments[-1] is True:
            self._add_name(arguments[0], result, arguments[1])
        elif name == "ScatterUpdate":
            self._scattered_into[self._tracer.buffer(result)] = target
        return result

    def _add_name(self, tensor: Any, alias: Any, shape: Sequence[Any]) -> None:
        old, new = self._tracer.buffer(tensor), self._tracer.buffer(alias)
        memory = self._memories.setdefault(old, _Memory(tensor, {old: self._shape(tensor)}))
        self._join(new, shape, memory)
        if old in self._assembled_here:  # later iterations will write more
            memory.outdated.add(new)

    def _join(self, name: Buffer, shape: Sequence[Any], memory: _Memory) -> _Memory:
        self._memories[name], memory.shapes[name] = memory, list(shape)
        return memory

    def _read(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(self._read, value))
        if not isinstance(value, unobserved.Tensor) or not (memory := self._memories.get(self._tracer.buffer(value))):
            return value
        name = self._tracer.buffer(value)
        memory.uses |= {(name, loop) for loop in self._tracer.loops if loop.trips != 1}
        return _reshaped(internals.current(memory.latest), memory.shapes[name]) if name in memory.outdated else value

    def _write(self, tensor: Any, whole: bool = False) -> None:
        name = self._tracer.buffer(tensor)
        if not (memory := self._memories.get(name)):
            return
        if any(other is not name and loop in self._tracer.loops for other, loop in memory.uses):
            self._tracer.launch.add_limit(limits.alias_in_loop(current_site()))
        if name in memory.outdated and not whole:
            origin = [native_scalar(0)] * tensor.Dim()
            internals.in_own_scope(lambda: unobserved.Assemble(self._read(tensor), origin, tensor))
        memory.uses |= {(name, loop) for loop in self._tracer.loops if loop.trips != 1}
        memory.latest, memory.outdated = tensor, memory.shapes.keys() - {name}

    def _move(self, proceed: Callable[..., Any], target: Any, source: Any) -> Any:
        name, source_name = self._tracer.buffer(target), self._tracer.buffer(source)
        value = self._read(source)
        if name.argument is None:
            if name in self._memories and source_name not in self._scattered_into:  # the name now means other memory
                del self._memories[name]
            return proceed(target, value)
        shape = self._shape(target)
        scattered = self._scattered_into.get(source_name)
        if value is not source and source_name.argument is None:
            # Later iterations will write more under another name, so the argument takes its value at the end.
            self._join(name, shape, self._memories[source_name]).outdated.add(name)
            return None
        if scattered is not None and self._tracer.buffer(scattered) in self._memories.keys() - {name}:
            # The result lies where the scatter wrote it.
            self._join(name, shape, self._memories[self._tracer.buffer(scattered)]).outdated.add(name)
            return proceed(scattered, value)
        self._write(target, whole=True)
        if value.Dim() != len(shape):
            value = _reshaped(value, shape)
        elif value is source and source_name.argument is None and source_name not in self._tracer.tails.computed_here:
            valid = valid_shape(value)
            value = _reshaped(value, valid) if min(value.GetShape()) < 0 else with_valid_shape(value, valid)
        return proceed(target, value)

    def _shape(self, tensor: Any) -> list[Any]:
        position, arguments = self._tracer.buffer(tensor).argument, self._tracer.launch.arguments
        if position is not None and position < len(arguments):
            return arguments[position].shape or [1]
        return [
            size if size >= 0 else valid for size, valid in zip(tensor.GetShape(), valid_shape(tensor), strict=True)
        ]


def _reshaped(tensor: Any, shape: Sequence[Any]) -> Any:
    return unobserved.Reshape(tensor, list(map(native_scalar, shape)), True)
