"""A chip, as a child process sees it."""

import importlib
import os
from typing import Any

import torch

from pypto_op.host.allocation import PINNED
from pypto_op.records.outcome import LOADING
from pypto_op.worker.forkserver import announcing


class Npu:
    def __init__(self, device_id: int) -> None:
        with announcing(LOADING):
            self.torch_npu: Any = importlib.import_module("torch_npu")
        self._npu: Any = vars(torch)["npu"]
        self._npu.set_device(device_id)
        os.environ[PINNED] = str(device_id)  # users' code reads it, and calls set_device itself
        self.name = f"npu:{device_id}"

    @property
    def model(self) -> str:
        """Such as Ascend910B3."""
        return str(self._npu.get_device_name())

    def upload(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(self.name)

    def synchronize(self) -> None:
        """A launch only queues work; faults surface here."""
        self._npu.synchronize()
