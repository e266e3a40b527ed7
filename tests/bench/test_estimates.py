"""`bench` without an NPU, on PyPTO's real cost model. An estimate costs about a second."""

import json
from pathlib import Path

import pytest
from editing import edit
from schema_check import checked

from pypto_op.bench import candidates
from pypto_op.records.benchmark import BenchReport, read_report
from pypto_op.report.formats import as_json

pytestmark = pytest.mark.slow

RIVALS = """\
import torch
from demo_impl import demo_wrapper

def in_torch(x):
    return torch.softmax(x, -1)

def wrong(x):
    return demo_wrapper(x * 2)

def twice(x):
    demo_wrapper(x)
    return demo_wrapper(x)
"""


def test_estimates_are_labelled_ranked_and_only_for_what_passed(bench, new_op):
    impl = new_op() / "demo_impl.py"
    edit(impl, "    demo_kernel(x", "    really_ran(x")
    edit(impl, "def demo_kernel(", "def really_ran(")
    edit(impl, "(m + block - 1) // block", "(m + block - 1) // block if block < 32 else m // block")  # drops the tail
    Path("rivals.py").write_text(RIVALS)
    against = [f"--against=rivals.py:{name}" for name in ("in_torch", "wrong", "twice")]
    result = bench("demo", "--case", "L1_typical", "--sweep", "8,16,32", *against, "--json", "saved.json")
    checked(Path("saved.json").read_text(), "bench_report")

    assert (result.code, result.out.count("[PRECISION_PASS]")) == (0, 1), result.err
    assert "estimates from PyPTO's cost model, not measurements; good for ranking only" in result.out
    report = read_report(Path("saved.json"))
    assert (report.timing_method, report.run_mode, report.repeats) == ("cost_model", "cpu", 0)
    (case,) = report.cases
    own, smaller, broken, in_torch, wrong, twice = case.entries
    assert [entry.partition["block"] for entry in (own, smaller, broken)] == [16, 8, 32]
    assert (own.kernels, twice.kernels) == (["really_ran"], ["really_ran"] * 2)
    assert smaller.microseconds < own.microseconds == pytest.approx(twice.microseconds / 2)
    assert [entry.rank for entry in case.entries] == [2, 1, None, None, None, 3]
    assert [entry.status for entry in (broken, in_torch, wrong)] == ["incomparable", "not_timed", "incomparable"]
    assert "Not equal to tolerance" in broken.reason and "Not equal to tolerance" in wrong.reason
    assert not any(entry.microseconds or entry.traces for entry in (broken, in_torch, wrong))
    assert not any(entry.ratio or entry.samples for entry in case.entries)
    assert (case.flops, case.bytes, case.unit, case.dtype) == (5 * 100 * 128, 8 * 100 * 128, "vector", "float32")
    traces = [Path(trace) for entry in case.entries for trace in entry.traces]
    assert len(set(traces)) == 4
    for trace in traces:
        assert json.loads(trace.read_text())["traceEvents"]
        assert f"trace: {trace.relative_to(Path.cwd())}" in result.out


def test_a_matmul_is_held_to_the_cube_roof(bench, new_op):
    new_op("matmul", "bfloat16")
    result = bench("demo", "--levels", "0", "--plot", "roof.svg")
    assert result.code == 0, result.err
    assert "from estimates, so it is an estimate too" in result.out
    picture = Path("roof.svg").read_text()
    assert "cube, bfloat16: 363.7 TFLOP/s" in picture and "ESTIMATED" in picture


@pytest.mark.parametrize(("old", "new", "code"), [("weights / row_sum", "weights", 1), ("N = 128", "N = 1 / 0", 2)])
def test_nothing_is_timed_after_a_failure_and_earlier_times_are_replaced(bench, new_op, old, new, code):
    edit(new_op() / "demo_impl.py", old, new)
    Path("saved.json").write_bytes(as_json(BenchReport("device", "demo", "timed", "npu")))
    result = bench("demo", "--levels", "0", "--json", "saved.json")
    report = read_report(Path("saved.json"))
    assert (result.code, report.exit_code, report.cases) == (code, code, [])
    assert ("[PRECISION_FAIL]" in result.err) == (code == 1)
    assert " us" not in result.out and not Path("traces").exists()


def test_an_edit_after_verifying_voids_the_times(bench, new_op):
    new_op()
    Path("meddler.py").write_text('def f(x):\n    open("custom/demo/demo_impl.py", "a").write("#")\n    return x\n')
    result = bench("demo", "--levels", "0", "--against", "meddler.py:f")
    assert (result.code, result.out) == (2, "")
    assert "edited after it was verified" in result.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "name an operator"),
        (["demo", "--against", "rivals"], "FILE.py:FUNCTION"),
        (["demo", "--against", "nowhere.py:f"], "there is no file nowhere.py"),
        (["demo", "--sweep", "0,8"], "sizes above zero"),
        (["demo", "--sweep", "blok=8", "--levels", "0"], "Did you mean 'block'?"),
        (["demo", "--chip", "910B9"], "Did you mean '910B1'?"),
        (["demo", "--plot", "roof.gif"], ".png, .svg, .pdf"),
        (["demo", "--json", "custom/demo/SPEC.md"], "is not an earlier report"),
        (["--from", "custom/demo/eval/test_cases.json"], "is not a report"),
    ],
)
def test_bad_input(bench, new_op, arguments, words):
    new_op()
    result = bench(*arguments)
    assert (result.code, result.out) == (2, "")
    assert words in result.err and "Traceback" not in result.err


def test_a_sweep_varies_each_keyword_in_turn_or_every_combination_that_is_named():
    def sizes(*texts):
        swept = candidates.swept("op", candidates.read_sweep(texts), {"bm": 2, "bn": 8})
        return [tuple(candidate.partition.values()) for candidate in swept]

    assert sizes("") == [(1, 8), (4, 8), (8, 8), (2, 2), (2, 4), (2, 16), (2, 32)]
    assert sizes("bm=2,4", "bn=8,16") == [(2, 16), (4, 8), (4, 16)]
