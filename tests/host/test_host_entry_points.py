"""The nox sessions and shell scripts of a user's workspace, on a stand-in host."""

import os
import sys

import pytest

from pypto_op.files import cache_dir

pytestmark = pytest.mark.slow


@pytest.fixture
def in_workspace(host, new_op, tmp_path):
    new_op()
    host.npu_smi("a2_container_subset")
    host.cann()
    host.env["PATH"] = f"{os.path.dirname(sys.executable)}:{host.env['PATH']}"
    return lambda *command, **env: host.run(*command, cwd=tmp_path, **env)


def test_the_customary_way_to_choose_a_chip(host, in_workspace):
    host.light_packages()
    line = (
        "export TILE_FWK_DEVICE_ID=$(bash scripts/list_idle_chip_ids.sh | awk '{print $1}'); echo $TILE_FWK_DEVICE_ID"
    )
    assert in_workspace("bash", "-c", line).stdout == "1\n"
    assert in_workspace("nox", "-s", "chips").stdout == "1 2\n"
    host.npu_smi("a2_all_busy")
    assert in_workspace("bash", "-c", line).stdout == "\n"


def test_env_and_build(runner, host, in_workspace):
    host.torch_npu()
    result = in_workspace("bash", "scripts/environment_prepare.sh", PYPTO_OP_CACHE=str(cache_dir()))
    assert (result.returncode, "3 x 910B3; idle: 1 2" in result.stdout) == (0, True), result.stdout
    assert "usage: pypto-op doctor" in in_workspace("nox", "-s", "env", "--", "--help").stdout
    assert "nothing to do" in in_workspace("nox", "-s", "build").stdout
    assert "no build_ci.py" in in_workspace("nox", "-s", "build", "--", "--source", "custom").stderr


def test_npu_checks_the_host_and_verifies_every_operator(runner, host, in_workspace):
    host.torch_npu()
    result = in_workspace("nox", "-s", "npu", "--", "--levels=0", PYPTO_OP_CACHE=str(cache_dir()))
    assert result.returncode == 0, result.stderr
    assert "Ready for npu mode" in result.stdout and "[PRECISION_PASS]" in result.stdout
    assert {entry["device"] for entry in host.events()} == {1}
