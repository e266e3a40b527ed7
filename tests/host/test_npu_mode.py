"""`verify` on a stand-in host with four idle chips, where kernels really compute."""

import contextlib
import itertools
import json
import os
import shlex
import signal
import sys

import pytest
from editing import edit
from standins.ascend import SAMPLES, is_running, wait_until, write

from pypto_op.files import cache_dir
from pypto_op.host import claims

pytestmark = pytest.mark.slow

PASS, FAIL = "[PRECISION_PASS]", "[PRECISION_FAIL]"
VERIFY = (sys.executable, "-m", "pypto_op", "verify")


@pytest.fixture
def npu_host(runner, host, request):
    host.four_idle_chips(cache_dir())
    return request.getfixturevalue("on_host")


@pytest.fixture
def op(new_op):
    return new_op("elementwise")


@pytest.fixture
def verify(npu_host, op):
    return lambda *flags, **env: npu_host.run(*VERIFY, op, "--levels", "0", *flags, **env)


def devices(host, event="launch"):
    """Where the operator's own kernel ran."""
    launches = [entry for entry in host.events() if entry["event"] == event]
    return [entry["device"] for entry in launches if entry.get("kernel") != "_double_and_add_one"]


def assert_no_verdict(result, *words):
    assert result.returncode == 2, result.stderr
    assert "[PRECISION_" not in result.stdout + result.stderr
    for word in words:
        assert word in result.stdout + result.stderr


def assert_nothing_is_left(host):
    pids = {entry[key] for entry in host.events() for key in ("pid", "run", "helper") if key in entry}
    wait_until(lambda: not any(map(is_running, pids)))
    assert [claims.holder(chip) for chip in range(8)] == [None] * 8


def test_auto_mode_probes_a_chip_and_records_npu_ok(npu_host, op):
    on_simulator = '@pypto.frontend.jit(runtime_options={"run_mode": pypto.RunMode.SIM})\ndef '
    edit(op / "demo_impl.py", "@pypto.frontend.jit\ndef ", on_simulator)
    result = npu_host.run(sys.executable, op / "test_demo.py")
    assert (result.returncode, PASS in result.stdout) == (0, True), result.stderr
    assert "correctness: npu_ok" in (op / "MEMORY.md").read_text()
    processes = [list(events) for _, events in itertools.groupby(npu_host.events(), lambda entry: entry["pid"])]
    assert len(processes) == 1 + len(json.loads((op / "eval/test_cases.json").read_text())["test_cases"])
    assert {tuple(entry["event"] for entry in events) for events in processes} == {
        ("set_device", "launch", "synchronize")
    }
    assert {entry["device"] for entry in npu_host.events()} == {0}
    assert_nothing_is_left(npu_host)


def test_an_unknown_pypto_is_named_in_cpu_mode_and_still_verifies_on_a_device(npu_host, verify):
    npu_host.future_pypto()
    on_cpu = verify("--run_mode", "cpu")
    assert_no_verdict(on_cpu, "does not know this PyPTO (9.9.0", "DiagnosticItem.render_to_console")
    assert "demo_impl.py" not in on_cpu.stdout + on_cpu.stderr

    advice = npu_host.pypto_op("doctor").stdout
    assert "render_to_console" in advice and "--upgrade pypto-op" in advice and "pypto==" not in advice
    assert PASS in verify().stdout


def test_full_derives_its_sizes_from_the_kernels_blocks_on_a_device(npu_host, op):
    edit(op / "demo_impl.py", "block: int = 16", "block: int = 24")
    result = npu_host.run(*VERIFY, op, "--full", "--levels", "3")
    assert (result.returncode, "M=25" in result.stdout) == (0, True), result.stdout + result.stderr


def test_a_wrong_kernel_fails_on_the_chip_that_the_user_chose(npu_host, op, verify):
    edit(op / "demo_golden.py", "    return ", "    return 1.01 * ")
    result = verify(TILE_FWK_DEVICE_ID="3")
    assert (result.returncode, FAIL in result.stderr) == (1, True), result.stderr
    assert devices(npu_host) == [3]
    assert "correctness: npu_ok" not in (op / "MEMORY.md").read_text()


def test_bad_chips_are_passed_over(npu_host, verify):
    for device, fault in enumerate(["dead", "silent", "taken"]):
        npu_host.break_device(device, fault)
    result = verify()
    assert (result.returncode, PASS in result.stdout) == (0, True), result.stderr
    assert devices(npu_host) == [2, 3]
    assert "507033" in result.stderr and "Another process holds the chip" in result.stderr


def test_with_no_good_chip_the_host_is_at_fault(npu_host, op, verify):
    for device, fault in enumerate(["taken-log", "wedge", "dead", "silent"]):
        npu_host.break_device(device, fault)
    report = npu_host.root / "report.json"
    assert_no_verdict(verify("--json", report), "host's fault", "device 0 was taken", "device 1 stopped working")
    assert json.loads(report.read_text())["operators"][0]["targets"][0]["cases"][0]["category"] == "infra"


def test_a_kernel_that_breaks_chips_gets_only_two(npu_host, verify):
    for device in range(4):
        npu_host.break_device(device, "wedge")
    assert_no_verdict(verify(), "a second chip stopped working", "507018")
    assert devices(npu_host) == [0, 1]


@pytest.mark.parametrize(
    ("fault", "words"), [("aicore", "An AICore fault"), ("abort", "Merge the two loops"), ("segfault", "demo_impl.py:")]
)
def test_a_fault_on_a_sound_chip_is_the_kernels_and_is_explained(npu_host, verify, fault, words):
    npu_host.break_device(0, fault)
    assert_no_verdict(verify(), words)
    assert devices(npu_host) == [0]


def test_a_hanging_probe_and_a_hanging_case_are_ended(npu_host, verify):
    npu_host.break_device(0, "stuck")
    npu_host.break_device(1, "hang")
    result = verify("--timeout", "5", PYPTO_OP_PROBE_TIMEOUT="10")
    assert_no_verdict(result, "device 0, which failed the probe: timed out after 10 s")
    assert "case L0_smoke" in result.stderr.splitlines()[-1] and "timed out" in result.stderr.splitlines()[-1]
    assert devices(npu_host, "hang") == [0, 1]
    assert_nothing_is_left(npu_host)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("raise ImportError('libhccl.so: cannot open shared object file')", "Ascend-cann-910b-ops"),
        ("__import__('time').sleep(60)", "timed out"),
        ("pypto.pypto_impl.LaunchKernelTorch = lambda one: None", "TypeError"),
        ("pypto.pypto_impl.LaunchKernelTorch = lambda *_: os.abort()", "SIGABRT"),
    ],
)
def test_a_broken_installation_is_not_blamed_on_each_chip_in_turn(npu_host, verify, code, words):
    module = npu_host.site / "torch_npu/__init__.py"
    write(module, f"{module.read_text()}\n{code}\n")
    result = verify(PYPTO_OP_PROBE_TIMEOUT="8")
    assert_no_verdict(result, "does not work on this installation", words)
    assert result.stderr.count("Claimed") == 1 and "Leaving" not in result.stderr


def test_a_pass_stands_whatever_is_logged_and_no_variable_starts_the_simulator(npu_host, verify):
    npu_host.break_device(0, "taken-once")
    assert (verify(CAMODEL_LOG_PATH="logs").returncode, devices(npu_host)) == (0, [0])


def test_memory_that_another_process_took_is_not_the_kernels_fault(npu_host, op):
    npu_host.break_device(0, "crowded")
    idle, crowded = (shlex.quote(str(SAMPLES / name)) for name in ("a2_all_idle.txt", "a2_some_busy.txt"))
    npu_host.program("npu-smi", f'[ -e "$STANDIN_DEVICE/events" ] && cat {crowded} || cat {idle}')
    result = npu_host.run(*VERIFY, op, "--levels", "0", ASCEND_RT_VISIBLE_DEVICES="0,1,2")
    assert (result.returncode, devices(npu_host)) == (0, [0, 2]), result.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill -9"])
def test_a_stopped_run_leaves_no_process_or_claim(npu_host, op, stop):
    npu_host.break_device(0, "hang")
    with npu_host.start(*VERIFY, op) as process:
        try:
            wait_until(lambda: devices(npu_host, "hang"))
            assert npu_host.pypto_op("chips").stdout == "1 2 3\n"
            assert claims.holder(2) == process.pid
        finally:
            os.killpg(process.pid, stop)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert_nothing_is_left(npu_host)


def test_operators_spread_over_idle_chips(npu_host, new_op):
    result = npu_host.run(*VERIFY, new_op(name="one"), new_op(name="two"), "--jobs", "2")
    assert result.returncode == 0, result.stderr
    assert set(devices(npu_host)) == {0, 1}


def test_six_runs_share_two_chips(npu_host, op):
    runs = [npu_host.start(*VERIFY, op, "--levels=0", "--wait", ASCEND_RT_VISIBLE_DEVICES="2,3") for _ in range(6)]
    try:
        streams = [run.communicate(timeout=600) for run in runs]
    finally:
        for run in runs:
            run.kill()
    assert [(run.returncode, PASS in out) for run, (out, _) in zip(runs, streams, strict=True)] == [(0, True)] * 6
    turns = []
    for device in range(2):
        users = [entry["run"] for entry in npu_host.events() if entry["device"] == device]
        turns += [run for run, _ in itertools.groupby(users)]
    assert len(turns) == len(set(turns)) == 6  # no run's work is interrupted by another's
    assert set(devices(npu_host)) == {0, 1}


def test_waiting_runs_are_served_in_order(npu_host, op):
    claim, runs = claims.claim(2), []
    with contextlib.ExitStack() as stack:
        for _ in range(3):
            runs.append(
                stack.enter_context(npu_host.start(*VERIFY, op, "--levels=0", "--wait", TILE_FWK_DEVICE_ID="0"))
            )
            stack.callback(runs[-1].kill)
            assert runs[-1].stderr.readline().startswith("Waiting")
        runs[0].send_signal(signal.SIGSTOP)  # so that the others look first
        claim.release()
        assert "an earlier run waits for it" in npu_host.run(*VERIFY, op, TILE_FWK_DEVICE_ID="0").stderr
        runs[0].send_signal(signal.SIGCONT)
        holders = [wait_until(lambda: claims.holder(2))]
        while len(holders) < 3:
            holders.append(wait_until(lambda: (pid := claims.holder(2)) not in holders and pid))
        assert (holders, [run.wait(120) for run in runs]) == ([run.pid for run in runs], [0] * 3)


def test_watch_holds_a_chip_only_while_it_runs(npu_host, op):
    with npu_host.start(sys.executable, "-m", "pypto_op", "watch", op, "--levels", "0") as process:
        try:
            for launches in [0], [0, 0]:
                next(line for line in process.stdout if "waiting for a save" in line)
                wait_until(lambda: claims.holder(2) is None)
                assert devices(npu_host) == launches
                edit(op / "demo_impl.py", "import torch\n", "import torch\n\n")
        finally:
            process.kill()


def test_wait_queues_until_npu_smi_shows_an_idle_chip(npu_host, op):
    del npu_host.env["ASCEND_RT_VISIBLE_DEVICES"]
    npu_host.npu_smi("a2_all_busy")
    with npu_host.start(*VERIFY, op, "--levels", "0", "--wait") as process:
        try:
            assert process.stderr.readline().startswith("Waiting, since no chip is idle")
            npu_host.npu_smi("a2_hbm_without_process")
            assert process.wait(120) == 0
        finally:
            process.kill()
    assert devices(npu_host) == [2]


@pytest.mark.parametrize(
    ("sample", "env", "words"),
    [
        ("a2_all_busy", {}, "--wait"),
        ("err_dcmi_8005", {}, "driver error"),
        ("a2_unhealthy", {"ASCEND_RT_VISIBLE_DEVICES": "0,2"}, "no chip is healthy"),
        ("a2_container_subset", {"TILE_FWK_DEVICE_ID": "5"}, "the device ids here are 0, 1, 2"),
        ("a2_all_idle", {"TILE_FWK_DEVICE_ID": "0 1"}, "must be one device id"),
        ("a2_all_idle", {"PTO_TILE_LIB_CODE_PATH": "/nowhere"}, "unset PTO_TILE_LIB_CODE_PATH"),
        ("a2_all_idle", {"PYTHONPATH": ""}, "torch_npu is not installed"),
        ("a2_all_idle", {"HOME": "/nowhere"}, "CANN was not found"),
        ("310p_duo", {}, "does not support the 310P3"),
    ],
)
def test_auto_mode_never_falls_back(npu_host, verify, sample, env, words):
    del npu_host.env["ASCEND_RT_VISIBLE_DEVICES"]
    npu_host.npu_smi(sample)
    assert_no_verdict(verify(**env), words)
    assert npu_host.events() == []


def test_a_chosen_chip_is_claimed_like_any_other(npu_host, verify):
    claim = claims.claim(6)
    assert_no_verdict(verify(TILE_FWK_DEVICE_ID="3"), f"claimed by pypto-op (pid {os.getpid()})")
    claim.release()


def test_with_no_npu_it_points_to_make_verify(host, op):
    result = host.run(*VERIFY, op, "--run_mode", "npu")
    assert_no_verdict(result, "make verify")
    assert len(result.stderr.splitlines()) == 1


def test_cpu_mode_beside_an_idle_npu_reminds_and_is_no_npu_evidence(npu_host, op):
    result = npu_host.run(*VERIFY, op, "--run_mode", "cpu")
    assert (result.returncode, "idle NPU" in result.stderr) == (0, True)
    assert "correctness: cpu_ok" in (op / "MEMORY.md").read_text()
    assert npu_host.events() == []


def test_cpu_mode_needs_no_working_driver(npu_host, verify):
    npu_host.npu_smi_prints((SAMPLES / "err_dcmi_8005.txt").read_text())
    result = verify("--run_mode", "cpu")
    assert (result.returncode, "NPU" in result.stderr) == (0, False)


def test_the_hosts_chip_is_the_default_and_no_other_can_be_asked_of_it(verify):
    assert_no_verdict(verify("--chip", "A5"), "this host's NPUs are A2")
    assert ") for A5" in verify("--chip", "A5", "--run_mode", "cpu").stdout
