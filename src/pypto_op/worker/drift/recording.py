"""In a child process: running a wrapper and its golden, and keeping every value that they name."""

import builtins
import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from pypto_op.records.outcome import Site
from pypto_op.worker import user_code
from pypto_op.worker.device import Device
from pypto_op.worker.drift import rewrite
from pypto_op.worker.drift.values import Captured, OpenLoop, Pass


class Watcher:
    """What instrumented code calls. Make it before any of the user's files is imported."""

    def __init__(self, device: Device, in_buffers: bool) -> None:
        self.kernel = device.adapter.recorder(rewrite.instrument_kernel, device if in_buffers else None)
        self._loops = self.kernel.statements
        self._golden: list[Captured] | None = None
        self._filled: set[int] = set()
        setattr(builtins, rewrite.WATCHER, self)
        user_code.rewriters.append(rewrite.instrument_module)

    @contextlib.contextmanager
    def golden(self) -> Iterator[list[Captured]]:
        """Collect the torch tensors that are named, or given to torch.save, which then writes no file."""
        self._loops.clear()  # a kernel that stopped leaves its loops open
        self._golden, self._filled = [], set()
        try:
            with mock.patch.object(torch, "save", self._checkpoint):
                yield self._golden
        finally:
            self._golden = None

    def enter(self, index_name: str, file: str, line: int) -> None:
        self._loops.append(OpenLoop(Site(file, line), index_name))

    def advance(self) -> None:
        self._loops[-1].number += 1
        self._loops[-1].views.clear()

    def leave(self) -> None:
        self._loops.pop()

    def assigned(self, name: str, value: Any, file: str, line: int) -> None:
        if self._golden is None:
            self.kernel.assign(name, value, Site(file, line))
        elif isinstance(value, torch.Tensor):
            self._golden.append(Captured(name, Site(file, line), self._passes(), _copy(value)))

    def filling(self, name: str, value: Any, file: str, line: int) -> None:
        """Before `name[...] = ...`. A golden's tensor is kept uncopied, so that it ends up complete."""
        if self._golden is None:
            self.kernel.name(name, value)
        elif isinstance(value, torch.Tensor) and id(value) not in self._filled:
            self._filled.add(id(value))
            made = next((each for each in reversed(self._golden) if each.name == name), None)
            self._golden.append(Captured(name, Site(file, line), made.passes if made else (), value))

    def filled(self, name: str, part: Callable[[], Any], file: str, line: int) -> None:
        if self._golden is not None:
            self.assigned(name, part(), file, line)

    def _checkpoint(self, value: Any, file: Any, *args: Any, **kwargs: Any) -> None:
        path = file if isinstance(file, str | os.PathLike) else str(getattr(file, "name", ""))
        saved = re.fullmatch(r"golden_(.+)\.pth?", Path(path).name)
        if saved and self._golden is not None and isinstance(value, torch.Tensor):
            caller = sys._getframe(1)
            site = Site(caller.f_code.co_filename, caller.f_lineno)
            self._golden.append(Captured(saved[1], site, self._passes(), _copy(value), label=()))

    def _passes(self) -> tuple[Pass, ...]:
        return tuple(loop.current for loop in self._loops if loop.number >= 0)


def _copy(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().to_dense().clone(memory_format=torch.contiguous_format)
