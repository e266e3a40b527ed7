"""A generated operator states each fact once, and what it states is used."""

import json
import runpy

import pytest
from editing import edit

from pypto_op.scaffold.answers import kinds

RANDOM = "pypto_op.random_inputs(__file__, case)"
WIDTHS = {"matmul": ("K", 128), "attention": ("D", 64), "scan": ("D", 64)}


@pytest.mark.parametrize("kind", kinds())
def test_a_width_changes_in_one_line_of_the_spec_and_one_of_the_kernel(new_op, verify_op, command, kind):
    folder, (name, width) = new_op(kind), WIDTHS.get(kind, ("N", 128))
    edit(folder / "SPEC.md", f"{name} == {width}", f"{name} == 96")
    if name != "D":
        edit(folder / "demo_impl.py", f"{name} = {width}", f"{name} = 96")
    result = verify_op(folder, levels=0)
    assert result.passed and result.operators[0].notes == []
    assert {next(iter(case.input_shapes.values()))[-1] for case in result.operators[0].cases} == {96}
    assert command("lint", folder)[1].startswith("No findings")


@pytest.mark.slow
def test_so_does_the_width_of_an_operator_from_a_golden(tmp_path, monkeypatch, command, verify_op):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("def scale(x, weight):\n    return x * weight\n")
    assert command("new", "scale", "--golden", "mine.py", "--input", "x=M,72")[0] == 0
    folder = tmp_path / "custom/scale"
    edit(folder / "SPEC.md", "N == 72", "N == 96")
    edit(folder / "scale_impl.py", "N = 72", "N = 96")
    (case,) = verify_op(folder, levels=0).operators[0].cases
    assert (case.input_shapes, case.leaves[0].shape) == ({"x": [5, 96], "weight": [96]}, [5, 96])


def test_a_new_width_makes_the_evidence_stale(new_op, verify_op, command):
    folder = new_op()
    assert verify_op(folder).passed
    edit(folder / "SPEC.md", "N == 128", "N == 96")
    assert "demo_impl.py: stale" in command("status", folder)[1]


def test_make_inputs_works_on_a_case_as_the_file_has_it(new_op):
    folder = new_op("matmul", "bfloat16")
    module = runpy.run_path(str(folder / "eval/test_inputs.py"))
    case = json.loads((folder / "eval/test_cases.json").read_text())["test_cases"][0]
    inputs, again = module["make_inputs"](case), module["make_inputs"](case)
    assert list(inputs) == module["PRIMARY_INPUT_ORDER"] == ["x", "weight", "bias"]
    assert (list(inputs["x"].shape), str(inputs["x"].dtype)) == ([5, 128], "torch.bfloat16")
    assert inputs["x"].equal(again["x"])


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("[:, :64]", "the shape [5, 64] in case L0_smoke, but SPEC.md says [5, 128]"),
        ("[None]", "the shape [1, 5, 128]"),
        (".half()", "the dtype float16 in case L0_smoke, but SPEC.md says float32"),
        (" * 3", "but SPEC.md says that its range is [-1, 1]"),
    ],
)
def test_inputs_that_contradict_the_spec_are_refused(new_op, verify_op, change, said):
    folder = new_op()
    edit(folder / "SPEC.md", "x: {", "x: {range: [-1, 1], ")
    edit(folder / "eval/test_inputs.py", RANDOM, f"{{'x': {RANDOM}['x']{change}}}")
    result = verify_op(folder, levels=0)
    assert result.exit_code == 2 and said in result.operators[0].cases[0].message


def test_a_typical_shape_that_no_case_has_is_named_and_run_in_full(new_op, verify_op):
    folder = new_op()
    edit(folder / "SPEC.md", "[[100, N]]", "[[100, N], [200, N]]")
    assert verify_op(folder, levels=1).operators[0].notes == ["no case has SPEC.md's P0 shape (M=200); --full runs it"]
    (result,) = verify_op(folder, levels=1, full=True).operators
    assert [case.id for case in result.cases if case.status == "pass"] == ["L1_typical", "L1_typical@M=200"]


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        (
            "SPEC.md",
            "y: {shape: [M, N]",
            "y: {shape: [M, 1]",
            "y the shape [5, 128] in case L0_smoke, but SPEC.md says [5, 1]",
        ),
        ("SPEC.md", "y: {shape: [M, N], dtype: float32", "y: {shape: [M, N], dtype: int8", "but SPEC.md says int8"),
        ("SPEC.md", "[float32]", "[float16]", "SPEC.md claims float16, but the cases"),
        ("eval/test_cases.json", '"level": 0,', '"level": 0, "output": {"shape": [5, 64]},', "the case says [5, 64]"),
        ("eval/test_cases.json", '"level": 0,', '"level": 0, "output": {"dtype": "fp16"},', "the case says float16"),
    ],
)
def test_so_are_outputs_and_dtypes(new_op, command, file, old, new, said):
    folder = new_op()
    edit(folder / file, old, new)
    code, printed = command("verify", folder, "--levels", 0)
    assert code == 2 and said in " ".join(printed.split())


def test_make_inputs_cannot_outrank_a_parameter(new_op, verify_op):
    folder = new_op()
    edit(folder / "SPEC.md", "inputs:", "default_params: {eps: 0.5}\ninputs:")
    edit(folder / "demo_golden.py", "(x: torch.Tensor", "(x: torch.Tensor, eps=0.5")
    edit(folder / "eval/test_inputs.py", RANDOM, f"{{**{RANDOM}, 'eps': 1e-5}}")
    (case,) = verify_op(folder, levels=0).operators[0].cases
    assert "gives eps = 1e-05 in case L0_smoke, but SPEC.md says 0.5" in case.message


@pytest.mark.parametrize("shape", ["[100, 512]", "[2, 100, N]"])
def test_a_typical_shape_that_cannot_be_is_named(new_op, verify_op, shape):
    folder = new_op()
    edit(folder / "SPEC.md", "[[100, N]]", f"[{shape}]")
    (note,) = verify_op(folder, levels=0).operators[0].notes
    assert "does not fit its inputs and constraints" in note


def test_adopt_names_each_width_once(new_op, command):
    folder = new_op("matmul")
    for name in ("SPEC.md", "eval/test_cases.json", "eval/test_inputs.py"):
        (folder / name).unlink()
    assert command("adopt", folder)[0] == 0
    assert (folder / "SPEC.md").read_text().count("128") == 1


def test_a_code_block_that_would_swallow_the_log_is_named(new_op, command):
    folder = new_op()
    edit(folder / "MEMORY.md", "## Per-module verification log", "```\n## Per-module verification log")
    code, printed = command("verify", folder)
    assert code == 2 and "this code block is never closed" in printed
