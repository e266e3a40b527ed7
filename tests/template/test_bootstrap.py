"""scripts/pypto_op_env.py, where it does not need to install anything."""

import ast
import functools
import http.server
import importlib
import os
import signal
import subprocess
import sys
import threading
import zipfile

import pytest
from standins.ascend import wait_until
from template.machines import CHECKOUT

BUILD = """
import pathlib, sys, pypto_op_env
def build(folder, run):
    run(["sh", "-c", 'mkdir "$0" && echo >> builds && touch "$0/half" && eval "$1"', str(folder), sys.argv[2]], "")
pypto_op_env.build_once(pathlib.Path(sys.argv[1]), "something", build)
"""


@pytest.fixture
def env(monkeypatch):
    monkeypatch.syspath_prepend(CHECKOUT / "scripts")
    return importlib.import_module("pypto_op_env")


def start_build(folder, then):
    command = [sys.executable, "-c", BUILD, folder, then]
    return subprocess.Popen(command, cwd=CHECKOUT / "scripts", stdout=subprocess.PIPE, start_new_session=True)


def test_concurrent_first_uses_install_once_and_keep_stdout_clean(tmp_path):
    runs = [start_build(tmp_path / "env", "echo chatter; sleep 0.3") for _ in range(6)]
    assert [(run.communicate()[0], run.returncode) for run in runs] == [(b"", 0)] * 6
    assert (tmp_path / "builds").read_text() == "\n"


def test_a_killed_install_starts_over(tmp_path):
    with start_build(tmp_path / "env", "sleep 600") as killed:
        wait_until((tmp_path / "env/half").exists)
        os.killpg(killed.pid, signal.SIGKILL)
    with start_build(tmp_path / "env", 'touch "$0/whole"') as second:
        assert second.wait() == 0
    assert (tmp_path / "env/whole").exists()


def test_missing_compilers_are_named(env, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(env.SetupError, match=r"apt install g\+\+ cmake"):
        env.check_system()


def test_an_unsupported_python_gives_way_to_one_on_path(env, monkeypatch, tmp_path):
    monkeypatch.setattr(env, "this_python", lambda: env.Python("python3", "3.13", {}))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert env.cpu_python(needs_torch=False).version == "3.13"
    with pytest.raises(env.SetupError, match=r"no wheel for Python 3\.13\. Install Python 3\.10"):
        env.cpu_python(needs_torch=True)

    version = "{}.{}".format(*sys.version_info)
    (tmp_path / f"python{version}").symlink_to(sys.executable)
    assert env.cpu_python(needs_torch=True).version == version


@pytest.fixture
def indexes(env, monkeypatch, tmp_path):
    """Serves /cpu, with a CPU build of an empty torch, and /own, with a plain one. pip has no settings."""
    for index, version in ("cpu", "9.0+cpu"), ("own", "9.0"):
        (tmp_path / index / "torch").mkdir(parents=True)
        with zipfile.ZipFile(tmp_path / index / f"torch/torch-{version}-py3-none-any.whl", "w") as wheel:
            info = f"torch-{version}.dist-info"
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", "")
    for name in [name for name in os.environ if name.upper().startswith("PIP_") or "PROXY" in name.upper()]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.slow
def test_torch_comes_from_the_cpu_index_unless_pip_has_an_index(env, indexes, monkeypatch, tmp_path):
    def installed(name):
        env.venv(env.this_python(), tmp_path / name, "torch", ["torch==9.0"])
        return [path.name for path in (tmp_path / name).glob("lib/*/site-packages/torch-*")]

    monkeypatch.setattr(env, "TORCH_INDEX", f"{indexes}/gone")
    with pytest.raises(env.SetupError, match=r"cannot reach .*/gone, name a mirror of it in PYPTO_OP_TORCH_INDEX"):
        installed("first")
    monkeypatch.setattr(env, "TORCH_INDEX", f"{indexes}/cpu")
    assert installed("first") == ["torch-9.0+cpu.dist-info"]
    monkeypatch.setenv("PIP_INDEX_URL", f"{indexes}/own")
    assert installed("second") == ["torch-9.0.dist-info"]


def test_the_scripts_start_on_an_old_python():
    for script in (CHECKOUT / "scripts").glob("*.py"):
        assert ast.parse(script.read_text(), feature_version=(3, 7)).body


@pytest.mark.parametrize(
    "line", ["status x", "stage x", "catalog", "", "verify --help", "verfy", "bench --from=a.json"]
)
def test_a_command_that_runs_no_kernel_waits_for_no_torch(env, monkeypatch, line):
    def waits(words):
        monkeypatch.setattr(sys, "argv", ["pypto-op", *words.split()])
        monkeypatch.setattr(env, "runtime", lambda pin, needs_torch, before_download: sys.exit(needs_torch))
        with pytest.raises(SystemExit) as stopped:
            importlib.import_module("pypto_op_entry").main()
        return stopped.value.code

    assert [waits(line), waits("verify x"), waits("tune x"), waits("new x --golden=g.py")] == [False, True, True, True]
