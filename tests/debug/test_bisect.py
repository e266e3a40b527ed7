"""`pypto-op bisect` with no help from the author."""

import shutil
from pathlib import Path

import pytest
from editing import edit
from staged_bugs import BUGS
from style_bugs import STYLE_BUGS, STYLES, write_style

pytestmark = pytest.mark.slow

TYPICAL = ("--case", "L1_typical")


def place(report):
    return report["first_drift"] and (report["first_drift"]["name"], report["first_drift"]["iteration"])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("bug", BUGS.values(), ids=BUGS)
def test_a_seeded_bug_is_named_by_variable_iteration_and_module(new_op, bisect, bug):
    folder = new_op(bug.kind)
    edit(folder / "demo_impl.py", bug.old, bug.new)
    code, text, report = bisect(folder, *TYPICAL)
    assert (code, place(report), report["first_drift"]["module"]) == (1, (bug.variable, bug.iteration), bug.module)
    line = (folder / "demo_impl.py").read_text().splitlines()[report["first_drift"]["line"] - 1].strip()
    assert line.startswith(bug.variable)
    assert line in text


@pytest.mark.parametrize(("style", "old", "new", "variable", "iteration"), STYLE_BUGS.values(), ids=STYLE_BUGS)
def test_a_bug_in_a_kernel_of_another_style(tmp_path, bisect, style, old, new, variable, iteration):
    folder = write_style(tmp_path, style)
    edit(folder / f"{style}_impl.py", old, new)
    code, _, report = bisect(folder)
    assert (code, place(report)) == (1, (variable, iteration))


@pytest.mark.parametrize("name", [*STYLES, "attention", "scan", "matmul"])
def test_a_correct_kernel_has_no_drift_and_keeps_its_files(tmp_path, new_op, bisect, name):
    folder = write_style(tmp_path, name) if name in STYLES else new_op(name, "bfloat16")
    before = contents(folder)
    code, text, report = bisect(folder, *(() if name in STYLES else TYPICAL))
    assert (code, report["first_drift"], "no drift" in text) == (0, None, True)
    assert {value["status"] for value in report["values"]} == {"matches"}
    assert sum(not value["is_output"] for value in report["values"]) >= 2
    assert contents(folder) == before


def test_heirs_and_unpaired_values_are_told_from_the_origin_and_drawn(new_op, bisect, tmp_path):
    folder, picture = new_op("attention"), tmp_path / "drift.svg"
    edit(folder / "demo_impl.py", "old_sum * rescale", "old_sum")
    _, text, report = bisect(folder, "--plot", picture)
    assert report["case"] == "L1_typical"
    wrong = {value["name"]: value["status"] for value in report["values"] if value["status"] != "matches"}
    assert wrong == {"row_sum": "drifts", "attended": "inherits", "out": "inherits"}
    assert "not paired (the golden has no such name): old_max, old_sum, old_acc" in text
    assert "row_sum drifts first" in picture.read_text()


def test_a_small_error_is_found_before_a_16_bit_output(new_op, bisect):
    folder = new_op("attention", "bfloat16")
    edit(folder / "demo_impl.py", "d**-0.5", "d**-0.49")
    assert place(bisect(folder, *TYPICAL)[2]) == ("scores", 0)


def test_a_mask_that_is_transposed_by_mistake_is_the_origin(new_op, bisect):
    folder = new_op("scan")
    edit(folder / "demo_impl.py", "pypto.ge(row, col)", "pypto.le(row, col)")
    assert place(bisect(folder, *TYPICAL)[2]) == ("causal", 0)


def test_a_read_past_the_end_is_named_though_the_interpreter_stops(new_op, bisect):
    folder = new_op("attention")
    edit(folder / "demo_impl.py", "(n - j * block).min(block)", "block")
    code, _, report = bisect(folder, *TYPICAL)
    assert (code, place(report)) == (1, ("k_block", 2))


def test_a_stage_is_looked_into_when_only_it_is_wrong(new_op, bisect):
    folder = new_op("attention")
    edit(folder / "modules/demo_module12_impl.py", "old_sum * rescale", "old_sum")
    report = bisect(folder, *TYPICAL)[2]
    assert (report["target"], place(report)) == ("demo_module12", ("row_sum", 1))


def test_without_a_shared_name_only_the_outputs_are_spoken_of(new_op, bisect):
    folder = new_op("reduction")
    (folder / "demo_golden.py").write_text("def demo_golden(x):\n    return x.softmax(-1)\n")
    code, text, _ = bisect(folder, *TYPICAL)
    assert (code, "no drift" in text, "no value inside the kernel" in text) == (0, False, True)
    edit(folder / "demo_impl.py", "weights / row_sum", "weights * row_sum")
    code, text, report = bisect(folder, *TYPICAL)
    assert (code, place(report)) == (1, ("y", 0))
    assert "could not be compared: scores (line 25)" in text


def test_a_kernel_that_does_not_compile_is_an_error(new_op, bisect):
    folder = new_op("reduction")
    edit(folder / "demo_impl.py", "pypto.exp(", "pypto.expo(")
    code, text, report = bisect(folder, *TYPICAL)
    assert (code, report["status"], "expo" in text, "no drift" in text) == (2, "error", True, False)


@pytest.mark.parametrize(("flag", "name"), [("--json", "notes.json"), ("--plot", "photo.png")])
def test_a_users_file_is_not_overwritten(new_op, command, tmp_path, flag, name):
    (tmp_path / name).write_text("mine")
    assert command("bisect", new_op(), flag, tmp_path / name)[0] == 2
    assert (tmp_path / name).read_text() == "mine"


def test_a_kernel_in_another_encoding_is_read_as_python_reads_it(new_op, bisect):
    impl = new_op() / "demo_impl.py"
    source = impl.read_text().replace("scores - row_max)", "scores * row_max)  # décalé")
    impl.write_text(f"# coding: latin-1\n{source}", encoding="latin-1")
    code, said, report = bisect(impl.parent, *TYPICAL)
    assert (code, report["first_drift"]["name"], "# décalé" in said) == (1, "weights", True)


def test_a_value_that_the_golden_only_lays_out_differently_is_not_blamed(tmp_path, command):
    folder = shutil.copytree(Path(__file__).parents[2] / "examples/paged_attention", tmp_path / "paged_attention")
    edit(folder / "paged_attention_impl.py", "acc * rescale + ", "acc + ")
    code, output = command("bisect", folder, "--run_mode", "cpu")
    assert code == 1
    assert "(the golden has the same values in another layout): k, v" in output
    assert "first drift: acc at" in output

    edit(folder / "paged_attention_impl.py", "v_cache, [PAGE, D], [start, h * D]", "v_cache, [PAGE, D], [start, 0]")
    assert "first drift: v at" in command("bisect", folder, "--run_mode", "cpu")[1]
