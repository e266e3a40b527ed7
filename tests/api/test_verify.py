"""`pypto_op.verify`, as a user's program calls it."""

import json
import subprocess
import sys

import pytest
from editing import edit

import pypto_op


@pytest.fixture
def op(new_op, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return new_op()


def test_a_pass_is_returned_recorded_and_saved(op, verify_op, capsys):
    seen = []
    result = verify_op("demo", json="run.json", on_progress=lambda *counts: seen.append(counts))
    assert (result.passed, bool(result), result.exit_code, seen[-1]) == (True, True, 0, (5, 5))
    assert "correctness: cpu_ok" in (op / "MEMORY.md").read_text()
    (saved,) = json.loads((op.parents[1] / "run.json").read_text())["operators"]
    assert saved["targets"] == saved["subjects"] != []
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("new", "status", "code"), [("weights", "fail", "wrong_output"), ("absent", "error", "stopped")]
)
def test_anything_else_is_false_and_has_a_code(op, verify_op, new, status, code):
    edit(op / "demo_impl.py", "weights / row_sum", new)
    result = verify_op(op, case="L0_smoke")
    assert (result.passed, bool(result), result.status) == (False, False, status)
    assert [case.reason.code for case in result.operators[0].cases] == [code]


@pytest.mark.parametrize("levels", [3, "3", "L3", [3], ("l3",)])
def test_levels_are_read_in_any_form(op, verify_op, levels):
    assert [case.level for case in verify_op(all=True, levels=levels).operators[0].cases] == [3, 3]


@pytest.mark.parametrize(
    ("names", "options", "said"),
    [
        (["dmeo"], {}, "Did you mean 'demo'"),
        ([], {}, "name an operator"),
        (["demo"], {"run_mode": "npus"}, "Did you mean 'npu'"),
        (["demo"], {"timeout": 0}, "timeout must be a positive number"),
        (["demo"], {"jobs": "many"}, "jobs must be a positive number"),
        ([["demo"]], {}, "as a name or a path"),
        (["demo"], {"json": True}, "as a name or a path"),
        (["demo"], {"levels": 9}, "a level is 0 to 5"),
        (["demo"], {"json": "Makefile"}, "not an earlier report"),
    ],
)
def test_a_wrong_argument_is_named(op, names, options, said):
    with pytest.raises(pypto_op.UserError, match=said):
        pypto_op.verify(*names, **options)


def test_a_second_call_uses_the_same_server_and_sees_an_edit(op, verify_op):
    edit(op / "demo_golden.py", "import torch", "import os, torch; print(os.getppid())")
    first = verify_op(op, levels=0, verbose=True)
    edit(op / "demo_impl.py", "weights / row_sum", "weights * row_sum")
    second = verify_op(op, levels=0, verbose=True)
    assert (first.status, second.status) == ("pass", "fail")
    assert len({run.operators[0].cases[0].output.split()[0] for run in (first, second)}) == 1


@pytest.mark.slow
def test_the_front_process_never_imports_torch(op):
    program = """
import sys, pypto_op
from pypto_op.cli.main import main
assert pypto_op.verify("demo", levels=0).passed
for words in (["bisect", "demo"], ["bench", "demo", "--levels", "0"], ["status", "demo"], ["lint"], ["adopt", "demo"]):
    assert main(words) == 0
assert not {"torch", "numpy", "pypto"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
