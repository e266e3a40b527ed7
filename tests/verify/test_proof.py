"""A pass needs a comparison that could have failed."""

import json

import pytest
import torch

from pypto_op.spec.fields import StatedTolerance
from pypto_op.worker.numerics.tolerance import Leniency, Policy

KERNEL = """
@jit
def kernel(x: Rows(), y: Rows(), scale: float = 1.0):
    for start, v in blocks(x):
        pypto.assemble({}, [start, 0], y)
"""
WRAPPER = "def bare_wrapper(x):\n    y = torch.empty_like(x)\n    {}\n    return y\n"


def with_cases(folder, *scales):
    cases = [{"id": str(each), "input": {"shape": [37, 64], "dtype": "float32"}, "scale": each} for each in scales]
    (folder / "test_cases.json").write_text(json.dumps(cases))
    return folder


@pytest.mark.parametrize(
    ("body", "golden", "code"),
    [
        ("v * 0.0", "x * 0", "golden_constant"),
        ("v * 0.0 + 3.0", "torch.full_like(x, 3)", "golden_constant"),
        ("v * 0.0 + 1.0", "torch.sigmoid(x + 17)", "golden_constant"),
        ("pypto.exp(pypto.abs(v) + 100.0)", "(x.abs() + 100).exp()", "golden_never_finite"),
    ],
)
def test_a_golden_of_one_value_proves_nothing_unless_it_is_meant(bare_op, first_case, body, golden, code):
    assert first_case(bare_op(KERNEL.format(body), golden)).reason.code == code
    assert first_case(bare_op(KERNEL.format(body), golden, spec="outputs: {y: {constant: true}}")).status == "pass"


def test_one_constant_case_stands_with_the_others(bare_op, verify_op):
    wrapper = WRAPPER.format("kernel(x, y, scale)").replace("(x):", "(x, scale):")
    folder = bare_op(KERNEL.format("v * scale") + wrapper, "def bare_golden(x, scale):\n    return x * scale\n")
    assert verify_op(with_cases(folder, 0.0, 2.0), case="0.0")
    assert verify_op(with_cases(folder, 0.0)).status == "error"


@pytest.mark.parametrize("result", ["x.prod(-1, keepdim=True)", "(x.float() ** 2 * -3 - 17).exp().half()"])
def test_the_skeleton_does_not_pass_on_a_golden_that_underflows(command, tmp_path, monkeypatch, result):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "product.py").write_text(f"def f(x):\n    return {result}\n")
    assert command("new", "rowprod", "--golden", "product.py", "--dtype", "float16")[0] == 0
    code, printed = command("verify", "rowprod")
    assert code == 2
    assert "everywhere, within the tolerance, in every case" in printed


@pytest.mark.parametrize("spec", [None, "inputs: {x: {shape: [37, 64]}}"])
def test_what_the_golden_changes_in_place_is_an_output(bare_op, first_case, spec):
    golden = "def bare_golden(x):\n    y = x + 1\n    x.mul_(2)\n    return y\n"
    case = first_case(bare_op(KERNEL.format("v + 1.0"), golden, spec=spec))
    assert case.status == "fail"
    assert "the golden changes the input x in place" in case.message


@pytest.mark.parametrize(
    ("number", "golden"),
    [
        ("1 / x.std().item()", "x * (1 / x.std())"),
        ("float(x.abs().max())", "x * x.abs().max()"),
        ("2.0 ** round(x.max().log2().item())", "x * 2 ** x.max().log2().round()"),
        ("max(x.flatten().tolist())", "x * x.max()"),
        ("float(x.numpy().max())", "x * x.max()"),
        ("float((x > 0).sum().item())", "x * (x > 0).sum()"),
    ],
)
def test_a_number_that_torch_computed_is_not_the_kernels(bare_op, first_case, number, golden):
    case = first_case(bare_op(KERNEL.format("v * scale") + WRAPPER.format(f"kernel(x, y, {number})"), golden))
    assert case.reason.code == "torch_maths"


@pytest.mark.parametrize(
    "line",
    [
        "assert x.abs().max().item() < 100; kernel(x, y, x[0, 0].item())",
        "print(x.mean()); kernel(x, y, float(x[0, 0]))",
    ],
)
def test_a_number_may_be_read_or_checked(bare_op, verify_op, line):
    assert verify_op(bare_op(KERNEL.format("v * scale") + WRAPPER.format(line), "x * x[0, 0]"))


@pytest.mark.parametrize("body", ["v", "v * 1.0"])
@pytest.mark.parametrize("line", ["kernel(x.flip(0), y)", "kernel(x, y); y = y.flip(0)"])
def test_torch_may_not_do_the_moving_round_a_copying_kernel(bare_op, first_case, body, line):
    assert first_case(bare_op(KERNEL.format(body) + WRAPPER.format(line), "x.flip(0)")).reason.code == "only_copied"


def test_a_copy_is_a_fair_operator_and_a_layout_change_is_the_wrappers(bare_op, verify_op):
    assert verify_op(bare_op(KERNEL.format("v"), "x.clone()"))
    assert verify_op(bare_op(KERNEL.format("v + 1.0") + WRAPPER.format("kernel(x.flip(0), y)"), "x.flip(0) + 1"))


@pytest.mark.parametrize(
    "line", ["y = x + 1", "y.copy_(x + 1)", "y = EARLY; y.copy_(x + 1)", "y = EARLY.copy_(x).add_(1)"]
)
def test_a_launch_at_import_is_no_launch_of_the_wrapper(bare_op, first_case, line):
    early = "EARLY = torch.empty(37, 64)\nkernel(torch.ones(37, 64), EARLY)\n"
    assert first_case(bare_op(KERNEL.format("v + 1.0") + early + WRAPPER.format(line))).reason.code == "no_kernel"


@pytest.mark.parametrize("basis", ["declared", "shape", "values"])
@pytest.mark.parametrize(("error", "is_excused"), [(0.01, True), (0.04, False)])
def test_noise_never_excuses_several_percent(basis, error, is_excused):
    expected = torch.linspace(1, 2, 64)
    noisy = Leniency(torch.full((64,), 0.05, dtype=torch.float64))
    judgement = Policy([StatedTolerance()], basis=basis).judge(expected * (1 + error), expected, lambda: noisy)
    assert (judgement.comparison.all_close and not judgement.is_meaningless) == is_excused


def test_noise_never_excuses_an_index():
    expected, tied = torch.arange(64), Leniency(torch.full((64,), torch.inf, dtype=torch.float64))
    assert Policy([], basis="values").judge(expected + 1, expected, lambda: tied).is_meaningless
