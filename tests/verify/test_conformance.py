"""CPU mode computes each operation as PyPTO's manual says that a device does."""

import msgspec
import pytest
from versions import PYPTO

from pypto_op.lint.api import api_for
from pypto_op.spec import conformance, device_limits
from pypto_op.verification.conformance import check_conformance

CASES = conformance.cases()
# CPU mode does not compute these, or their values are random.
WITHOUT_A_CASE = {"scaled_mm", "quant_mx", "uniform", "normal"}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_values(runner, case):
    owner, _, name = f"pypto.{case.operation}".rpartition(".")
    applies = case.is_for(PYPTO) and not api_for(PYPTO).lacks(owner, name)
    (check,) = check_conformance(runner, [case])
    assert check.status == ("ok" if applies else "skip"), check.detail


def test_each_operation_with_limits_has_a_case():
    assert set(device_limits.operations()) - {case.operation for case in CASES} == WITHOUT_A_CASE


def test_doctor_names_a_case_that_differs(command, monkeypatch):
    right = next(case for case in CASES if case.operation == "add")
    wrong = msgspec.structs.replace(right, name="add, mistyped", kernel=right.kernel.replace("add", "sub"))
    monkeypatch.setattr(conformance, "cases", lambda: [right, wrong])
    code, output = command("doctor", "--conformance")
    assert (code, "add, mistyped: pypto.sub" in output, "1 of 2 cases give" in output) == (1, True, True), output
