"""In a child process: whether an operator's goldens agree with its interfaces, and with each other, on one case."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pypto_op.errors import UserError
from pypto_op.files import shown
from pypto_op.records.cases import Agreement, Disagreement
from pypto_op.spec.cases import Case
from pypto_op.spec.folder import Operator
from pypto_op.spec.stages import Staging, reference_files
from pypto_op.worker import user_code
from pypto_op.worker.device import Device
from pypto_op.worker.inputs.making import clone
from pypto_op.worker.loaded_operator import call_golden, case_inputs, enter
from pypto_op.worker.numerics import precision
from pypto_op.worker.numerics.compare import as_tensor
from pypto_op.worker.numerics.leaves import StructureMismatch, leaves, tensor_leaf_pairs, tensors
from pypto_op.worker.numerics.tolerance import Leniency, Policy, stated_for
from pypto_op.worker.verification.contracts import Contracts


def check_case(device: Device, operator: Operator, staging: Staging, case: Case) -> Agreement:
    enter(device, operator, [*(stage.golden for stage in staging.stages.values()), *reference_files(operator)])
    check = _Check(operator, staging, case)
    check.references()
    check.stages()
    return check.agreement


class _Check:
    def __init__(self, operator: Operator, staging: Staging, case: Case) -> None:
        self.operator, self.staging, self.case = operator, staging, case
        self.agreement = Agreement()
        self.golden = user_code.load_function(operator.golden, f"{operator.name}_golden")
        self.inputs = case_inputs(operator, case, self.golden, remarks=[])
        self.expected = _call(self.operator, self.golden, self.inputs)

    def references(self) -> None:
        for path in reference_files(self.operator):
            try:
                returned = _call(self.operator, _reference_in(path, self.operator.name), self.inputs)
            except Exception as error:  # it came from elsewhere, and may need another library or signature
                self.agreement.notes.append(f"{shown(path)} could not be run, so it was not compared: {error}")
                self.agreement.is_complete = False
                continue
            if problem := self._difference(returned, same_dtypes=False):
                self._disagree(0, f"{self.operator.name}_golden does not match {shown(path)}", problem)

    def stages(self) -> None:
        interfaces = self.staging.interfaces
        contracts = Contracts(interfaces, self.inputs, self.case.dims) if interfaces else None
        parameters = set(user_code.parameters(self.golden))
        if contracts and (problem := contracts.primary_inputs(parameters, self.operator.manifest)):
            self._disagree(0, "the interfaces do not fit the operator", problem)
        for number, stage in self.staging.stages.items():
            returned = _call(self.operator, user_code.load_function(stage.golden, f"{stage.name}_golden"), self.inputs)
            if contracts and (problem := contracts.boundary(number, returned)):
                self._disagree(number, f"{stage.name} breaks its contract", problem)
            elif stage is self.staging.last and (problem := self._difference(returned)):
                summary = f"the goldens do not compose: {stage.name}_golden differs from {self.operator.name}_golden"
                self._disagree(number, summary, problem)
        self.agreement.notes += contracts.notes if contracts else []

    def _disagree(self, module: int, summary: str, problem: str) -> None:
        self.agreement.disagreements.append(Disagreement(module, f"{summary} in case {self.case.id}: {problem}"))

    def _difference(self, returned: Any, same_dtypes: bool = True) -> str:
        try:
            pairs = tensor_leaf_pairs(returned, self.expected)
        except StructureMismatch as mismatch:
            return str(mismatch)
        stated = [self.staging.interfaces.composition.tolerance] if self.staging.interfaces else []
        stated += stated_for(self.operator.manifest, self.case)
        dtypes = {tensor.dtype for tensor in tensors(self.inputs)}
        policy = Policy(stated, dtypes, basis="cancellation" if self.case.cancellation else "declared")
        for path, *both in pairs:
            actual, expected = map(as_tensor, both)
            if not same_dtypes and expected.is_floating_point():
                actual = actual.to(expected.dtype)
            comparison = policy.judge(actual, expected, functools.partial(self._leniency, path)).comparison
            if not comparison.all_close:
                return f"{path}: {comparison.problem()}"
        return ""

    def _leniency(self, path: str) -> Leniency:
        noise = precision.noise(
            lambda own: leaves(_call(self.operator, self.golden, own)), self.inputs, leaves(self.expected), None
        )
        return Leniency(noise.get(path))


def _call(operator: Operator, golden: Callable[..., Any], inputs: dict[str, Any]) -> Any:
    return call_golden(operator, golden, clone(inputs))


def _reference_in(path: Path, op: str) -> Callable[..., Any]:
    """The function that is named like the file or the operator, or else the only public one."""
    module = user_code.load_module(path)
    functions = inspect.getmembers(module, inspect.isfunction)
    own = {name: each for name, each in functions if each.__module__ == module.__name__ and name[0] != "_"}
    named = [name for name in (path.stem, f"{op}_golden", op) if name in own]
    if not named and len(own) != 1:
        raise UserError(f"call its function {path.stem}")
    return own[(named or list(own))[0]]
