"""The host's trouble is never the kernel's, and nothing is lost, half-written or left running."""

import contextlib
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from editing import edit

from pypto_op.files import cache_dir
from pypto_op.host import disk
from pypto_op.worker.adapter import native

COMMAND = [sys.executable, "-m", "pypto_op", "verify", "--run_mode", "cpu", "--jobs", "1"]


@pytest.fixture
def folder(new_op):
    made = new_op()
    (made / "eval/test_cases.json").write_text('[{"id": "a", "shape": {"M": 100}}]')
    return made


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)


def working_under(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            found += [process] if (process / "cwd").readlink().is_relative_to(folder) else []
    return found


@pytest.mark.slow
def test_a_limit_on_file_size_is_no_fault_of_the_kernel(folder, runner):
    edit(folder / "eval/test_cases.json", "100", "2000")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

    done = subprocess.run([*COMMAND, folder], capture_output=True, text=True, preexec_fn=limit)
    assert done.returncode == 2
    assert "ulimit -f" in done.stderr


def test_a_job_that_stops_on_a_full_disk_says_so(folder, first_case, monkeypatch):
    edit(folder / "demo_impl.py", "N = 128", "raise OSError('short write')")
    assert "short write" in first_case(folder).message
    monkeypatch.setattr(disk, "_LEAST_FREE_BYTES", 1 << 62)
    case = first_case(folder)
    assert (case.category, "is full" in case.message) == ("infra", True)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:1000], lambda data: data[:500] + b"?" + data[501:], lambda _: b""]
)
def test_a_damaged_library_is_discarded(runner, tmp_path, monkeypatch, damage):
    libraries = [Path(shutil.copy(path, tmp_path)) for path in cache_dir().glob(f"{native.calculator_path().stem}*.so")]
    monkeypatch.setenv("PYPTO_OP_CACHE", str(tmp_path))
    native.discard_damaged()
    assert all(map(Path.exists, libraries))
    native.calculator_path().write_bytes(damage(native.calculator_path().read_bytes()))
    native.discard_damaged()
    assert not native.calculator_path().exists()


@pytest.mark.slow
def test_a_damaged_library_is_built_again(folder, runner, tmp_path):
    cache = shutil.copytree(cache_dir(), tmp_path / "cache", ignore=shutil.ignore_patterns("logs", "env*", "*.lock"))
    for hooks in cache.glob("*.hooks-*.so"):
        os.truncate(hooks, 1000)
    subprocess.run([*COMMAND, folder], env={**os.environ, "PYPTO_OP_CACHE": str(cache)}, check=True)


@pytest.mark.parametrize(
    ("flag", "text"),
    [
        ("--html", "# Notes on pypto-op\n"),
        ("--json", '{"run_mode": "npu", "status": "mine"}'),
        ("--junit", '<?xml version="1.0"?><testsuites><testsuite name="pytest"/></testsuites>'),
    ],
)
def test_a_file_that_only_resembles_a_report_is_kept(folder, command, tmp_path, flag, text):
    (tmp_path / "mine").write_text(text)
    assert command("verify", folder, flag, tmp_path / "mine")[0] == 2
    assert (tmp_path / "mine").read_text() == text
    assert [command("verify", folder, flag, tmp_path / "ours")[0] for _ in range(2)] == [0, 0]


def test_a_report_path_is_checked_before_the_run(folder, command, tmp_path):
    (tmp_path / "reports").touch()
    code, printed = command("verify", folder, "--junit", tmp_path / "reports/junit.xml")
    assert (code, "cannot write" in printed) == (2, True)
    assert "cpu pass" not in (folder / "MEMORY.md").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_earlier_pass(folder, verify_op, tmp_path, number):
    report, flag = tmp_path / "report.json", tmp_path / "flag"
    assert verify_op(folder, json=report)
    edit(folder / "demo_impl.py", "N = 128", f"open('{flag}', 'w'); import time; time.sleep(600)")
    process = subprocess.Popen([*COMMAND, folder, "--json", report])
    wait_for(flag.exists, process)
    process.send_signal(number)
    assert process.wait(60) == (-number if number == signal.SIGKILL else 128 + number)
    assert json.loads(report.read_text())["status"] == "error"


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_the_first_build_ends_the_compilers(folder, tmp_path, number):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    env = {**os.environ, "PYPTO_OP_CACHE": str(tmp_path / "cache"), "TMPDIR": str(scratch)}
    process = subprocess.Popen([*COMMAND, folder], env=env)
    wait_for(lambda: any(scratch.glob("pypto-op-build-*/build/Makefile")), process)
    process.send_signal(number)
    assert process.wait(60) == 128 + number
    assert (working_under(scratch), list(scratch.iterdir())) == ([], [])
    assert not list((tmp_path / "cache").glob("calculator*.so"))


def test_a_folder_name_that_is_not_utf8(folder, command, tmp_path, monkeypatch):
    folder = folder.rename(folder.with_name(os.fsdecode("算子".encode("gbk"))))
    monkeypatch.chdir(tmp_path)
    code, printed = command("verify", "--all", "--json", "r.json", "--junit", "r.xml", "--html", "r.html")
    assert code == 0, printed
    assert json.loads((tmp_path / "r.json").read_bytes())["status"] == "pass"
    edit(folder / "demo_impl.py", "(m + block - 1) // block", "m // block + 2")
    code, printed = command("verify", "--all", "--json", "r.json")
    assert (code, "demo_impl.py:" in printed) == (1, True), printed


def test_no_report_says_pass_when_another_cannot_be_written(folder, verify_op, tmp_path):
    def block_the_page(done, planned):
        (tmp_path / "page.html").mkdir(exist_ok=True)

    reports = {"json": tmp_path / "run.json", "html": tmp_path / "page.html"}
    result = verify_op(folder, levels=0, on_progress=block_the_page, **reports)
    assert result.status == json.loads(reports["json"].read_text())["status"] == "error"
