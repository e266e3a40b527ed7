"""Noting what `--full` should vary: the arguments that steer a kernel's loops and views, and the constants in it."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from pypto import pypto_impl

from pypto_op.worker.adapter.tracing.observers import Observer
from pypto_op.worker.adapter.tracing.tracer import Tracer
from pypto_op.worker.adapter.versions import scalar
from pypto_op.worker.checks.trace import Lengths, Trace

_TAKES_A_BOUND = re.compile("Full|Max|Min|Clip|Where|Compare|Pad")
_DIVISOR = re.compile(r"[/%] ?(\d+)")
_FLOATS = (torch.float32, torch.float16, torch.bfloat16)
_SMALL_ARGUMENT = 1024  # elements


class Steering(Observer):
    """A symbol is known by its text, in which each value that was read from a tensor stands whole."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer, self._launch = tracer, tracer.launch
        self._read: dict[str, int] = {}  # the argument that each such value is from
        self._reshaped: dict[object, int] = {}  # by buffer

    def after_operation(self, name: str, arguments: Sequence[Any], result: Any) -> None:
        if name in ("GetTensorData", "Reshape", "View") and (argument := self._argument(arguments[0])) is not None:
            if name == "GetTensorData":
                self._read[_text(result)] = argument
            else:
                self._reshaped[self._tracer.buffer(result)] = argument
        if name == "View" and len(arguments) > 2:
            self._launch.offsets.update(self._sources(arguments[-1]))
            for block, valid in zip(arguments[1], arguments[2] if len(arguments) == 4 else (), strict=False):
                self._note([valid], [block])
        if _TAKES_A_BOUND.search(name):
            numbers = (each for each in arguments if isinstance(each, pypto_impl.Element) and each._is_float())
            self._launch.bounds.update(each._get_float_data() for each in numbers)

    def enter_loop(self, bounds: Sequence[Any], options: dict[str, Any]) -> None:
        divisors = [int(number) for bound in bounds for number in _DIVISOR.findall(_text(bound))]
        self._note(bounds, [*divisors, *bounds[2:], *(options.get("unroll_list") or [] if not divisors else [])])

    def _note(self, symbols: Iterable[Any], blocks: Sequence[Any]) -> None:
        for argument in self._sources(symbols):
            found = self._launch.lengths.setdefault(argument, Lengths())
            found.blocks.update(int(text) for text in map(_text, blocks) if text.isdecimal() and int(text) > 1)

    def _sources(self, symbols: Iterable[Any]) -> set[int]:
        """An index into a table is within the table's text, and does not count."""
        found = set()
        for text in map(_text, symbols):
            for value in sorted(self._read, key=len, reverse=True):
                text, count = re.subn(rf"{re.escape(value)}(?!\d)", "", text)
                found.update([self._read[value]] * count)
        return found

    def _argument(self, tensor: Any) -> int | None:
        buffer = self._tracer.buffer(tensor)
        return self._reshaped.get(buffer, buffer.argument)


def note_argument_values(launch: Trace, tensors: Sequence[torch.Tensor]) -> None:
    """The lengths that the launch was given, and the constants that its wrapper filled small arguments with."""
    for argument, lengths in launch.lengths.items():
        lengths.values = tensors[argument].flatten().tolist()
    small = [each.cpu().float() for each in tensors if each.dtype in _FLOATS and 0 < each.numel() <= _SMALL_ARGUMENT]
    launch.bounds.update(float(each.max()) for each in small if each.min() == each.max())


def _text(symbol: Any) -> str:
    return str(symbol if isinstance(symbol, int) else scalar(symbol))
