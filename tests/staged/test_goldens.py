"""Goldens that break their contracts, or that disagree, give no verdict."""

import pytest
from editing import edit

from pypto_op.spec.memory import Memory

INTERFACES = "eval/module_interfaces.yaml"
LAST = "modules/demo_module123_golden.py"

# The file and its edit, the boundary that is named, and the complaint.
FAULTS = {
    "shape": (INTERFACES, "shape: [M, N]", "shape: [N, M]", 1, "returns float32[5, 7], but"),
    "dtype": (INTERFACES, "[M, N], dtype: float32", "[M, N], dtype: bf16", 1, "declares scores bfloat16[M, N]"),
    "count": ("modules/demo_module12_golden.py", ", torch.cat(sum_blocks)", "", 2, "breaks its contract"),
    "input shape": (INTERFACES, "k, shape: [N, D]", "k, shape: [M, D]", None, "that input is float32[7, 64]"),
    "input dtype": (INTERFACES, "k, shape: [N, D], dtype: float32", "k, dtype: int32", None, "declares k int32"),
    "input name": (INTERFACES, "name: v,", "name: value,", None, "the golden has no input 'value'"),
    "composition": (LAST, "acc / row_sum", "acc / row_sum * 1.01", 3, "the goldens do not compose"),
    "composition on a further shape": (LAST, "acc * rescale", "acc", 3, "L0_smoke@M=100,N=150 with seed 1"),
    "reference": ("demo_reference.py", "** -0.5", "** -0.4", None, "demo_golden does not match"),
}


@pytest.mark.parametrize(("file", "old", "new", "boundary", "complaint"), FAULTS.values(), ids=FAULTS)
def test_a_fault_stops_the_run_at_its_boundary(small_op, verify_op, file, old, new, boundary, complaint):
    folder = small_op("attention")
    edit(folder / file, old, new)
    run = verify_op(folder)
    (result,) = run.operators
    assert (run.exit_code, result.failing_module_boundary) == (2, boundary)
    assert complaint in result.error
    assert [target.module for target in result.targets] == list(range(1, boundary or 1))
    assert Memory(folder / "MEMORY.md").status["goldens_evidence"] == "failed"


def test_a_golden_that_raises_is_reported_at_its_own_stage(small_op, verify_op):
    folder = small_op("attention")
    edit(folder / "modules/demo_module12_golden.py", "q.shape[1]", "q.shape[7]")
    (result,) = verify_op(folder).operators
    assert (result.status, result.failing_module_boundary) == ("error", 2)
    assert result.cases[-1].site.file.endswith("demo_module12_golden.py")


def test_a_single_module_is_checked_against_its_original_too(small_op, verify_op):
    folder = small_op("reduction")
    original = folder / "demo_golden_original.py"
    original.write_text("def softmax(logits):\n    return logits.double().softmax(-1)\n")
    assert verify_op(folder).status == "pass"
    edit(original, "softmax(-1)", "softmax(0)")
    assert "demo_golden does not match" in verify_op(folder).operators[0].error


def test_a_reference_that_cannot_run_is_named_and_proves_nothing(small_op, verify_op, command):
    folder = small_op("reduction")
    (folder / "demo_reference.py").write_text("import a_library_of_the_model\n")
    (result,) = verify_op(folder).operators
    assert result.status == "pass"
    assert "demo_reference.py could not be run" in result.notes[0]
    assert "The goldens agree: not checked yet" in command("status", folder)[1]
