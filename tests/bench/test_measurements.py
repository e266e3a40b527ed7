"""`bench` on a stand-in NPU, which gives results only at `synchronize`."""

import itertools
import statistics
from pathlib import Path

import pytest
from editing import edit
from standins.ascend import Host, write

from pypto_op.files import cache_dir
from pypto_op.records.benchmark import read_report

pytestmark = pytest.mark.slow

RIVALS = """\
import time, torch
from demo_impl import demo_wrapper

def slow_to_finish(x):
    wait = torch.npu.__dict__.setdefault("stock", torch.npu.synchronize)
    torch.npu.synchronize = lambda: (time.sleep(0.05), wait(), setattr(torch.npu, "synchronize", wait))
    return torch.softmax(x, -1)

def wrong(x):
    return torch.softmax(x, 0)

def remembers(x, results=[]):
    if not results:
        results.append(demo_wrapper(x))
    return results[0]
"""


@pytest.fixture
def host(runner, tmp_path):
    return Host(tmp_path).four_idle_chips(cache_dir())


def test_ranks_and_rooflines_use_the_kernels_time_and_only_sizes_that_pass_reach_a_chip(host, new_op):
    op = new_op()
    edit(op / "demo_impl.py", "(m + block - 1) // block", "(m + block - 1) // block if block < 64 else m // block")
    flags = "--levels=1", "--warmup=1", "--repeats=3", "--sweep=32,64", "--chip=910B1", "--json=saved.json"
    result = host.pypto_op("bench", op, *flags)
    assert result.returncode == 0, result.stderr
    own, larger, wrong, _ = read_report(host.root / "saved.json").cases[0].entries
    assert [(each.kernel_samples, each.rank) for each in (own, larger)] == [([9] * 3, 2), ([6] * 3, 1)]
    assert (larger.ratio, wrong.status) == (pytest.approx(6 / 9), "incomparable")
    assert "6.00 us on the device; whole call" in result.stdout and f"{8 * 100 * 128 / 6e3:.1f} GB/s" in result.stdout
    assert [Path(trace).stat().st_size > 0 for trace in own.traces] == [True, True]
    assert {event["block"] for event in host.events() if event["event"] == "launch"} == {None, 16, 32}


def test_without_the_profiler_whole_calls_are_ranked_and_only_a_verified_baseline_gets_a_ratio(host, new_op):
    write(host.state / "no-msprof")
    write(host.root / "rivals.py", RIVALS)
    against = [f"--against=rivals.py:{name}" for name in ("slow_to_finish", "wrong", "remembers")]
    result = host.pypto_op("bench", new_op(), "--levels=0", "--warmup=2", "--repeats=5", *against, "--json=saved.json")

    assert (result.returncode, result.stdout.count("[PRECISION_PASS]")) == (0, 1), result.stderr
    assert "measured on the NPU; median and quartiles of 5" in result.stdout and "estimate" not in result.stdout
    assert "profiler gave no time" in result.stdout
    report = read_report(host.root / "saved.json")
    assert (report.timing_method, report.run_mode, report.warmup, report.repeats) == ("device", "npu", 2, 5)
    own, golden, slow, wrong, remembers = report.cases[0].entries
    assert (own.kernels, golden.role, golden.kernels) == (["demo_kernel"], "golden", [])
    for entry in (own, golden, slow):
        assert (entry.status, entry.chip, len(entry.samples)) == ("timed", 0, 5)
        assert entry.microseconds == pytest.approx(statistics.median(entry.samples))
        assert min(entry.samples) <= entry.quartiles[0] <= entry.microseconds <= entry.quartiles[1]
        assert entry.ratio == pytest.approx(entry.microseconds / own.microseconds)
    assert min(slow.samples) >= 50_000  # the clock ran until the device was idle
    assert (wrong.status, wrong.microseconds, wrong.ratio) == ("incomparable", None, None)
    assert (remembers.status, remembers.ratio) == ("not_timed", None)
    assert "but a later no kernel" in remembers.reason

    by_process = itertools.groupby(host.events(), lambda event: event["pid"])
    processes = [[event["event"] for event in events] for _, events in by_process]
    _probe, verifying, timing, *_ = (events for events in processes if "launch" in events)
    assert verifying == ["set_device", "launch", "synchronize"]
    assert timing == verifying + ["synchronize", "launch", "synchronize"] * (2 + 5 + 5)
