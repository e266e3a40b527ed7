"""On a stand-in host: the two modes give one verdict, and it is told when they do not."""

import re
from pathlib import Path

import pytest
from editing import edit

from pypto_op.cli.main import main
from pypto_op.files import cache_dir
from pypto_op.spec import conformance

pytestmark = pytest.mark.slow


@pytest.fixture
def verify(runner, host):
    host.four_idle_chips(cache_dir())
    return lambda *words: host.pypto_op("verify", *words)


def test_a_contradiction_is_told_and_its_files_are_kept(host, verify, new_op):
    op = new_op()
    host.break_device(0, "skewed")
    assert "contradicts" not in verify(op, "--levels=0").stdout
    assert verify(op, "--run_mode=cpu").returncode == 0
    result = verify(op, "--levels=0")
    folder = re.search(r"contradicts the CPU evidence: demo passed there.* are in (.*?); please", result.stdout)[1]
    kept = {path.name for path in Path(folder).rglob("*")}
    assert (result.returncode, kept >= {"demo_kernel.cpp", "output.log", "demo_impl.py"}) == (1, True)

    edit(op / "demo_impl.py", "weights / row_sum", "weights / row_sum * 0.5")
    assert verify(op, "--levels=0", "--run_mode=cpu").returncode == 1
    assert "demo failed there, and passes here" in verify(op, "--levels=0").stdout


def test_the_report_says_where_the_two_differ(runner, host, request, monkeypatch, capsys):
    host.four_idle_chips(cache_dir())
    request.getfixturevalue("on_host")
    monkeypatch.chdir(host.root)
    cases = conformance.cases()
    for_a5 = next(case for case in cases if case.chip == "A5")
    chosen = [*(case for case in cases if case.name in ("add", "exp")), for_a5]
    monkeypatch.setattr(conformance, "cases", lambda: chosen)
    assert main(["doctor", "--conformance"]) == 0
    (first,) = host.root.glob("conformance-*.md")
    assert "| add | agree | 1 of 1 as expected | 1 of 1 as expected |" in first.read_text()
    assert f"| {for_a5.operation} | not compared |" in first.read_text()
    assert all(fact in first.read_text() for fact in ("| chip | 910B4 |", "| CANN | 9.0.0 |", "| torch_npu | "))

    host.break_device(0, "skewed")
    monkeypatch.setenv("TILE_FWK_DEVICE_ID", "0")
    assert main(["doctor", "--conformance", "--report", "second.md"]) == 1
    assert "agree on 0 cases, and differ on 2" in capsys.readouterr().out
    assert "| exp | differ | 1 of 1 as expected | 0 of 1 as expected |" in Path("second.md").read_text()


LAUNCH = "    demo_kernel(x.contiguous(), y, block, vec_tile_m, vec_tile_n)\n"


def test_an_output_that_torch_arranged_is_refused_on_a_device_too(verify, new_op):
    op = new_op()
    edit(op / "demo_impl.py", "    return y\n", "    return x.flip(0)\n")
    (op / "demo_golden.py").write_text("def demo_golden(x):\n    return x.flip(0)\n")
    assert [verify(op, "--levels=0", f"--run_mode={mode}").returncode for mode in ("cpu", "npu")] == [2, 2]


def test_memory_in_a_private_format_is_poisoned(verify, new_op):
    op = new_op()
    edit(op / "demo_impl.py", "import torch\n", "import torch\nimport torch_npu\n")
    edit(op / "demo_impl.py", LAUNCH, f"    y = torch_npu.empty_with_format(x.shape, acl_format=29)\n{LAUNCH}")
    edit(op / "demo_impl.py", "(m + block - 1) // block", "m // block")
    edit(op / "demo_golden.py", "    return ", "    return (torch.arange(len(x)) < len(x) // 16 * 16)[:, None] * ")
    assert [verify(op, "--levels=1", f"--run_mode={mode}").returncode for mode in ("cpu", "npu")] == [1, 1]


def test_a_second_launch_keeps_the_tolerance_of_a_matmul(verify, new_op, tmp_path):
    op = new_op("matmul", "float16")
    (op / "SPEC.md").write_text(re.sub("tolerance: .*", "tolerance: {}", (op / "SPEC.md").read_text(), count=1))
    verify(op, "--case=L0_smoke", "--case=L0_smoke@rerun=same", "--json", tmp_path / "report.json")
    assert min(map(float, re.findall(r'"rtol": (.*),', (tmp_path / "report.json").read_text()))) == 0.01
