"""Efficiency and the plot, from a saved report."""

import configparser
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from editing import edit

from pypto_op.records.benchmark import BenchReport, CaseReport, Entry
from pypto_op.report.formats import as_json
from pypto_op.spec.chip_profile import read_profile

PROFILE = "name: My $chip$\nmemory_gb_per_s: 1e3\nvector_tflops: {fp32: 2}\n"


@pytest.fixture(autouse=True)
def saved(tmp_path):
    """A microsecond's work at the memory roof in 4, one at the vector roof in 2, and an empty batch."""

    def case(name, microseconds, rows, **work):
        entries = [Entry("demo", "operator", "timed", microseconds=microseconds, samples=[microseconds])]
        entries += [Entry("cheat", "competitor", "incomparable", "wrong")]
        return CaseReport(name, {"x": [rows, 125]}, "float32", "vector", entries, {"M": rows, "N": 125}, **work)

    cases = [case("thin", 4, 1000, flops=5e5, bytes=1e6), case("fat", 2, 200, flops=2e6, bytes=1e4), case("none", 1, 0)]
    (tmp_path / "saved.json").write_bytes(as_json(BenchReport("device", "demo", "timed", "npu", cases=cases)))
    (tmp_path / "mine.yaml").write_text(PROFILE)


def test_a_saved_report_needs_neither_the_operator_nor_torch(tmp_path):
    code = "import sys; sys.modules.update(torch=None, pypto=None); from pypto_op.cli.main import main; exit(main())"
    command = [sys.executable, "-c", code, "bench", "--from", "saved.json", "--chip", "mine.yaml", "--plot", "r.png"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    rows = [" ".join(line.split()) for line in result.stdout.splitlines() if line.endswith("roof")]
    assert rows == [
        "thin demo 0.125 TFLOP/s 250.0 GB/s 25% of the memory roof",
        "fat demo 1 TFLOP/s 5.0 GB/s 50% of the vector roof",
    ]
    assert "[PRECISION_" not in result.stdout
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG")


def test_mended_formulas_apply_to_saved_times(bench, new_op):
    op = new_op()
    (op / "demo_impl.py").write_text("raise SystemExit")
    assert "25% of the memory roof" in bench("demo", "--from", "saved.json", "--chip", "mine.yaml").out
    edit(op / "SPEC.md", "8 * M * N", "16 * M * N")
    assert "50% of the memory roof" in bench("demo", "--from", "saved.json", "--chip", "mine.yaml").out
    edit(op / "SPEC.md", "16 * M * N", "16 * M * K")
    assert "roofline.bytes" in bench("demo", "--from", "saved.json", "--chip", "mine.yaml").err
    new_op(name="other")
    assert "holds the times of demo" in bench("other", "--from", "saved.json").err


@pytest.mark.parametrize("name", ["roof.png", "roof.svg"])
def test_a_plot_replaces_only_an_earlier_plot(bench, name):
    arguments = ("--from", "saved.json", "--chip", "mine.yaml", "--plot", name)
    assert [bench(*arguments).code, bench(*arguments).code] == [0, 0]
    Path(name).write_text("my photo")
    assert (bench(*arguments).code, Path(name).read_text()) == (2, "my photo")


def test_no_chip_and_no_peak_is_ever_guessed(bench):
    assert "--plot needs the chip" in bench("--from", "saved.json", "--plot", "roof.png").err
    edit(Path("mine.yaml"), "fp32", "fp16")
    assert "no vector_tflops for float32" in bench("--from", "saved.json", "--chip", "mine.yaml").err
    edit(Path("mine.yaml"), "1e3", "0")
    assert "memory_gb_per_s" in bench("--from", "saved.json", "--chip", "mine.yaml").err


def test_the_built_in_peaks_follow_from_pyptos_platform_file():
    platform = configparser.ConfigParser(strict=False)
    platform.read(Path(find_spec("pypto").origin).parent / "lib/configs/A2A3.ini")
    cores, core = platform["SoCInfo"], platform["AICoreSpec"]
    tera_ops = 2 * int(core["cube_freq"]) / 1e6  # for each multiply-add in a cycle
    block = int(core["cube_m_size"]) * int(core["cube_n_size"]) * int(core["cube_k_size"])
    profile = read_profile(platform["version"]["SoC_version"])
    assert profile.cube_tflops["float16"] == round(tera_ops * block * int(cores["cube_core_cnt"]), 1)
    lanes = int(core["vec_calc_size"]) * int(cores["vector_core_cnt"])
    assert profile.vector_tflops["float16"] == round(tera_ops * lanes, 1)
