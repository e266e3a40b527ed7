"""Real pip installs into a throw-away Python, from local wheels."""

import json
import site
import sys
import sysconfig
import venv
from importlib.metadata import version
from pathlib import Path

import pytest
from standins.ascend import BUILD_CI, checkout, package, write

import pypto_op


@pytest.fixture
def python(host):
    """A Python with pip and the toolkit, and no pypto."""
    folder = host.root / "venv"
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv" if sys.version_info >= (3, 11) else None, {"base": folder}))
    (packages / "pypto_op").symlink_to(Path(pypto_op.__file__).parent)
    for name in ("pip", "msgspec", "platformdirs"):
        (packages / name).symlink_to(next(p for root in site.getsitepackages() if (p := Path(root, name)).exists()))
    host.env |= {"PIP_NO_INDEX": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    host.packages = packages
    return folder / "bin/python"


@pytest.fixture
def build(host, python):
    return lambda *arguments: host.run(python, "-m", "pypto_op", "build", *arguments)


def installed(host):
    return [info.stem for info in host.packages.glob("pypto-*.dist-info")]


def test_does_nothing_when_the_real_pypto_is_there(host):
    host.cann()
    result = host.pypto_op("build", PIP_NO_INDEX="1")
    assert result.returncode == 0
    assert version("pypto") in result.stdout and "nothing to do" in result.stdout


def test_replaces_an_old_pypto_with_the_wheel_and_warns_on_cann_8_5(host, python, build):
    host.cann("8.5.0")
    package(host.packages, "pypto", "0.1.3")
    write(
        host.packages / "pypto-0.1.3.dist-info/RECORD",
        "pypto-0.1.3.dist-info/METADATA,,\npypto-0.1.3.dist-info/RECORD,,",
    )
    index = checkout(host.root / "index", BUILD_CI.replace("0.2.1", "0.2.0"))
    host.run(python, "build_ci.py", cwd=index)
    host.env["PIP_FIND_LINKS"] = (index / "build_out").as_uri()
    result = build()
    assert (result.returncode, installed(host)) == (0, ["pypto-0.2.0"])
    assert "warning" in result.stderr and "CANN 8.5" in result.stderr


def test_cann_9_1_brings_its_own(host, build):
    home = host.cann("9.1.0")
    assert "brings its own" in build().stderr
    write(home / "python/site-packages/pypto/__init__.py", '__version__ = "0.2.1"\n')
    assert f"0.2.1 at {home}" in build().stdout
    assert installed(host) == []


def test_builds_a_checkout_with_cann_loaded(host, build):
    home, source = host.cann(), checkout(host.root / "我的 pypto")
    result = build("--source", source.name)
    assert (result.returncode, installed(host)) == (0, ["pypto-0.2.1"])
    assert json.loads((source / "called.json").read_text()) == [["-f", "python3", "--disable_auto_execute"], str(home)]


def test_asks_a_newer_checkout_for_a_wheel(host, build):
    source = checkout(host.root / "pypto", "import sys; print(sys.argv[-1])  # --just_build_whl")
    assert build("--source", source).stdout == "--just_build_whl\n"


def test_a_build_without_cann_is_never_fit_for_the_npu(host, python, build):
    result = build("--source", checkout(host.root / "pypto"))
    assert result.returncode == 0
    assert "not for an NPU" in result.stdout
    host.cann()
    host.npu_smi("a2_all_idle")
    assert "built without CANN" in host.run(python, "-m", "pypto_op", "doctor", "--npu").stderr


def test_an_npu_host_without_cann_does_not_start_the_build(host, build):
    host.npu_smi("a2_all_idle")
    source = checkout(host.root / "pypto")
    result = build("--source", source)
    assert (result.returncode, (source / "called.json").exists()) == (2, False)
    assert "no NPU support" in result.stderr


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("raise SystemExit(3)", "exit code 3"),
        ("pass", "no new pypto wheel"),
        (f"import os; del os.environ['ASCEND_HOME_PATH']\n{BUILD_CI}", "did not use CANN"),
    ],
    ids=["fails", "stale wheel", "ignores CANN"],
)
def test_a_bad_build_installs_nothing(host, build, script, complaint):
    host.cann()
    source = checkout(host.root / "pypto", script)
    write(source / "build_out/pypto-0.2.0-py3-none-any.whl")
    result = build("--source", source)
    assert (result.returncode, installed(host)) == (2, [])
    assert complaint in result.stderr


def test_a_folder_that_is_no_checkout(host):
    result = host.pypto_op("build", "--source", "site")
    assert result.returncode == 2
    assert "no build_ci.py" in result.stderr
