"""The jobs: all that the front process can ask of a worker.

The front process imports this module and sends one of its functions, with the arguments, to a new child. Each function
imports what it needs when it is called, so that naming it loads no torch.
"""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

    from pypto_op.errors import UserError
    from pypto_op.host.checks import Check
    from pypto_op.records.benchmark import Candidate, Measurement, Timing, WrapperSizes
    from pypto_op.records.cases import Agreement, CaseRequest, CaseRun
    from pypto_op.records.drift import Findings, Inspection
    from pypto_op.records.outcome import DeviceSetup
    from pypto_op.records.registration import WrapperInterface
    from pypto_op.records.run import CaseResult
    from pypto_op.records.script import InterpretedLaunch, ScriptRequest
    from pypto_op.records.signature import GoldenBehaviour, GoldenProbe
    from pypto_op.spec.cases import Case
    from pypto_op.spec.conformance import ConformanceCase
    from pypto_op.spec.folder import Operator
    from pypto_op.spec.snapshots import Snapshots
    from pypto_op.spec.stages import Staging
    from pypto_op.worker.device import Device

_Result = TypeVar("_Result")


def preload(with_pypto: bool) -> None:
    """In the fork server, so that no child has to load these. A device's runtime would not survive the fork."""
    if with_pypto:
        from pypto_op.worker.adapter import native

        native.load_pypto()
        importlib.import_module("pypto_op.worker.adapter.api")
    importlib.import_module("pypto_op.worker.verification.case")
    importlib.import_module("pypto_op.spec.device_limits").operations()
    importlib.import_module("pypto_op.host.sites").is_users(__file__)


def on_device(setup: DeviceSetup, job: Callable[..., _Result], /, *args: Any, **kwargs: Any) -> _Result:
    from pypto_op.worker.device import Device

    return job(Device(setup), *args, **kwargs)


def run_case(device: Device, request: CaseRequest) -> CaseRun:
    from pypto_op.worker.loaded_operator import LoadedOperator
    from pypto_op.worker.verification.case import CaseCheck

    if request.needs_trace:
        device.adapter.trace_if_possible()
    loaded = LoadedOperator(device, request.operator, request.target)
    if request.variation.check:
        from pypto_op.worker.verification.registered import GradientCheck, OpCheck

        check = GradientCheck if request.variation.check == "backward" else OpCheck
        return check(loaded, request.case, request.variation).run()
    return CaseCheck(loaded, request.case, request.variation).run()


def compare_goldens(device: Device, operator: Operator, staging: Staging, case: Case) -> Agreement:
    from pypto_op.worker.verification import composition

    return composition.check_case(device, operator, staging, case)


def imported_files(device: Device, operator: Operator) -> list[Path]:
    from pypto_op.worker import loaded_operator

    return loaded_operator.imported_files(device, operator)


def find_drift(device: Device, request: CaseRequest, verdict: CaseResult) -> Findings:
    from pypto_op.worker.drift.experiment import Experiment
    from pypto_op.worker.drift.search import DriftSearch

    return DriftSearch(Experiment(device, request, may_stop=not verdict.leaves), verdict).findings()


def compare_checkpoints(device: Device, request: CaseRequest, verdict: CaseResult) -> Findings:
    from pypto_op.worker.drift import declared
    from pypto_op.worker.drift.experiment import Experiment

    return declared.compare_checkpoints(Experiment(device, request, may_stop=not verdict.leaves))


def compare_snapshots(device: Device, snapshots: Snapshots) -> Findings:
    from pypto_op.worker.drift import declared

    return declared.compare_snapshots(device, snapshots)


def inspect_case(device: Device, request: CaseRequest, module: int, name: str) -> Inspection | UserError:
    from pypto_op.worker.drift import inspection

    return inspection.inspect_case(device, request, module, name)


def wrapper_sizes(device: Device, operator: Operator, case: Case) -> WrapperSizes:
    from pypto_op.worker import timing

    return timing.sizes_of(device, operator, case)


def check_baseline(device: Device, operator: Operator, case: Case, baseline: Candidate, has_matmul: bool) -> CaseResult:
    from pypto_op.spec.variations import Variation
    from pypto_op.worker.timing import load_candidate
    from pypto_op.worker.verification.case import ValuesCheck

    return ValuesCheck(load_candidate(device, operator, baseline), case, Variation(), has_matmul).run().result


def estimate(device: Device, operator: Operator, case: Case, candidate: Candidate, stem: Path) -> Measurement:
    from pypto_op.worker import timing

    return timing.estimate(device, operator, case, candidate, stem)


def time_on_chip(
    device: Device, operator: Operator, case: Case, candidate: Candidate, calls: Timing, stem: Path
) -> Measurement:
    from pypto_op.worker import timing

    return timing.time_on_chip(device, operator, case, candidate, calls, stem)


def run_script(device: Device, request: ScriptRequest) -> None:
    from pypto_op.worker import script

    script.run(device, request)


def redirect_launches(patch: str | None, run: Callable[..., InterpretedLaunch]) -> AbstractContextManager[None]:
    """In the user's own process. `run` has a fork make each launch."""
    from pypto_op.worker import interpreting

    return interpreting.redirect_launches(patch, run)


def serve_forked(folder: Path, setup: DeviceSetup, job: Callable[..., Any], channel: Connection) -> NoReturn:
    from pypto_op.worker import interpreting

    interpreting.serve_forked(folder, setup, job, channel)


def describe_wrapper(device: Device, operator: Operator) -> tuple[WrapperInterface, list[Path]]:
    """How it is called, and the user's files that it reads."""
    from pypto_op.worker import registering

    return registering.describe_with_files(device, operator)


def check_packaged(device: Device, operator: Operator, folder: Path, package: str) -> CaseResult:
    from pypto_op.worker.verification import registered

    return registered.check_packaged(device, operator, folder, package)


def run_canary(device: Device) -> dict[str, str]:
    """Prove that kernels compute, and give the versions of what runs them."""
    device.prove_values_return()
    return device.versions()


def check_conformance(device: Device, cases: list[ConformanceCase]) -> list[Check]:
    from pypto_op.worker import conformance

    return [conformance.run(device, case) for case in cases]


def describe(device: Device) -> tuple[dict[str, str], tuple[str, str, bool]]:
    """The versions of what runs, and what a C++ build needs to know of torch."""
    import torch

    build = (str(torch.__version__), os.path.dirname(torch.__file__), torch.compiled_with_cxx11_abi())
    return device.versions(), build


def probe_operator(device: Device, request: GoldenProbe) -> GoldenBehaviour:
    from pypto_op.worker import signature

    return signature.probe_with_wrapper(device, request)


def probe_golden(request: GoldenProbe) -> GoldenBehaviour:
    """The one job that needs no device, and no PyPTO."""
    from pypto_op.worker import signature

    return signature.probe(request)
