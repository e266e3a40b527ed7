"""What the user states is checked, or refused by name."""

import json
import shutil

import pytest
from editing import edit

from pypto_op.spec.folder import all_operators

PLUS_ONE = """
@jit
def kernel(x: Rows(), y: Rows()):
    for start, v in blocks(x):
        pypto.assemble(v + 1.0, [start, 0], y)
"""
MASKED = "import torch\ndef make_inputs(case):\n    return {'x': torch.randn(37, 64), 'mask': torch.randn(37, 64)}\n"


def problem(run):
    (operator,) = run.operators
    return operator.error or next(case.message for case in operator.cases if case.status != "pass")


@pytest.mark.parametrize(
    "golden",
    [
        "def bare_golden(x, bias=None):\n    return x + 1\n",
        "def bare_golden(x, **ignored):\n    return x + 1\n",
    ],
)
def test_a_tensor_that_reaches_nobody_is_refused(bare_op, verify_op, golden):
    folder = bare_op(PLUS_ONE, golden)
    (folder / "test_inputs.py").write_text(MASKED)
    assert "neither the golden nor the wrapper takes the input 'mask'" in problem(verify_op(folder))


def test_keywords_get_the_other_inputs(bare_op, verify_op):
    folder = bare_op(PLUS_ONE, "def bare_golden(x, **more):\n    return x + 1 + more.get('mask', 0)\n")
    assert verify_op(folder)
    (folder / "test_inputs.py").write_text(MASKED)
    assert verify_op(folder).status == "fail"


def test_a_parameter_that_reaches_nobody_is_refused(bare_op, verify_op):
    assert "takes the input 'temperature'" in problem(verify_op(bare_op(PLUS_ONE, params={"temperature": 2.0})))


def test_a_default_that_reaches_nobody_is_remarked_on(bare_op, first_case):
    (note,) = first_case(bare_op(PLUS_ONE, spec="default_params: {eps: 0.1}")).notes
    assert note.startswith("'eps' is stated, but neither")


def test_a_default_reaches_a_wrapper_whose_golden_lacks_it(bare_op, verify_op):
    wrapper = (
        "def bare_wrapper(x, rows=37):\n    y = torch.zeros_like(x)\n    kernel(x[:rows], y[:rows])\n    return y\n"
    )
    assert verify_op(bare_op(PLUS_ONE + wrapper))
    assert verify_op(bare_op(PLUS_ONE + wrapper, spec="default_params: {rows: 16}")).status == "fail"


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"spec": "outputs: {y: {shape: [37, 7]}}"}, "the shape [37, 64] in case only, but SPEC.md says [37, 7]"),
        ({"spec": "outputs: {y: {dtype: int8}}"}, "SPEC.md says int8"),
        ({"spec": "outputs: {y: {shape: [37, 64]}, z: {shape: [37]}}"}, "SPEC.md declares y, z, but"),
        ({"spec": "outputs: {y: {shape: [K, K]}}"}, "SPEC.md says [37, 37]"),
        ({"output": {"atol": 1e-7}}, "atol is not read here"),
        ({"input": {"shape": [37, 64], "range": [1, 2]}}, "takes the input 'range'"),
        ({"output": {"shape": [37, 32]}}, "the case says [37, 32]"),
        ({"output": {"y": {"dtype": "float16"}}}, "the case says float16"),
        ({"output": {"y_shape": [37, 64], "z_shape": [37]}}, "declares y, z, but"),
        ({"atol": 1e-3, "tolerance": {"atol": 1e-6}}, "atol is 0.001, but tolerance.atol is 1e-06"),
    ],
)
def test_a_declaration_that_the_run_contradicts(bare_op, verify_op, stated, message):
    assert message in problem(verify_op(bare_op(PLUS_ONE, **stated)))


def test_the_keys_of_a_returned_mapping_are_held_to_the_signature(bare_op, verify_op):
    wrapper = "def bare_wrapper(x):\n    y = torch.empty_like(x)\n    kernel(x, y)\n    return {'y': y}\n"
    folder = bare_op(PLUS_ONE + wrapper, "{'y': x + 1}", spec="outputs: {y: {dtype: int8}}")
    assert "SPEC.md says int8" in problem(verify_op(folder))


def test_an_input_under_another_name_is_held_to_the_signature(bare_op, verify_op):
    folder = bare_op(PLUS_ONE, spec="inputs: {logits: {range: [0, 1]}}")
    (folder / "test_inputs.py").write_text(
        "import torch\ndef make_inputs(case):\n    return {'x': torch.randn(37, 64)}\n"
    )
    assert "its range is [0, 1]" in problem(verify_op(folder))


@pytest.mark.parametrize(
    ("tolerance", "line"),
    [
        ("{rtol: 0.09, atol: 0}", "warning: only: output: rtol=0.09, atol=0 is far looser than the usual 1e-05, and"),
        ("{rtol: 0.09, atol: 0, reason: a fast exp}", "the reason given: a fast exp"),
    ],
)
def test_a_loose_tolerance_is_shown_beside_the_pass(bare_op, command, tolerance, line):
    code, printed = command("verify", bare_op(PLUS_ONE, "(x + 1) * 1.08", spec=f"tolerance: {tolerance}"))
    assert code == 0
    assert line in printed
    assert printed.endswith("; at a loosened tolerance\n")


def test_a_customary_tolerance_is_not_remarked_on(bare_op, first_case):
    assert not first_case(bare_op(PLUS_ONE, rtol=3e-3, atol=3e-3)).notes


@pytest.mark.parametrize("name", ["spec.md", "Spec.MD"])
def test_the_manifest_is_read_in_any_letter_case(bare_op, verify_op, name):
    folder = bare_op(PLUS_ONE, "(x + 1) * 1.000005", spec="tolerance: {rtol: 1e-6, atol: 1e-9}")
    (folder / "SPEC.md").rename(folder / name)
    assert verify_op(folder).status == "fail"


@pytest.mark.parametrize(
    "name",
    [
        "SPEC.md.txt",
        "SPECS.md",
        "bare_SPEC.md",
        "SPEC (1).md",
        "eval/SPEC.md",
        "eval/test_input.py",
        "evals/test_inputs.py",
    ],
)
def test_a_file_that_stands_in_place_of_ours_is_refused(bare_op, verify_op, name):
    folder = bare_op(PLUS_ONE)
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text("")
    assert f"{name} is not read; if it is meant to be, rename it" in problem(verify_op(folder))


def test_a_second_file_of_cases_is_remarked_on(new_op, verify_op):
    folder = new_op()
    (folder / "test_cases.json").write_text(json.dumps([{"id": "mine"}]))
    assert "demo/test_cases.json is not read, since" in verify_op(folder, levels=(0,)).operators[0].notes[0]


def test_a_suite_needs_no_other_file_of_cases(bare_op, verify_op, tmp_path):
    folder = bare_op(PLUS_ONE)
    run = verify_op(folder, suite=(folder / "test_cases.json").rename(tmp_path / "suite.json"))
    assert run, problem(run)


def test_operators_may_be_grouped_in_folders(new_op, verify_op, tmp_path, monkeypatch):
    folder = new_op()
    nested = shutil.copytree(folder, tmp_path / "custom/norms/bad")
    (tmp_path / "custom/shared.py").write_text("ONE = 1.0\n")
    edit(nested / "demo_impl.py", "import pypto\n", "import pypto\nimport shared\n")
    edit(nested / "demo_impl.py", "weights / row_sum", "weights * row_sum")
    assert [operator.path for operator in all_operators(tmp_path)] == [folder, nested]
    monkeypatch.chdir(tmp_path)
    assert verify_op("bad", levels=(0,)).status == "fail"


def test_a_kernel_saved_as_gbk_is_told_its_encoding(bare_op, verify_op):
    impl = bare_op(PLUS_ONE) / "bare_impl.py"
    impl.write_bytes("# 中文\n".encode("gbk") + impl.read_bytes())
    assert "save it as UTF-8" in problem(verify_op(impl.parent))
