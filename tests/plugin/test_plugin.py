"""The pytest plugin, through its entry point."""

import contextlib
import json
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from editing import edit
from standins.ascend import Host, write

from pypto_op.files import cache_dir
from pypto_op.host import claims

pytestmark = pytest.mark.slow

PYTEST = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", "-p", "no:cacheprovider"]
CASES = ["L0_smoke", "L1_typical", "L2_whole_blocks", "L3_one_row", "L3_one_row_tail"]
LOADED = "import sys\ndef pytest_unconfigure():\n    print('loaded:', *sorted(sys.modules))\n"


def run(workspace, *arguments):
    command = [*PYTEST, "--junitxml=report.xml", *arguments]
    result = subprocess.run(command, cwd=workspace, capture_output=True, text=True, timeout=300)
    result.outcomes = {}
    for case in ElementTree.parse(workspace / "report.xml").iter("testcase"):
        found = [f"{child.tag}: {child.get('message')}" for child in case if child.tag != "properties"]
        result.outcomes[case.get("classname").split(".")[1] + " " + case.get("name")] = "".join(found) or "passed"
    return result


def keep_cases(op, *sizes):
    cases = [{"id": f"M{rows}", "level": 0, "shape": {"M": rows, "N": 128}, "dtype": "float32"} for rows in sizes]
    (op / "eval/test_cases.json").write_text(json.dumps({"test_cases": cases}))
    return op


def test_it_is_inert_in_another_project(tmp_path):
    write(tmp_path / "conftest.py", LOADED + "def pytest_addoption(parser):\n    parser.addoption('--run_mode')\n")
    write(tmp_path / "some/tests/test_inputs.py", "def test_mine():\n    pass\n")
    write(tmp_path / "some/tests/test_cases.json", "[]")
    result = run(tmp_path, "--run_mode=x")
    assert (result.returncode, result.outcomes) == (0, {"tests test_mine": "passed"})
    loaded = result.stdout.partition("loaded:")[2].split()
    ours = [name for name in loaded if name.startswith(("pypto", "torch"))]
    assert ours == [
        "pypto_op",
        "pypto_op.pytest_plugin",
        "pypto_op.pytest_plugin.hooks",
        "pypto_op.spec",
        "pypto_op.spec.layout",
    ]
    assert "pypto-op:" not in result.stdout


def test_collecting_lists_each_case_once_without_torch(new_op, tmp_path):
    script = new_op() / "test_demo.py"
    script.write_text(script.read_text() + "\ndef test_of_my_own():\n    assert check\n")
    (new_op(name="older") / "test_older.py").unlink()
    write(tmp_path / "service/storage_impl.py")
    write(tmp_path / "conftest.py", LOADED)

    def collected(*arguments):
        result = subprocess.run([*PYTEST, "--co", "-q", *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout
        assert "torch" not in result.stdout.partition("loaded:")[2].split()
        return sorted(line for line in result.stdout.splitlines() if "::" in line)

    expected = [f"custom/demo/test_demo.py::{name}" for name in [*CASES, "test_of_my_own"]]
    assert collected() == expected + [f"custom/older/eval/test_cases.json::{name}" for name in CASES]
    chosen = ["custom/demo/test_demo.py::L0_smoke", "custom/demo/test_demo.py::test_demo_l1"]
    assert collected(*chosen) == chosen


def test_only_a_match_passes(runner, new_op, tmp_path):
    right = keep_cases(new_op(name="right"), 0, 5)
    write(right / "helper.py")
    memory = (right / "MEMORY.md").read_text()
    keep_cases(new_op(name="empty"), 0)
    edit(keep_cases(new_op(name="tail"), 16, 17) / "tail_impl.py", "(m + block - 1) // block", "m // block")
    edit(keep_cases(new_op(name="crash"), 5) / "crash_impl.py", "N = 128", "import os; os._exit(0)")
    edit(keep_cases(new_op(name="skips"), 5) / "skips_impl.py", "N = 128", "import unittest; raise unittest.SkipTest")
    edit(keep_cases(new_op(name="thief"), 5) / "thief_impl.py", "N = 128", "import helper; N = 128")
    write(new_op(name="spec") / "eval/test_cases.json", "{")
    result = run(tmp_path, "--pypto-run-mode=cpu")

    expected = {
        "right M0": "passed",
        "right M5": "passed",
        "tail M16": "passed",
        "tail M17": "failure: Failed: wrong result: .*Not equal to tolerance",
        "empty M0": "failure: Failed: no verdict: .*no value was compared",
        "crash M5": "failure: Failed: no verdict: .*before it gave a result",
        "skips M5": "failure: Failed: no verdict: .*SkipTest",
        "thief M5": "failure: Failed: no verdict: .*No module named 'helper'",
        "spec all cases": "failure: Failed: no verdict: .*not valid JSON",
    }
    assert (result.returncode, result.outcomes.keys()) == (1, expected.keys()), result.stdout
    for name, pattern in expected.items():
        assert re.match(pattern, result.outcomes[name], re.DOTALL), result.outcomes[name]
    assert "verify tail --case M17" in result.stdout
    assert "pypto-op: 3 passed on PyPTO's CPU interpreter" in result.stdout
    assert (right / "MEMORY.md").read_text() == memory


def test_sim_mode_passes_nothing(new_op, tmp_path):
    keep_cases(new_op(), 5)
    result = run(tmp_path, "--pypto-run-mode=sim")
    assert result.outcomes == {"demo M5": "skipped: sim mode: compiled; values not checked"}


def test_an_item_covers_the_stages_and_full_adds_the_derived_cases(runner, new_op, tmp_path):
    staged = new_op("attention", name="staged")
    edit(staged / "modules/staged_module1_impl.py", "import torch\n", "import torch\n\nraise ValueError('stage one')\n")
    edit(keep_cases(new_op(), 16) / "demo_impl.py", "(m + block - 1) // block", "(m // block).max(1)")
    edit(tmp_path / "custom/demo/SPEC.md", "65536", "40")
    outcomes = run(tmp_path, "--pypto-run-mode=cpu", "--pypto-full", "-k", "demo or goldens or level0").outcomes
    assert (outcomes["demo M16"], outcomes["staged goldens agree"]) == ("passed", "passed")
    assert "wrong result" in outcomes["demo derived cases"]
    assert "staged_module1" in outcomes["staged L0_smoke"] and "stage one" in outcomes["staged L0_smoke"]


@contextlib.contextmanager
def socket_worker(host, folder):
    """An execnet server on a free loopback port, in the host's environment."""
    with host.start(sys.executable, "-u", "-m", "execnet.script.socketserver", "127.0.0.1:0", cwd=folder) as server:
        try:
            yield "--tx=socket=127.0.0.1:" + re.search(r"(\d+)\)", server.stdout.readline())[1]
        finally:
            server.kill()


def test_workers_claim_chips_on_their_own_host(runner, new_op, tmp_path, tmp_path_factory, monkeypatch):
    """The controller has no NPU. The workers have one host, and a copy of the workspace there."""
    keep_cases(new_op(), 1, 2, 3, 4)
    host = Host(tmp_path_factory.mktemp("remote")).four_idle_chips(cache_dir())
    write(tmp_path / "pytest.ini", "[pytest]\ntestpaths = custom\n")
    copy = shutil.copytree(tmp_path, host.root / "workspace")
    with socket_worker(host, copy) as first, socket_worker(host, copy) as second:
        result = run(tmp_path, "--dist=load", f"{first}//chdir={copy}", f"{second}//chdir={copy}")
        monkeypatch.setenv("PYPTO_OP_CLAIMS", host.env["PYPTO_OP_CLAIMS"])
        assert [claims.holder(chip) for chip in range(8)] == [None] * 8  # though the servers still run
    assert result.outcomes == {f"demo M{rows}": "passed" for rows in (1, 2, 3, 4)}, result.stdout
    assert "pypto-op: 4 passed on the NPU" in result.stdout
    launches = [event for event in host.events() if event.get("kernel") == "demo_kernel"]
    assert len(launches) == 4
    assert len({event["run"] for event in launches}) == len({event["device"] for event in launches}) == 2
