"""File checkpoints: pypto.pass_verify_save in the kernel against torch.save in the golden."""

import pytest
from editing import edit

FLAGS = ("--checkpoints", "--case", "L1_typical")


def add_after(path, statement, *lines):
    (line,) = (line for line in path.read_text().splitlines() if line.strip().startswith(statement))
    indent = line.removesuffix(line.lstrip())
    edit(path, line, f"\n{indent}".join([line, *lines]))


@pytest.fixture
def softmax(new_op):
    """The golden saves whole tensors, and the kernel a block in each iteration, the last of them short."""
    folder = new_op("reduction")
    saves = ['pypto.pass_verify_save(weights, "1_after_exp")', 'pypto.pass_verify_save(row_sum, "2_sum_$i", i=i)']
    add_after(folder / "demo_impl.py", "row_sum =", *saves, 'pypto.pass_verify_save(scores, "3_lonely")')
    saves = ['torch.save(weights, "golden_1_after_exp.pt")', 'torch.save(row_sum, "golden_sum.pt")']
    add_after(folder / "demo_golden.py", "row_sum =", *saves, 'torch.save(scores, "golden_stray.pt")')
    return folder


def test_every_iteration_is_compared_and_unmatched_names_are_listed(softmax, bisect, tmp_path):
    code, text, report = bisect(softmax, *FLAGS)
    assert code == 0, text
    assert [(value["name"], len(value["per_iter"])) for value in report["values"]] == [("1_after_exp", 7), ("2_sum", 7)]
    assert {each["name"]: each["side"] for each in report["unpaired"]} == {"3_lonely": "kernel", "stray": "golden"}
    assert list(tmp_path.rglob("*.pt")) == []


def test_the_first_wrong_checkpoint_is_named_with_its_heir(softmax, bisect):
    edit(softmax / "demo_impl.py", "[start, 0], valid", "[start.min(80), 0], valid")
    code, _, report = bisect(softmax, *FLAGS)
    assert (code, report["first_drift"]["name"], report["first_drift"]["iteration"]) == (1, "1_after_exp", 6)
    assert [value["status"] for value in report["values"]] == ["drifts", "inherits"]


def test_a_golden_that_saves_in_nested_loops(new_op, bisect):
    folder = new_op("attention")
    add_after(folder / "demo_impl.py", "weighted =", 'pypto.pass_verify_save(weighted, "1_weighted")')
    add_after(folder / "demo_golden.py", "weighted =", 'torch.save(weighted, "golden_1_weighted.pt")')
    assert bisect(folder, *FLAGS)[0] == 0
    edit(folder / "demo_impl.py", "rows_of(v, j * block,", "rows_of(v, j.min(1) * block,")
    code, _, report = bisect(folder, *FLAGS)
    assert (code, report["first_drift"]["iteration"]) == (1, 2)


def test_nothing_to_compare_is_an_error(new_op, bisect):
    folder = new_op("reduction")
    code, text, _ = bisect(folder, *FLAGS)
    assert (code, "nothing calls pypto.pass_verify_save" in text) == (2, True)
    add_after(folder / "demo_impl.py", "row_sum =", 'pypto.pass_verify_save(weights, "1_after_exp")')
    code, text, _ = bisect(folder, *FLAGS)
    assert (code, "nothing was compared" in text, "no drift" in text) == (2, True, False)
