"""Having PyPTO compile a kernel without a device, and having its own interpreter compute one."""

import os
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from unittest import mock

import pypto
import torch

from pypto_op.records.outcome import Failure
from pypto_op.worker.adapter import native
from pypto_op.worker.adapter.arguments import StagedArguments
from pypto_op.worker.adapter.calculator import Callbacks, outlasting_failed_copies
from pypto_op.worker.adapter.jit import jit_class, stock_execute
from pypto_op.worker.adapter.repairs import arithmetic
from pypto_op.worker.adapter.repairs.aliases import Aliases
from pypto_op.worker.adapter.repairs.casts import Casts
from pypto_op.worker.adapter.repairs.chains import Chains
from pypto_op.worker.adapter.repairs.chosen_scalars import ChosenScalars
from pypto_op.worker.adapter.repairs.indices import Indices
from pypto_op.worker.adapter.repairs.matmul_options import MatmulOptions
from pypto_op.worker.adapter.repairs.padding import Padding
from pypto_op.worker.adapter.repairs.run_time_scalars import RunTimeScalars
from pypto_op.worker.adapter.repairs.stores import Stores
from pypto_op.worker.adapter.repairs.valid_shapes import ValidShapes
from pypto_op.worker.adapter.tracing.observers import Observer, observing
from pypto_op.worker.adapter.tracing.tracer import Tracer
from pypto_op.worker.adapter.versions import internals

VERIFY_OPTIONS = {"enable_pass_verify": True, "pass_verify_pass_filter": []}


class Interpretation(Observer):
    """Repairs a kernel while it is recorded. PyPTO interprets it when the recording ends."""

    def __init__(self, tracer: Tracer, chip: str) -> None:
        internals.skip_staging()
        self.tensors: Sequence[Any] = ()  # from `pypto.from_torch`; they must be set before the recording ends
        self.is_recorded = False
        self.callbacks = callbacks = Callbacks()
        self.tracer, self._arguments, self._aliases = tracer, StagedArguments(callbacks), Aliases(tracer)
        callbacks.entries = arithmetic.entries(chip, tracer.launch) | Indices(tracer.launch).entries
        self.observers = (
            self._aliases,
            Padding(callbacks, tracer),
            Chains(),
            ValidShapes(callbacks, tracer.launch),
            Casts(callbacks),
            arithmetic.MissingOperations(callbacks),
            RunTimeScalars(callbacks),
            ChosenScalars(),
            MatmulOptions(callbacks),
            Stores(tracer),
            self,
        )

    def check_finished(self) -> None:
        for folder in Path(os.environ["TILE_FWK_OUTPUT_DIR"]).glob("*/verify*"):
            shutil.rmtree(folder)
        if not self._arguments.are_returned:
            raise Failure("host", "PyPTO's interpreter gave back no values")

    def begin_kernel(self, arguments: Sequence[Any]) -> None:
        self._arguments.find(arguments)

    def end_kernel(self) -> None:
        if not self.tensors:  # a graph that the script never ran
            return
        self._arguments.exchange(self.tensors, self._aliases.holders())
        if patch := native.patch():
            patch.patch_share_inputs(not self.tracer.launch.writes_in_place)
        self.is_recorded = True


def check(kernel: Any, tensors: Sequence[torch.Tensor], definitions: Sequence[Any]) -> None:
    """Compile as far as the last check that needs no CANN."""
    with _without_cost_model():
        _compile(kernel, tensors, definitions, pypto.CompStage.EXECUTE_GRAPH)


def interpret(
    interpretation: Interpretation, kernel: Any, tensors: Sequence[torch.Tensor], definitions: Sequence[Any]
) -> None:
    """Leaves the results in `tensors`."""
    interpretation.tensors = kernel._convert_tensors_with_metadata(tensors, definitions)
    # On a CPU a torch tensor's bytes are in their plain order, also where its format is called NZ.
    interpretation.callbacks.entries["FormatNZ2ND"] = lambda plain, given: plain.copy_(given)
    outlasting = outlasting_failed_copies(interpretation.tracer.probing and internals.runs_probes_last)
    with _without_cost_model(), internals.storing_scatters(), outlasting, observing(*interpretation.observers):
        _compile(kernel, tensors, definitions, pypto.CompStage.TENSOR_GRAPH, VERIFY_OPTIONS)
    interpretation.check_finished()


def simulate(kernel: Any, tensors: Sequence[torch.Tensor], definitions: Sequence[Any]) -> None:
    """Compile in full and run the cost model. No values are computed."""
    _compile(kernel, tensors, definitions, pypto.CompStage.ALL_COMPLETE)


def _compile(
    kernel: Any, tensors: Sequence[torch.Tensor], definitions: Sequence[Any], stage: Any, verify: Any = None
) -> None:
    saved = kernel._runtime_options, kernel._host_options, kernel._verify_options
    kernel._runtime_options = {**saved[0], "run_mode": pypto.RunMode.SIM.value}
    kernel._host_options = {**(saved[1] or {}), "compile_stage": stage}
    kernel._verify_options = verify or {"enable_pass_verify": False}
    try:
        stock_execute(kernel, tensors, definitions)
    finally:
        kernel._runtime_options, kernel._host_options, kernel._verify_options = saved


def _without_cost_model() -> AbstractContextManager[object]:
    return mock.patch.object(jit_class, "_run_with_cpu", lambda *arguments: None)
