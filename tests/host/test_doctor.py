import json
import os
import platform
import subprocess

import pytest
from schema_check import checked
from standins.ascend import package, pto_isa, write

from pypto_op.cli.main import main
from pypto_op.files import cache_dir

CPU = "+cpu" * (platform.machine() == "x86_64")


@pytest.fixture
def examine(on_host, capsys):
    """Gives the checks of `doctor --npu` that are not ok, by name."""
    on_host.npu_smi("a2_some_busy")

    def examine(*arguments):
        code = main(["doctor", "--npu", "--json", *arguments])
        report = json.loads(capsys.readouterr().out)
        report["checks"] = [check for check in report["checks"] if check["name"] != "kernel"]  # these run none
        troubles = {check["name"]: check for check in report["checks"] if check["status"] != "ok"}
        assert all(check["fix"] for check in troubles.values())
        assert report["ready"] == (code == 0)
        assert code or all(check["status"] != "fail" for check in troubles.values())
        # This process has the real pypto, which the stand-in on PYTHONPATH shadows.
        assert troubles.pop("pypto", {"status": "warn"})["status"] == "warn"
        return {name: f"{check['status']}: {check['detail']} -> {check['fix']}" for name, check in troubles.items()}

    return examine


@pytest.mark.slow
def test_it_launches_a_kernel(runner, host):
    host.four_idle_chips(cache_dir())
    result = host.pypto_op("doctor", "--npu")
    assert result.returncode == 0, result.stderr
    assert "4 x 910B4; idle: 0 1 2 3" in result.stdout and "ok    kernel" in result.stdout
    assert [event["event"] for event in host.events()].count("launch") == 1
    host.break_device(0, "silent")
    assert "not on every chip: device 0 " in host.pypto_op("doctor", "--npu").stdout
    result = host.pypto_op("doctor", "--npu", TILE_FWK_DEVICE_ID="0")
    assert result.returncode == 2 and "its values did not come back" in result.stderr


def test_a_pypto_that_compiles_on_its_first_import(on_host, examine):
    on_host.cann()
    on_host.light_packages()
    write(on_host.site / "pypto/lib/pypto_impl/src/CMakeLists.txt")
    write(on_host.site / "pypto/__init__.py", "raise RuntimeError('pybind11 version 2.10.0 is too old')")
    package(on_host.site, "pybind11", "2.10.0")
    troubles = examine()
    assert "pip install 'pybind11>=2.13.6'" in troubles["first import"]
    assert "PyPTO cannot be imported" in troubles["imports"]


def test_with_no_npu_the_gate_fails_in_a_few_lines(host):
    result = host.pypto_op("doctor", "--npu")
    assert (result.returncode, result.stdout) == (2, "")
    assert "make verify" in result.stderr and len(result.stderr.splitlines()) <= 3


def test_the_report_holds_no_secrets(host):
    result = host.pypto_op("doctor", "--npu", "--json", API_TOKEN="hunter2", TILE_FWK_DEVICE_ID="3")
    assert json.loads(result.stdout)["environment"]["TILE_FWK_DEVICE_ID"] == "3"
    assert "hunter2" not in result.stdout


def test_no_cann(on_host, examine):
    assert examine()["CANN"].startswith("fail: CANN was not found")


@pytest.mark.parametrize(
    ("cann", "packages", "name", "expected"),
    [
        ({"version": "8.2.RC1", "old_layout": True}, {}, "CANN", "fail: 8.2.RC1"),
        ({"ops": False}, {}, "ops package", "Ascend-cann-910b-ops_9.0.0"),
        ({"version": "8.5.0"}, {}, "pto-isa", "-> pypto-op doctor --clone-pto-isa"),
        ({"version": "8.5.0"}, {"torch_npu": "2.7.1.post2"}, "versions", "warn: CANN 8.5.0"),
        ({"version": "9.1.0"}, {"torch_npu": "2.7.1.post8"}, "versions", "brings its own pypto"),
        ({"version": "9.5.0"}, {}, "versions", "not in the version matrix"),
        ({}, {"torch_npu": "2.7.1.post2"}, "versions", f"torch==2.7.1{CPU} torch_npu==2.7.1.post4"),
        ({}, {"torch": "2.8.0"}, "versions", f"torch==2.8.0{CPU} torch_npu==2.8.0.post4"),
    ],
)
def test_each_lack_has_its_fix(on_host, examine, cann, packages, name, expected):
    on_host.cann(**cann)
    on_host.light_packages(**packages)
    assert expected in examine()[name]


@pytest.mark.parametrize(
    ("sample", "name", "expected"),
    [
        ("err_dcmi_8005", "driver", "fail: driver error"),
        ("a2_all_busy", "chips", "warn: 4 x 910B3; idle: none"),
        ("310p_duo", "chips", "does not support the 310P3"),
        ("a5_950pr_mixed", "chips", "PyPTO 0.2.0 does not support the Ascend950PR"),
    ],
)
def test_chips_and_driver(on_host, examine, sample, name, expected):
    on_host.cann()
    on_host.light_packages()
    on_host.npu_smi(sample)
    troubles = examine()
    assert list(troubles) == [name]
    assert expected in troubles[name]


def test_an_old_driver(on_host, examine):
    on_host.cann()
    on_host.light_packages()
    write(on_host.prefix / "driver/version.info", "Version=24.1.rc3\n")
    assert examine()["driver"].startswith("warn: 24.1.rc3")


def test_no_torch_npu(on_host, examine):
    on_host.cann()
    assert "torch_npu==2.7.1.post4" in examine()["torch_npu"]


def test_an_import_that_fails_is_explained(on_host, examine):
    on_host.cann()
    on_host.light_packages()
    write(on_host.site / "torch_npu/__init__.py", "raise ImportError('libhccl.so: cannot open shared object file')")
    assert "-> Install Ascend-cann-910b-ops" in examine()["imports"]


def test_says_which_pypto_is_really_imported(host):
    host.npu_smi("a2_all_idle")
    bundled = host.cann("9.1.0") / "python/site-packages"
    package(bundled, "pypto", "0.2.1")
    host.light_packages(torch_npu="2.7.1.post8")
    out = host.pypto_op("doctor").stdout
    assert f"0.2.1 at {bundled}/pypto/__init__.py comes first on CANN's PYTHONPATH, and shadows 0.2.0" in out
    assert f"pypto is {bundled}" in out


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("", "fail: PTO_TILE_LIB_CODE_PATH is set but empty -> unset PTO_TILE_LIB_CODE_PATH"),
        ("/nowhere", "fail: /nowhere has no include/pto/pto-inst.hpp -> unset PTO_TILE_LIB_CODE_PATH"),
        ("half", "has no include/pto/comm/pto_comm_inst.hpp"),
        ("whole", "relative, so it breaks in any other directory -> export PTO_TILE_LIB_CODE_PATH='/"),
    ],
)
def test_a_set_pto_isa_variable_allows_no_fallback(on_host, examine, monkeypatch, value, expected):
    on_host.cann()
    on_host.light_packages()
    monkeypatch.chdir(on_host.root)
    pto_isa(on_host.root / "whole")
    write(on_host.root / "half/include/pto/pto-inst.hpp")
    os.environ["PTO_TILE_LIB_CODE_PATH"] = value
    assert expected in examine()["pto-isa"]


def test_clones_pto_isa_on_request(on_host, examine, capsys):
    on_host.cann("8.5.0")
    on_host.light_packages()
    mirror = pto_isa(on_host.root / "mirror")
    for arguments in (["init"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@t", "commit", "-m", "x"]):
        subprocess.run(["git", *arguments], cwd=mirror, check=True, capture_output=True)
    assert main(["doctor", "--npu", "--clone-pto-isa", str(on_host.root / "no mirror")]) == 2
    assert "cannot clone" in capsys.readouterr().err
    os.environ["PYPTO_OP_PTO_ISA_URL"] = mirror.as_uri()
    assert "pto-isa" in examine()
    assert "pto-isa" not in examine("--clone-pto-isa")
    assert "pto-isa" not in examine()


def test_with_no_npu_it_judges_cpu_mode(runner, host):
    host.cann("8.5.0", ops=False)
    result = host.pypto_op("doctor", "--json", PYPTO_OP_CACHE=str(cache_dir()))
    statuses = {check["name"]: check["status"] for check in checked(result.stdout, "doctor_report")["checks"]}
    assert result.returncode == 0
    assert statuses.items() >= {"cpu mode": "ok", "driver": "skip", "CANN": "ok", "ops package": "warn"}.items()


def test_a_pypto_that_cannot_run_the_canary(host):
    package(host.site, "pypto", "0.2.0")
    result = host.pypto_op("doctor")
    assert result.returncode == 2
    assert "FAIL  cpu mode" in result.stdout and "--force-reinstall pypto==0.2.0" in result.stdout


def test_torch_npu_for_another_torch_fails(host):
    host.npu_smi("a2_all_idle")
    host.cann()
    host.light_packages(torch="2.8.0")
    result = host.pypto_op("doctor")
    assert result.returncode == 2
    assert [line.split()[1] for line in result.stdout.splitlines() if line.startswith("FAIL")] == ["versions"]
