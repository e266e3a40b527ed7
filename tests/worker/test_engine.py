"""The worker's native parts and its processes: the interpreter patch, the canary, the build lock, and clean exits."""

import os
import signal
import subprocess
import sys
import threading
import time

import pytest
from editing import edit
from standins.ascend import is_running
from worker import feature_kernels

from pypto_op.errors import UserError
from pypto_op.records.cases import CaseRequest
from pypto_op.spec.folder import find_operator
from pypto_op.spec.variations import Variation
from pypto_op.verification.runner import Runner
from pypto_op.worker import jobs
from pypto_op.worker.adapter import native

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def stock():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYPTO_OP_ACCELERATOR", "0")  # the earlier name of PYPTO_OP_INTERPRETER_PATCH
        started = Runner("cpu", memory_gib=2)
    with started:
        yield started


def run_rows(runner, folder, rows):
    operator = find_operator(folder)
    case = Variation({"M": rows}).apply(operator.cases[0])
    return runner.backend.run(jobs.run_case, CaseRequest(operator, operator.target, case))


@pytest.mark.parametrize("kind", ["elementwise", "reduction", "matmul", "attention", "scan"])
def test_the_patch_changes_no_bit_of_an_operator(runner, stock, new_op, kind):
    operator = find_operator(new_op(kind, "bfloat16" if kind == "matmul" else "float32"))
    assert (
        runner.backend.run(feature_kernels.outputs_of, operator).result()
        == stock.backend.run(feature_kernels.outputs_of, operator).result()
    )


def test_the_patch_changes_no_bit_of_in_place_kernels(runner, stock):
    assert (
        runner.backend.run(feature_kernels.every_result).result()
        == stock.backend.run(feature_kernels.every_result).result()
    )


def test_a_long_loop_fits_with_the_patch_and_is_refused_without(runner, stock, new_op):
    folder = new_op()
    edit(folder / "demo_impl.py", "unroll_list=[2, 1]", "unroll_list=[1]")
    outcome = run_rows(runner, folder, 4096)
    assert outcome.result().result.status == "pass"
    assert outcome.peak_bytes < 0.5e9

    refused = run_rows(stock, folder, 4096)
    assert "would need about 3.5 GiB" in refused.failure.message
    assert refused.peak_bytes < 0.5e9


def test_the_patch_is_dropped_on_a_build_where_it_has_no_effect(runner, monkeypatch, tmp_path):
    idle = tmp_path / "idle.cpp"
    names = ("patch_bind", "patch_share_inputs", "patch_took_effect")
    idle.write_text("".join(f'extern "C" int {name}() {{ return 0; }}' for name in names))
    monkeypatch.setattr(native, "_PATCH", idle)
    monkeypatch.setattr(native, "canary_stamp", lambda is_patched: tmp_path / f"stamp-{is_patched}")
    monkeypatch.setattr(native, "patch_refusal", lambda: tmp_path / "refusal")
    assert native.ensure_patch()
    with Runner("cpu") as started:
        started.backend.prepare()
    assert [path.name for path in tmp_path.glob("stamp-*")] == ["stamp-False"]
    assert native.ensure_patch() is None


def test_no_verdict_is_given_where_the_canary_dies(stock, monkeypatch, tmp_path):
    monkeypatch.setattr(jobs, "run_canary", feature_kernels.canary_without_results)
    monkeypatch.setattr(native, "canary_stamp", lambda is_patched: tmp_path / "stamp")
    monkeypatch.setattr(stock.backend, "versions", {})
    with pytest.raises(UserError, match="its values did not come back"):
        stock.backend.prepare()
    assert not (tmp_path / "stamp").exists()


def test_a_library_is_built_once_and_never_half(tmp_path):
    library, builds = tmp_path / "library.so", []

    def build(folder):
        builds.append(folder)
        (folder / "made").write_text("half" if len(builds) == 1 else "whole")
        if len(builds) == 1:
            raise KeyboardInterrupt
        time.sleep(0.2)
        return folder / "made"

    with pytest.raises(KeyboardInterrupt):
        native._build_once(library, build, print)
    assert not library.exists()
    threads = [threading.Thread(target=native._build_once, args=(library, build, print)) for _ in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert (library.read_bytes()[:5], len(builds)) == (b"whole", 2)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_run(runner, new_op, tmp_path, stop):
    folder, pids = new_op(), tmp_path / "pids"
    hang = (
        "    import os, pathlib, subprocess\n    helper = subprocess.Popen(['sleep', '300'])\n"
        f"    pathlib.Path({str(pids)!r}).write_text(f'{{os.getppid()}} {{os.getpid()}} {{helper.pid}}')\n"
        "    helper.wait()\n"
    )
    edit(folder / "demo_impl.py", "    demo_kernel(", f"{hang}    demo_kernel(")
    command = [sys.executable, "-m", "pypto_op", "verify", folder, "--levels", "0"]
    (tmp_path / "tmp").mkdir()
    env = {**os.environ, "TMPDIR": str(tmp_path / "tmp")}

    def hear_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env, preexec_fn=hear_ctrl_c) as front:
        while not (pids.exists() and pids.read_text()):
            assert front.poll() is None
            time.sleep(0.05)
        front.send_signal(stop)
        assert "Traceback" not in front.communicate(timeout=60)[1]
    deadline = time.monotonic() + 30
    while any(map(is_running, pids.read_text().split())):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert list((tmp_path / "tmp").iterdir()) == []
