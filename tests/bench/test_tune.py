"""`tune`, on PyPTO's real cost model and on a stand-in NPU."""

import signal
import subprocess
import sys
import uuid
import zipfile
from pathlib import Path

import pytest
from editing import edit
from schema_check import checked
from standins.ascend import Host

from pypto_op.files import cache_dir
from pypto_op.records.benchmark import read_report
from pypto_op.spec.folder import find_operator
from pypto_op.spec.winners import Winner, read_winners, save_winner

pytestmark = pytest.mark.slow

BLOCKS = "(m + block - 1) // block"


@pytest.fixture
def op(new_op, tmp_path, monkeypatch):
    """Its workload is small, and a multiple of every block. Its journal is its own."""
    monkeypatch.chdir(tmp_path)
    folder = new_op()
    edit(folder / "eval/bench_cases.json", '"M": 4096', '"M": 256')
    edit(folder / "demo_impl.py", "import torch\n", f"import torch  # {uuid.uuid4()}\n")
    return folder


def tuned_block(folder, rows, dtype="float32"):
    sizes = f"demo_impl.demo_wrapper.tuned_sizes(torch.ones({rows}, 128, dtype=torch.{dtype}))"
    script = f"import torch, demo_impl; print({sizes}.get('block'))"
    return subprocess.run(
        [sys.executable, "-c", script], cwd=folder, capture_output=True, text=True, check=True
    ).stdout.split()[-1]


def test_a_fast_but_wrong_candidate_never_wins_and_an_estimate_never_replaces_a_measurement(
    op, command, runner, tmp_path
):
    # On the stand-in a larger block is faster. 64 is right on the workload alone, and 128 not even there.
    edit(op / "demo_impl.py", BLOCKS, f"{BLOCKS} if block < 64 else m // block - block // 128")
    host = Host(tmp_path / "host").four_idle_chips(cache_dir())
    flags = "--warmup=1", "--repeats=2", "--sweep=block=16,32,64,128", "--json=saved.json"
    result = host.pypto_op("tune", op, *flags)
    assert result.returncode == 0, result.stderr
    checked((host.root / "saved.json").read_text(), "bench_report")
    (case,) = read_report(host.root / "saved.json").cases
    entries = {entry.partition["block"]: entry for entry in case.entries}
    assert (case.winner["block"], entries[64].status, entries[128].status) == (32, "incomparable", "incomparable")
    assert "case L0_smoke: " in entries[64].reason and "block=64: 6.00 us on the device" in result.stdout
    assert 128 not in {event["block"] for event in host.events() if event["event"] == "launch"}
    (winner,) = read_winners(find_operator(op))
    assert (winner.is_estimate, winner.microseconds, winner.tensors) == (False, 10, {"x": ("float32", [256, 128])})

    saved = (op / "demo_tuning.py").read_bytes()
    code, text = command("tune", op, "--run_mode=cpu", "--sweep=8,16")
    assert (code, (op / "demo_tuning.py").read_bytes()) == (0, saved)
    assert "an estimate never replaces a measurement" in text


def test_ctrl_c_loses_no_trial_and_the_winner_reaches_the_wrapper_and_the_wheel(op, command):
    words = ["tune", "demo", "--run_mode=cpu", "--jobs=1", "--sweep=block=8,16,32", "--sweep=vec_tile_m=8,16"]
    with subprocess.Popen(
        [sys.executable, "-m", "pypto_op", *words, "--json=cut.json"], stdout=subprocess.PIPE, text=True
    ) as first:
        finished = [first.stdout.readline() for _ in range(2)]
        first.send_signal(signal.SIGINT)
        assert "the search is not finished" in first.stdout.read()
    assert first.returncode == 130
    assert [entry.status for entry in read_report(Path("cut.json")).cases[0].entries] == ["timed"] * 2

    code, text = command(*words, "--json=whole.json")
    assert (code, finished[0] in text, finished[1] in text, "not finished" in text) == (0, True, False, False), text
    (case,) = read_report(Path("whole.json")).cases
    (winner,) = read_winners(find_operator(op))
    assert winner.is_estimate and winner.sizes == case.winner != case.entries[0].partition
    assert winner.microseconds == min(entry.microseconds for entry in case.entries)
    block = str(winner.sizes["block"])
    assert [tuned_block(op, 300), tuned_block(op, 16), tuned_block(op, 256, "float16")] == [block, "None", "None"]

    assert command("package", "demo", "--name=acme_ops", "--run_mode=cpu")[0] == 0
    (wheel,) = Path("dist").glob("*.whl")
    zipfile.ZipFile(wheel).extractall("site")
    assert tuned_block("site/acme_ops/_kernels/demo", 256) == block

    sizes = f"(block, vec_tile_m) == ({block}, {winner.sizes['vec_tile_m']})"
    edit(op / "demo_impl.py", BLOCKS, f"m // block if {sizes} else {BLOCKS}")
    code, text = command("verify", "demo", "--run_mode=cpu")
    assert (code, "these sizes are a winner in" in text) == (1, True)


def test_a_refusal_has_the_words_of_verify_and_a_candidate_that_hangs_is_ended(op, command):
    edit(op / "demo_impl.py", "    y = torch.empty", "    while block == 8:\n        pass\n    y = torch.empty")
    edit(op / "demo_impl.py", "vec_tile_m: int = 8", "vec_tile_m: int = 16")
    edit(op / "demo_impl.py", "shapes(vec_tile_m,", "shapes(max(vec_tile_m, block),")
    code, text = command("tune", "demo", "--run_mode=cpu", "--sweep=8,1024", "--timeout=10")
    lines = {line.split()[1]: line for line in text.splitlines() if "refused: " in line}
    assert code == 0 and "after 10 s" in lines["block=8:"] and "the limit is 80 KB" in lines["block=1024:"], text


@pytest.mark.parametrize(
    ("flag", "words"),
    [("--budget=soon", "as in 90s, 10m or 1h"), ("--budget=0", "above zero"), ("--sweep=0", "above zero")],
)
def test_bad_input(op, command, flag, words):
    code, text = command("tune", "demo", flag)
    assert code == 2 and words in text


def test_a_users_file_of_that_name_is_left_alone(op, command):
    (op / "demo_tuning.py").write_text("mine = 1\n")
    code, text = command("tune", "demo")
    assert (code, (op / "demo_tuning.py").read_text(), "rename it" in text) == (2, "mine = 1\n", True)


def test_a_winner_passes_every_case_that_it_serves_and_hides_no_fault_of_the_defaults(op, command):
    edit(
        op / "demo_impl.py",
        "    y = torch.empty",
        "    x = x + 1 if block == 8 and len(x) == 200 else x\n    y = torch.empty",
    )
    edit(
        op / "eval/bench_cases.json", '"M": 256}', '"M": 100}, "dtype": "float32"}, {"id": "other", "shape": {"M": 200}'
    )
    code, text = command("tune", "demo", "--run_mode=cpu", "--case=L4_workload", "--sweep=8")
    assert (code, "block=8: refused: case other: " in text) == (0, True), text
    (winner,) = read_winners(find_operator(op))
    assert (winner.sizes["block"], winner.serves) == (16, {"x": [(50, 200), (128, 128)]})

    tuned = (op / "demo_tuning.py").read_text()
    edit(op / "eval/bench_cases.json", '"M": 200', '"M": 190')  # a refusal goes with the case that caused it
    code, text = command("tune", "demo", "--run_mode=cpu", "--case=L4_workload", "--sweep=8")
    assert (code, "block=8: " in text, "block=8: refused" in text) == (0, True, False), text
    (op / "demo_tuning.py").write_text(tuned)

    edit(op / "demo_tuning.py", "'block': 16", "'block': 32")
    edit(op / "demo_impl.py", "start = i * block", "start = i * 32")
    assert command("verify", "demo", "--run_mode=cpu", "--case=L1_typical")[0] == 1
    edit(op / "demo_impl.py", "start = i * 32", "start = i * 16")
    assert command("verify", "demo", "--run_mode=cpu", "--case=L1_typical")[0] == 1

    edit(op / "demo_impl.py", "vec_tile_m", "vec_tile_rows")
    code, text = command("verify", "demo", "--run_mode=cpu", "--case=L1_typical")
    assert (code, "has no vec_tile_m, so a winner" in text) == (0, True)


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_saving_a_winner_keeps_what_the_user_wrote(op, mark, newline):
    def winner(rows, block):
        return Winner(
            "Ascend910B1", True, "float32", {"x": ("float32", [rows])}, {"x": [(1, rows)]}, {"block": block}, 1.0
        )

    operator, path = find_operator(op), op / "demo_tuning.py"
    assert save_winner(operator, winner(1, 8)) and save_winner(operator, winner(2, 8))
    text = path.read_text().replace("WINNERS = [", "WINNERS: list = [").replace("    {", "    # 保留\n    {")
    path.write_bytes((mark + text).replace("\n", newline).encode())
    assert save_winner(operator, winner(1, 16))
    assert read_winners(operator) == [winner(1, 16), winner(2, 8)]
    saved = path.read_bytes().decode()
    assert (saved.count("# 保留"), saved.count("\n"), saved[:1] == "\ufeff") == (2, saved.count(newline), bool(mark))
