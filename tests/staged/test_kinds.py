"""The attention and scan kinds as they are generated, and with a bug seeded in each module."""

import pytest
from editing import edit
from staged_bugs import BUGS

from pypto_op.report.console import first_problem
from pypto_op.spec.folder import find_operator
from pypto_op.spec.python_source import read_source
from pypto_op.spec.stage_source import production_form
from pypto_op.spec.stages import read_staging
from pypto_op.verification.selection import Selection

pytestmark = pytest.mark.slow

KINDS = ["attention", "scan"]
# The tests of bisect show that every one of BUGS fails.
ONE_BUG_A_MODULE = {f"{bug.kind} {bug.module}": bug[:4] for bug in BUGS.values()}


@pytest.mark.parametrize(("kind", "dtype"), [("attention", "float16"), ("attention", "bfloat16"), ("scan", "bfloat16")])
def test_every_stage_passes_in_order(new_op, verify_op, kind, dtype):
    (result,) = verify_op(new_op(kind, dtype), levels=(1,)).operators
    assert result.status == "pass", first_problem(result)
    assert [target.name for target in result.targets] == ["demo_module1", "demo_module12", "demo_module123", "demo"]
    assert result.notes == []


@pytest.mark.parametrize("kind", KINDS)
def test_the_production_kernel_passes_every_derived_case(new_op, runner, kind):
    operator = find_operator(new_op(kind))
    result = runner.verify_target(operator, operator.target, Selection(full=True))
    assert [(case.id, case.message) for case in result.cases if case.status != "pass"] == []
    assert sum(case.derived for case in result.cases) > 20


@pytest.mark.parametrize("kind", KINDS)
def test_each_stage_is_one_kernel_and_the_last_is_the_impl(new_op, kind):
    operator = find_operator(new_op(kind))
    staging = read_staging(operator)
    assert [read_source(stage.impl).jit_count for stage in staging.stages.values()] == [1, 1, 1]
    assert production_form(operator, staging.last, staging.last.impl.read_bytes()) == operator.impl.read_bytes()


def test_every_stage_gets_the_cancelling_inputs_and_names_its_own_tensors(new_op, verify_op):
    (result,) = verify_op(new_op("scan"), levels=(5,)).operators
    assert result.status == "pass"
    assert all("within the 1e-05 asked for" in case.notes[0] for case in result.cases)
    assert [[leaf.name for leaf in case.leaves] for case in result.cases] == [
        ["q_unit", "k_unit"],
        ["delta", "final_state"],
        ["out", "final_state"],
        ["out", "final_state"],
    ]


@pytest.mark.parametrize(("kind", "module", "old", "new"), ONE_BUG_A_MODULE.values(), ids=ONE_BUG_A_MODULE)
def test_a_seeded_bug_is_named_by_its_module(new_op, verify_op, kind, module, old, new):
    folder = new_op(kind)
    kernels = [path for path in folder.rglob("*_impl.py") if old in path.read_text()]
    for path in kernels:
        edit(path, old, new)
    (result,) = verify_op(folder, levels=(1,)).operators
    assert (result.status, result.failing_module_boundary) == ("fail", module)
    assert [target.status for target in result.targets] == ["pass"] * (module - 1) + ["fail"]
    assert f"(module {module})" in first_problem(result)


def test_passing_stages_do_not_excuse_a_wrong_production_kernel(new_op, verify_op):
    folder = new_op("attention")
    edit(folder / "demo_impl.py", "old_sum * rescale", "old_sum")
    (result,) = verify_op(folder, levels=(1,)).operators
    assert [target.status for target in result.targets] == ["pass", "pass", "pass", "fail"]
    assert result.status == "fail"
    lines = (folder / "demo_impl.py").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "row_sum[:]" in text)
    (note,) = result.notes
    assert f"demo_impl.py:{line} differs" in note
    assert note.endswith("came in with module 2 (online_softmax)")
