"""Values that a kernel or a golden computed on the way, and where in its loops it was."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import torch

from pypto_op.records.outcome import Site


class Pass(NamedTuple):
    """One time round a loop."""

    loop: Site
    index_name: str
    number: int  # counted from 0, in the order of execution
    index_value: int
    is_traced: bool = False  # a pypto.loop, not one that Python unrolls
    step: int = 1  # of its index

    def mapped(self, convert: Callable[[Any], int]) -> "Pass":
        """While a kernel is being recorded, the integers are PyPTO's symbols."""
        return self._replace(
            number=convert(self.number), index_value=convert(self.index_value), step=convert(self.step)
        )


class ViewAxis(NamedTuple):
    """One axis of the n-th view of a tensor in a loop's body."""

    depth: int
    source: str
    nth: int
    axis: int
    size: int


class Store(NamedTuple):
    """Where a value was stored by `assemble`, `move` or `[...] =`."""

    offsets: tuple[int, ...]
    address: int | None = None  # of the kernel's argument, if the target is one
    shape: tuple[int, ...] = ()  # of that argument


@dataclass(eq=False)
class Captured:
    """What one execution of one assignment gave."""

    name: str
    site: Site
    passes: tuple[Pass, ...]
    tensor: torch.Tensor  # cropped to its valid shape
    block: tuple[int, ...] = ()  # its shape before cropping
    offsets: dict[ViewAxis, int] = field(default_factory=dict)  # of the views that came before it
    parents: list["Captured"] = field(default_factory=list)  # the nearest captured values that it was computed from
    write: Store | None = None
    label: tuple[int, ...] | None = None  # of a checkpoint: the numbers in its file's name
    is_rounded: bool = True  # it may have been computed in 16 bits on the way

    @cached_property
    def numbers(self) -> tuple[int, ...]:
        return tuple(each.number for each in self.passes)

    @cached_property
    def size(self) -> float:
        """Of the largest finite element."""
        return float(self.tensor.double().nan_to_num(0.0, 0.0, 0.0).abs().max())

    @cached_property
    def is_constant(self) -> bool:
        return bool((self.tensor == self.tensor.flatten()[:1]).all())

    @property
    def iteration(self) -> int | None:
        """The pass of the innermost pypto.loop, or else of the innermost Python loop."""
        passes = [each for each in self.passes if each.is_traced] or self.passes
        return passes[-1].number if passes else None


@dataclass(eq=False)
class OpenLoop:
    """A `for` or `while` statement that Python, or PyPTO's parser, is in."""

    site: Site
    index_name: str
    number: int = -1
    views: dict[ViewAxis, Any] = field(default_factory=dict)  # symbolic offsets, of this pass so far

    @property
    def current(self) -> Pass:
        return Pass(self.site, self.index_name, self.number, self.number)
