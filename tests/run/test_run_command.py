"""`pypto-op run`, as a user starts it. Each run pays for importing torch, so each test covers several things."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from standins.ascend import package, write
from versions import PYPTO

from pypto_op.cli.main import main

pytestmark = pytest.mark.slow

RUN = [sys.executable, "-m", "pypto_op", "run"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.fixture
def folder(runner, tmp_path):
    """`runner` has built the calculator."""
    return Path(shutil.copytree(Path(__file__).with_name("scripts"), tmp_path / "我的 scripts"))


def run(cwd, *arguments, **env):
    return subprocess.run([*RUN, *arguments], cwd=cwd, env=os.environ | env, capture_output=True, text=True, input="")


def test_a_right_script_passes_with_its_assertions_on_and_leaves_nothing(folder, tmp_path):
    package(tmp_path / "site", "torch_npu", "2.7.1", "raise SystemExit('the real torch_npu was loaded')")
    home = tmp_path / "home"
    env = {"PYTHONPATH": str(tmp_path / "site"), "TILE_FWK_DEVICE_ID": "3", "ASCEND_WORK_PATH": str(home)}
    before = sorted(folder.rglob("*"))
    result = run(folder, "double.py", "--tiles", "16", "32", **env)
    assert (result.returncode, result.stdout) == (0, "compared on npu:3\n" * 2), result.stderr
    assert "2 kernels ran on PyPTO's CPU interpreter (scale_kernel)" in result.stderr
    assert "CPU evidence" in result.stderr
    assert (sorted(folder.rglob("*")), home.exists()) == (before, False)


def test_a_wrong_kernel_fails_the_scripts_own_assertion(folder):
    write(folder / "outer.py", "import runpy\nrunpy.run_path('double.py', run_name='__main__')\n")  # a relative path
    result = run(folder, "outer.py", "--factors", "2.01")
    assert result.returncode == 1
    assert "Not equal to tolerance" in result.stderr
    assert "1 kernel ran" in result.stderr
    assert "pypto_op" not in result.stderr


def test_a_failed_compile_shows_its_cause_and_sim_mode_is_pointed_out(folder):
    result = run(folder, "double.py", "--tiles", "32", "512", "--run_mode", "sim")
    assert result.returncode == 1
    assert list(folder.glob("output/*/CostModelSimulationOutput/merged_swimlane.json")), "as sim mode leaves it"
    for words in ("error: double.py:", "exceeds MEM_UB", "fix: Shrink the tile", "1 kernel ran", "asked for sim mode"):
        assert words in result.stderr
    assert "FB4001" not in result.stderr
    assert "libtile_fwk" not in result.stderr


GRAPH = """\
import sys, pypto, torch

def halve(blocks, step, **options):
    x, y = pypto.tensor([20, 16], pypto.DT_FP32), pypto.tensor([20, 16], pypto.DT_FP32)
    pypto.runtime._device_init()
    with pypto.function("halves", x, y):
        pypto.set_vec_tile_shapes(8, 16)
        for i in pypto.loop(blocks, **options):
            pypto.assemble(pypto.view(x, [8, 16], [i * step, 0]) * 0.5, [i * step, 0], y)
    given, result = torch.rand(20, 16), torch.zeros(20, 16)
    pypto.runtime._device_run_once_data_from_host(pypto.from_torch(given), pypto.from_torch(result))
    pypto.runtime._device_fini()
    print(torch.equal(result, given * 0.5))

for blocks in sys.argv[1:]:
    halve(int(blocks), step=8)
halve(4, step=4, parallel=True)
"""


def test_the_graph_api_computes_values_and_finds_hazards_also_in_a_module(folder):
    write(folder / "graph.py", GRAPH)
    result = run(folder, "--sanitize", "-m", "graph", "3", "2")
    code, severity = (0, "warning") if PYPTO == "0.2.0" else (1, "error")  # 0.2.0 ignores `parallel`
    assert (result.returncode, result.stdout.split()) == (code, ["True", "False", "True"]), result.stderr
    assert re.search(rf"{severity}: graph.py:.*\[parallel-dependency\]", result.stderr)
    assert "3 kernels ran on PyPTO's CPU interpreter (halves)" in result.stderr


def test_a_python_process_that_the_script_starts_is_mapped(folder):
    child = "subprocess.run([sys.executable, 'double.py'], check=True)"
    itself = "import runpy; runpy.run_path('double.py', run_name='__main__')"
    write(folder / "parent.py", f"import subprocess, sys\n{child}\n{itself}\n")
    result = run(folder, "parent.py")
    assert (result.returncode, result.stdout) == (0, "compared on npu:0\n" * 2), result.stderr
    assert "2 kernels ran" in result.stderr


LIKE_PYTHON = """\
import atexit, json, os, sys, threading, time
import helper

unclosed = open(sys.argv[1], "w")
unclosed.write("kept")
atexit.register(print, "at exit")
threading.Thread(target=lambda: (threading.main_thread().join(), print("thread"))).start()
facts = [__name__, __file__, sys.modules["__main__"].__file__, sys.argv, sys.path, os.getcwd()]
print(json.dumps(facts), flush=True)
print("echo", input(), file=sys.stderr)
sys.exit(7)
"""


def test_the_script_sees_what_it_would_under_python_and_its_streams_are_live(folder):
    write(folder / "plain.py", LIKE_PYTHON)
    write(folder / "helper.py")
    words = [f"{folder.name}/plain.py", "file", "--timeout", "--", "-h", "a b"]
    seen = []
    for command in ([sys.executable, "-B"], RUN):
        with subprocess.Popen([*command, *words], cwd=folder.parent, **PIPES) as process:
            facts = json.loads(process.stdout.readline())  # while the script is waiting for its input
            rest, errors = process.communicate("typed\n")
        seen.append((facts, rest, errors.splitlines()[0], process.returncode, (folder.parent / "file").read_text()))
    assert seen[0] == seen[1]
    assert seen[1][1:] == ("thread\nat exit\n", "echo typed", 7, "kept")
    assert "0 kernels ran on the CPU, so nothing was proved" in errors
    assert not (folder / "__pycache__").exists()


INTERRUPTED = """\
import os, time, pypto, torch, torch_npu

@pypto.frontend.jit
def chain(x: pypto.Tensor([], pypto.DT_BF16), y: pypto.Tensor([], pypto.DT_BF16)):
    pypto.set_vec_tile_shapes(16, 16)
    y.move((x + 256.0) - 256.0)

x = torch.rand(16, 16, dtype=torch.bfloat16, device="npu")
y = torch.empty_like(x)
assert y.isnan().all()
chain(x, y)
try:
    torch_npu.npu_moe_init_routing(x)
except Exception:
    pass
try:
    print("waiting")
    time.sleep(600)
except KeyboardInterrupt:
    os._exit(5)
"""


def test_ctrl_c_reaches_the_script_and_the_account_survives_an_abrupt_end(folder):
    write(folder / "slow.py", INTERRUPTED)
    with subprocess.Popen([*RUN, "slow.py"], cwd=folder, **PIPES) as process:
        assert process.stdout.readline() == "waiting\n"
        process.send_signal(signal.SIGINT)
        errors = process.communicate()[1]
    assert process.returncode == 5
    for words in ("1 kernel ran", "called torch_npu.npu_moe_init_routing"):
        assert words in errors


@pytest.mark.parametrize(
    ("flags", "last_line", "code", "words"),
    [(["--timeout", "0.3"], "time.sleep(600)", 2, "timed out"), ([], "os.abort()", 134, "crashed with SIGABRT")],
)
def test_a_hang_or_a_crash_names_its_line(folder, flags, last_line, code, words):
    write(folder / "ends.py", f"import os, time\n{last_line}\n")
    result = run(folder, *flags, "ends.py")
    assert result.returncode == code
    assert f"ends.py:2: {words}" in result.stderr


@pytest.mark.parametrize(("name", "words"), [("doubel.py", "double.py?"), (".", "is a folder")])
def test_a_script_that_is_not_there(folder, capsys, name, words):
    assert main(["run", str(folder / name)]) == 2
    assert words in capsys.readouterr().err


def test_a_script_is_held_to_the_chips_limits_and_to_hazards(folder):
    script = (folder / "double.py").read_text()
    narrowed = "y.move(x * factor + pypto.cast(pypto.cast(pypto.cast(x * 0.0, pypto.DT_BF16), pypto.DT_FP16), x.dtype))"
    write(folder / "narrow.py", script.replace("y.move(x * factor)", narrowed))
    result = run(folder, "narrow.py")
    assert (result.returncode, "cast through DT_FP32" in result.stderr) == (1, True), result.stderr
    assert run(folder, "--chip", "A5", "narrow.py").returncode == 0

    twice = "for _ in pypto.loop(2):\n        pypto.assemble(x * factor, [0, 0], y)"
    write(folder / "twice.py", script.replace("y.move(x * factor)", twice))
    result = run(folder, "--sanitize", "--strict", "twice.py")
    assert (result.returncode, "[overlapping-writes]" in result.stderr) == (1, True), result.stderr
