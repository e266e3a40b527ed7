"""In a child process: checking an operator as torch will see it, with the very code that `package` ships."""

import dataclasses
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from pypto_op.errors import UserError
from pypto_op.records.reasons import Reason
from pypto_op.records.run import CaseResult, Status
from pypto_op.registration.gradients import backward_of
from pypto_op.registration.source import Registration, checks_source
from pypto_op.spec.folder import Operator
from pypto_op.spec.variations import Variation
from pypto_op.worker import debugger, fake_npu, registering
from pypto_op.worker.device import Device
from pypto_op.worker.forkserver import announce
from pypto_op.worker.inputs.making import clone
from pypto_op.worker.loaded_operator import LoadedOperator
from pypto_op.worker.numerics.leaves import tensors
from pypto_op.worker.verification import outputs
from pypto_op.worker.verification.case import Stop, ValuesCheck
from pypto_op.worker.verification.outputs import Reference

_PACKAGE = "verified_ops"
_TESTS = ("test_schema", "test_faketensor", "test_autograd_registration", "test_aot_dispatch_dynamic")


class _RegisteredCheck(ValuesCheck):
    """Inside a torch operator, no data can be followed."""

    def _register(self, inputs: dict[str, Any]) -> tuple[Registration, Any, dict[str, Any]]:
        """Also gives the torch operator, and those of the inputs that it takes."""
        announce("kernel")
        try:
            registration = _define(self.loaded, inputs)
        except UserError as error:
            status: Status = "error" if self.manifest.backward else "not_run"
            raise Stop(status, Reason.of("not_registered", cause=str(error)), "other") from None
        given = {each.name: inputs[each.name] for each in registration.interface.parameters if each.name in inputs}
        return registration, getattr(getattr(torch.ops, _PACKAGE), self.loaded.operator.name).default, given


class OpCheck(_RegisteredCheck):
    """For the derived case `check=opcheck`."""

    def _check(self) -> None:
        debugger.ignore_breakpoints()
        self._opcheck(*self._register(self._inputs()))
        self.loaded.wrapper = getattr(sys.modules[f"{_PACKAGE}.{self.loaded.operator.name}"], self.loaded.operator.name)
        super()._check()

    def _opcheck(self, registration: Registration, operator: Any, given: dict[str, Any]) -> None:
        arguments = self.loaded.device.upload(given)
        results = tensors(operator(**self.loaded.device.upload(given)))
        for name in registration.gradients.returned if registration.gradients else ():
            if arguments.get(name) is not None:
                arguments[name].requires_grad_()
        # Two of the tests compare values, which torch cannot do for fp8, nor where they are unspecified or NaN.
        has_fp8 = any(each.is_floating_point() and each.element_size() == 1 for each in [*tensors(given), *results])
        is_exact = not (self.preparation.is_needed or any(each.float().isnan().any() for each in results))
        tests: tuple[str, ...] = _TESTS[1:3] if has_fp8 else _TESTS if is_exact else _TESTS[:3]
        # torch has this one only for its own devices.
        tests = tuple(each for each in tests if not (self.loaded.device.chip and each == "test_autograd_registration"))
        ordered = [arguments.get(each.name, each.default) for each in registration.interface.parameters]
        with fake_npu.unmapped():
            found = torch.library.opcheck(operator, tuple(ordered), test_utils=tests, raise_exception=False)
        for test, outcome in found.items():
            if outcome != "SUCCESS":
                cause = " ".join(str(outcome).split())[:600]
                raise Stop("fail", Reason.of("opcheck_failed", test=test, cause=cause), "structural")


class GradientCheck(_RegisteredCheck):
    """For the derived case `check=backward`. The golden's gradients take the place of its results."""

    def _check(self) -> None:
        debugger.ignore_breakpoints()
        inputs = self._inputs()
        registration, operator, given = self._register(inputs)
        gradients = registration.gradients
        if not gradients:
            raise UserError("SPEC.md names no `backward` to check")
        generator = torch.Generator().manual_seed(self.case.seed)
        seeds: dict[str, torch.Tensor] = {}

        def differentiate(forward: Callable[[dict[str, Any]], Any], own: dict[str, Any]) -> dict[str, torch.Tensor]:
            leaves = {name: own[name].requires_grad_() for name in gradients.returned if own.get(name) is not None}
            with torch.enable_grad():
                results = dict(zip(registration.outputs, tensors(forward(dict(own))), strict=True))
            wanted = [results[name] for name in gradients.received]
            for name, each in zip(gradients.received, wanted, strict=True):
                seeds.setdefault(name, torch.randn(each.shape, generator=generator).to(each.dtype))
            incoming = [seeds[name].to(each) for name, each in zip(gradients.received, wanted, strict=True)]
            found = torch.autograd.grad(wanted, list(leaves.values()), incoming, materialize_grads=True)
            return {gradients.returned[name]: each for name, each in zip(leaves, found, strict=True)}

        def by_autograd(own: dict[str, Any]) -> dict[str, torch.Tensor]:
            return differentiate(lambda each: self.loaded.call_golden(each, with_autograd=True), own)

        announce("golden")
        self._differentiated = by_autograd
        self.reference = Reference(inputs, by_autograd(clone(inputs)), inputs)
        announce("kernel")
        execution = self.loaded.device.call(
            lambda own: differentiate(lambda each: operator(**{name: each[name] for name in given}), own), inputs
        )
        assert registration.backward
        self.manifest = dataclasses.replace(registration.backward.operator.manifest, inputs=self.manifest.inputs)
        pairs = outputs.pair_up(execution, self.reference, self.manifest)
        pairs = [dataclasses.replace(pair, name=pair.declared_name) for pair in pairs]
        if inconclusive := self._compare(execution, pairs, pairs):
            raise Stop("not_run", inconclusive)

    def _golden(self, inputs: dict[str, Any]) -> dict[str, torch.Tensor]:
        return outputs.comparable(self._differentiated(inputs), inputs)

    @property
    def _results(self) -> dict[str, torch.Tensor]:
        return outputs.comparable(self.reference.outputs, self.reference.inputs_after)

    @property
    def _declared_results(self) -> dict[str, torch.Tensor]:
        return self._results


def check_packaged(device: Device, operator: Operator, folder: Path, package: str) -> CaseResult:
    """One case and its gradients. The package in `folder` is imported before any operator's folder is in sight."""
    device.expect(folder.rglob("*.py"))
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True
    function = getattr(importlib.import_module(package), operator.name)
    loaded = LoadedOperator(device, operator, operator.target)
    loaded.wrapper = function
    case = registering.fullest_case(operator)
    result = ValuesCheck(loaded, case, Variation()).run().result
    if result.status != "pass" or not operator.manifest.backward:
        return result
    loaded = LoadedOperator(device, operator, operator.target)
    return GradientCheck(loaded, case, Variation(check="backward")).run().result


def _define(loaded: LoadedOperator, inputs: dict[str, Any]) -> Registration:
    """Define it under torch.ops, and its backward too."""
    package = sys.modules[_PACKAGE] = ModuleType(_PACKAGE)
    vars(package)["_checks"] = _run_source("_checks", checks_source())
    interface, backward = registering.describe(loaded, inputs), None
    if other := backward_of(loaded.operator):
        theirs = LoadedOperator(loaded.device, other, other.target)
        backward = Registration(other, registering.describe(theirs, theirs.inputs(registering.fullest_case(other))))
    registration = Registration(loaded.operator, interface, backward)
    for each in filter(None, (backward, registration)):
        _run_source(each.operator.name, each.source(_PACKAGE, each.operator.impl.stem))
    return registration


def _run_source(name: str, source: str) -> ModuleType:
    module = sys.modules[f"{_PACKAGE}.{name}"] = ModuleType(f"{_PACKAGE}.{name}")
    exec(compile(source, f"<{module.__name__}>", "exec"), vars(module))
    return module
