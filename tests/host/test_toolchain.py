import os
import platform
import sys

import pytest
from standins.ascend import package, write

from pypto_op.errors import UserError
from pypto_op.host import toolchain


def complaint(folder, building=False):
    """What a Python says whose only packages are those in `folder`."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(UserError) as raised:
        patch.setattr(sys, "path", [str(folder), *(path for path in sys.path if "site-packages" not in path)])
        for name in ("torch", "pypto"):
            patch.delitem(sys.modules, name, raising=False)
        toolchain.require_cpu_mode(building)
    return str(raised.value)


def test_names_every_missing_package(tmp_path):
    message = complaint(tmp_path)
    assert "pypto: not installed" in message and "pip install pypto==0.2.0" in message
    assert "torch: not installed" in message and "scripts/pypto-op" in message and "pip install torch" in message


def test_the_placeholder(tmp_path):
    write(tmp_path / "pypto-0.0.1.dist-info/METADATA", "Name: pypto\nVersion: 0.0.1\n")
    assert "0.0.1 is an empty placeholder" in complaint(tmp_path)


def test_an_old_pypto(tmp_path):
    package(tmp_path, "pypto", "0.1.3")
    assert "older than 0.2.0" in complaint(tmp_path)


def test_a_checkout_named_pypto_is_not_the_package(tmp_path):
    write(tmp_path / "pypto/build_ci.py")
    assert "pypto: not installed" in complaint(tmp_path)


def test_a_system_with_no_wheel(tmp_path, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    message = complaint(tmp_path)
    assert "only for Linux" in message and "pypto==0.2.0" not in message


def test_a_python_with_no_wheel(tmp_path, monkeypatch):
    monkeypatch.setattr(toolchain, "NEWEST_PYTHON", (3, 9))
    assert "no wheel for Python" in complaint(tmp_path)


def test_compilers_are_needed_only_for_building(on_host):
    on_host.program("make", "")
    os.environ["PATH"] = str(on_host.root / "bin")
    toolchain.require_cpu_mode(building=False)
    with pytest.raises(UserError, match=r"apt-get install g\+\+ cmake$"):
        toolchain.require_cpu_mode(building=True)
