"""Giving a launch's tensors to the interpreter, and getting back what it left in them."""

import ctypes
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import pypto
import torch

from pypto_op.worker.adapter import calculator
from pypto_op.worker.adapter.calculator import Callbacks, Operand, bytes_at
from pypto_op.worker.adapter.tracing.hooks import unobserved
from pypto_op.worker.adapter.versions import internals


class StagedArguments:
    """The interpreter works on copies of its own. A step before the kernel finds them, and one after it reads them."""

    def __init__(self, callbacks: Callbacks) -> None:
        self.are_returned = False
        self._callbacks = callbacks
        self._copies: dict[int, tuple[int, int]] = {}  # the address and size of each, by position

    def find(self, arguments: Sequence[Any]) -> None:
        """Record the step before the kernel."""

        def note(position: int, operand: Operand) -> None:
            self._copies[position] = operand.origin, operand.nbytes
            if len(self._copies) == len(wanted):
                calculator.track_origins(False)

        def visit_all() -> None:
            for position in wanted:
                self._callbacks.visit(arguments[position], functools.partial(note, position))

        # The interpreter turns a tensor in the NZ format into another, and no kernel writes one.
        wanted = [n for n, each in enumerate(arguments) if each.Format() == pypto.TileOpFormat.TILEOP_ND]
        calculator.track_origins(True)
        internals.in_own_scope(visit_all)

    def exchange(self, tensors: Sequence[Any], held_by: Mapping[int, Any]) -> None:
        """Record the step after the kernel, and hand over `tensors`, which are from `pypto.from_torch`.

        `held_by` has, by position, each tensor of the kernel that holds an argument's last value in its stead.
        """

        def take_over(position: int, operand: Operand) -> None:
            address, size = self._copies[position]
            ctypes.memmove(address, operand.data, min(size, operand.nbytes))

        def visit_holders() -> None:
            for position, holder in held_by.items():
                self._callbacks.visit(holder, functools.partial(take_over, position))

        def finish() -> None:
            pypto.set_vec_tile_shapes(8)
            blank = unobserved.Full(unobserved.Element(pypto.DT_FP32, 0.0), pypto.DT_FP32, [1], [])
            self._callbacks.visit(blank, lambda _: self._write_back(tensors))

        if held_by:
            internals.in_own_scope(visit_holders)
        internals.in_own_scope(finish)
        unobserved.SetVerifyData(pypto.runtime._pto_to_tensor_data(tensors), [], [])

    def _write_back(self, tensors: Sequence[Any]) -> None:
        pairs = [
            (bytes_at(tensors[position].data_ptr, size), bytes_at(address, size))
            for position, (address, size) in self._copies.items()
            if math.prod(tensors[position].ori_shape)
        ]
        changed = [(own, result) for own, result in pairs if _differ(own, result)]
        # A tensor that was passed twice gets the writes to each.
        masks = [
            own != result if sum(_overlap(own, other) for other, _ in changed) > 1 else None for own, result in changed
        ]
        for (own, result), mask in zip(changed, masks, strict=True):
            own.copy_(result if mask is None else torch.where(mask, result, own))
        self.are_returned = True


def _differ(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Several times as fast as `torch.equal`."""
    addresses = map(ctypes.c_void_p, (first.data_ptr(), second.data_ptr()))
    return bool(ctypes.CDLL(None).memcmp(*addresses, ctypes.c_size_t(len(first))))


def _overlap(first: torch.Tensor, second: torch.Tensor) -> bool:
    return -len(first) < first.data_ptr() - second.data_ptr() < len(second)
