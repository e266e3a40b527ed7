"""In a child process: calling a wrapper in the chosen mode, and watching what it does."""

import os
import platform
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from pypto_op.records.job_files import GENERATED, LOGS
from pypto_op.records.outcome import LOADING, WRONG_CANARY, DeviceSetup, Failure
from pypto_op.worker import fake_npu, forkserver
from pypto_op.worker.checks.provenance import Provenance
from pypto_op.worker.checks.trace import Trace
from pypto_op.worker.npu import Npu

_SIMULATOR = "CAMODEL_LOG_PATH"  # with which PyPTO 9.2 simulates every launch, whatever its run mode


@dataclass
class Execution:
    outputs: Any  # as the wrapper returned them, on the CPU
    inputs: dict[str, Any]  # as the wrapper left them, on the CPU
    input_names: dict[int, str]  # by the address at which the wrapper got each
    launches: list[Trace]
    provenance: Provenance

    @property
    def multiplies_matrices(self) -> bool:
        return any(launch.multiplies_matrices for launch in self.launches)

    def copy(self) -> "Execution":
        """With outputs that a later call cannot overwrite, should the wrapper reuse its buffers."""
        return replace(self, outputs=tree_map_only(torch.Tensor, torch.clone, self.outputs))


class Device:
    def __init__(self, setup: DeviceSetup) -> None:
        self.setup, self.mode = setup, setup.mode
        self.folder = forkserver.job_folder()
        os.environ.update(
            TILE_FWK_OUTPUT_DIR=str(self.folder / GENERATED),
            ASCEND_PROCESS_LOG_PATH=str(self.folder / LOGS),
            PYPTO_HOME=str(self.folder / "home"),
        )
        if setup.options.discard_saves:
            vars(torch)["save"] = lambda *arguments, **keywords: None
        os.environ.pop(_SIMULATOR, None)
        self.chip = None if setup.chip is None else Npu(setup.chip)
        with forkserver.announcing(LOADING):
            from pypto_op.worker.adapter.api import Adapter  # in npu mode, PyPTO loads only after the fork

            self.adapter = Adapter(setup, self.folder)
        if self.chip:
            forkserver.show_crashes()  # importing PyPTO has taken over the signals
        else:
            fake_npu.intercept_import()
        os.chdir(setup.cwd)

    def expect(self, sources: Iterable[Path]) -> None:
        """Call this before loading the user's `sources`. Without a chip, code that names the NPU is mapped."""
        if not self.chip:
            fake_npu.install_if_named(sources)

    def upload(self, values: Any) -> Any:
        """A private copy of every tensor in `values`, where the wrapper expects it."""
        copies: dict[int, torch.Tensor] = {}  # a tensor given twice stays one tensor

        def copy(tensor: torch.Tensor) -> torch.Tensor:
            if id(tensor) not in copies:
                clone = tensor.detach().clone()
                copies[id(tensor)] = self.chip.upload(clone) if self.chip else fake_npu.upload(clone)
            return copies[id(tensor)]

        return tree_map_only(torch.Tensor, copy, values)

    def synchronize(self) -> None:
        if self.chip:
            self.chip.synchronize()

    def call(
        self,
        wrapper: Callable[[dict[str, Any]], Any],
        inputs: Mapping[str, Any],
        other_poison: bool = False,
        number_factor: float = 1,
        updated: Sequence[str] = (),
    ) -> Execution:
        """Call `wrapper` with its own copy of `inputs`, of which SPEC.md says that it updates those in `updated`."""
        own = self.upload(dict(inputs))
        names = {value.data_ptr(): name for name, value in own.items() if isinstance(value, torch.Tensor)}
        provenance = Provenance(own, other_poison, number_factor, updated)
        with self.adapter.recording(provenance) as launches, provenance.watching():
            outputs = wrapper(own)
            self.synchronize()
            outputs, own = tree_map_only(torch.Tensor, _download, (outputs, own))
        return Execution(outputs, own, names, launches, provenance)

    def prove_values_return(self) -> None:
        """Some PyPTO builds run without error and return nothing, or zeros."""
        x = self.adapter.canary_input()
        execution = self.call(lambda inputs: self.adapter.double_and_add_one(inputs["x"]), {"x": x})
        if not torch.equal(execution.outputs, x * 2 + 1) or not torch.equal(execution.inputs["x"], x):
            raise Failure("host", WRONG_CANARY)

    def versions(self) -> dict[str, str]:
        versions = {"pypto": metadata.version("pypto"), "torch": str(torch.__version__)}
        if self.chip:
            versions["torch_npu"] = str(getattr(self.chip.torch_npu, "__version__", "unknown"))
        return {**versions, "python": platform.python_version()}


def _download(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().cpu()
