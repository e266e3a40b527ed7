"""The adversarial runner: its report, the information barrier, and inspection tensors."""

import json

import pytest
from editing import edit
from schema_check import checked

from pypto_op.cli.adversarial import main

pytestmark = pytest.mark.slow

SECRET = "hush"
FIELDS = {
    *("op_name", "impl_file", "up_to_module", "total_modules", "status", "cases_total", "cases_passed", "checks"),
    *("id", "level", "precision_checked", "all_close", "per_tensor", "name", "max_abs_diff", "max_rel_diff"),
    *("first_failure", "case_id", "failing_module_boundary", "failure_category", "summary"),
    *("run_mode", "versions", "schema_version"),
}


@pytest.fixture
def evaluate(call):
    def run(folder, *flags, impl="demo_impl.py"):
        code, text = call(main, "--impl", folder / impl, "--levels", "L1", *flags)
        return code, text, checked((folder / "eval/evaluation_report.json").read_text(), "evaluation_report")

    return run


def keys(value):
    if isinstance(value, dict):
        return set(value).union(*(keys(item) for key, item in value.items() if key != "versions"))
    return set().union(*map(keys, value)) if isinstance(value, list) else set()


def test_a_stage_passes_by_its_own_golden(new_op, evaluate):
    code, text, report = evaluate(new_op("attention"), "--up-to-module", "2", impl="modules/demo_module12_impl.py")
    assert (code, "[PRECISION_PASS]" in text, report["status"], report["first_failure"]) == (0, True, "PASS", None)
    assert (report["up_to_module"], report["total_modules"], report["cases_passed"]) == (2, 3, 1)
    assert [each["name"] for each in report["checks"][0]["per_tensor"]] == ["row_max", "row_sum"]


def test_a_wrong_kernel_gets_its_first_boundary_and_only_the_allowed_fields(new_op, evaluate):
    folder = new_op("attention")
    for name in ("demo_impl.py", "modules/demo_module12_impl.py"):
        edit(folder / name, "old_sum * rescale", "old_sum")
    code, text, report = evaluate(folder)
    failure = report["first_failure"]
    assert (code, failure["failing_module_boundary"], failure["failure_category"]) == (1, 2, "precision")
    assert keys(report) == FIELDS
    assert "[PRECISION_FAIL]" in text
    assert "." not in failure["summary"], "it holds counts, and no value"


@pytest.mark.parametrize(
    ("file", "old", "new", "category"),
    [
        ("demo_golden.py", "    scores =", f"    raise ValueError(f'{SECRET} {{x}}')\n    scores =", "infra"),
        ("demo_golden.py", "    scores =", f"    {SECRET} {SECRET}\n    scores =", "infra"),
        ("eval/test_inputs.py", "    return", f"    raise KeyError('{SECRET}')\n    return", "infra"),
        ("demo_impl.py", "    y = torch", f"    raise ValueError(f'{SECRET} {{x}}')\n    y = torch", "runtime"),
        ("demo_impl.py", "    y = torch", f"    raise type('{SECRET}', (Exception,), {{}})\n    y = torch", "runtime"),
        ("demo_impl.py", "    return y", f"    print('{SECRET}', x)\n    return y[:1]", "structural"),
    ],
)
def test_no_exception_or_printed_text_passes_the_barrier(new_op, evaluate, file, old, new, category):
    folder = new_op("reduction")
    edit(folder / file, old, new)
    code, text, report = evaluate(folder)
    assert (code != 0, report["first_failure"]["failure_category"]) == (True, category)
    for leak in (SECRET, "tensor(", "Traceback", "demo_golden"):
        assert leak not in text + json.dumps(report)


def test_a_mistake_replaces_an_earlier_pass(new_op, evaluate):
    folder = new_op("reduction")
    assert evaluate(folder)[0] == 0
    code, text, report = evaluate(folder, "--case", "L1_typcal")
    assert (code, report["status"], "Did you mean" in text) == (2, "ERROR", True)


def test_the_self_test_finds_goldens_that_do_not_compose(new_op, call):
    folder = new_op("attention")
    assert call(main, folder, "--self-test", "--levels", "0")[0] == 0
    edit(folder / "modules/demo_module123_golden.py", "acc / row_sum", "acc")
    code, text = call(main, folder, "--self-test", "--levels", "0")
    assert (code, "module 3" in text, "[PRECISION_" in text) == (1, True, False)
    assert not (folder / "eval/evaluation_report.json").exists()


INSPECT = """

def module_2_inspect(q, k, v, gate, beta):
    decays = [torch.exp(chunk.sum(0, keepdim=True)) for chunk in gate.split(CHUNK)]
    return {"chunk_decay": torch.cat(decays)}
"""


def test_an_inspection_tensor_gives_the_iteration_at_which_drift_begins(new_op, evaluate):
    folder = new_op("scan")
    impl, golden = folder / "demo_impl.py", folder / "demo_golden.py"
    code, text, _ = evaluate(folder, "--inspect", "chunk_decay")
    assert (code, "needs a function module_3_inspect" in text) == (2, True)

    golden.write_text(golden.read_text() + INSPECT)
    buffer = "inspection_chunk_decay"
    edit(impl, "    chunk: int,\n", f"    {buffer}: pypto.Tensor(),\n    chunk: int,\n    inspects: bool,\n")
    store = f"if inspects:\n            pypto.assemble(chunk_decay, [i, 0], {buffer})\n        "
    edit(impl, "state[:] = new_state", store + "state[:] = new_state")
    edit(impl, "chunk: int = 32,", f"chunk: int = 32,\n    {buffer}=None,")
    edit(
        impl,
        "final_state, chunk,",
        f"final_state, gate if {buffer} is None else {buffer}, chunk, {buffer} is not None,",
    )
    edit(impl, "load(gate, start,", "load(gate, start.min(chunk),")
    code, _, report = evaluate(folder, "--inspect", "chunk_decay")
    assert (code, report["first_failure"]["drift_onset_iter"]) == (1, 2)
    assert [each["all_close"] for each in report["checks"][0]["inspection"]["per_iter"]] == [True, True, False, False]
    assert "inspection" not in evaluate(folder)[2]["checks"][0]
