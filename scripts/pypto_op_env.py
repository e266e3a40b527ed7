"""Finds or installs what the entry points run on: a Python with torch and PyPTO, and the pinned toolkit.

Standard library only, and it starts on Python 3.7, since it runs before anything is installed. It installs into the
user's cache and never into an existing environment. It prints to stderr only.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

WORKSPACE = Path(__file__).resolve().parents[1]
PIN_FILE = WORKSPACE / ".pypto-op" / "pin.json"
PYPTO_PYTHONS = ("3.11", "3.12", "3.10")  # those that PyPTO has wheels for, in order of preference
CPU_MODULES = ("torch", "numpy", "pypto")
PIP_INSTALL = ("-m", "pip", "install", "--disable-pip-version-check")
# For pip to compile all of torch takes longer than to unpack it. This compiles what is used; doctor explains a failure.
COMPILE_BY_IMPORT = "import contextlib\nwith contextlib.suppress(Exception): import torch._dynamo, pypto"
TORCH_INDEX = "https://download.pytorch.org/whl/cpu"  # the default index has CUDA builds, with gigabytes of libraries
PIP_SETTINGS = {"PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0", "PIP_ROOT_USER_ACTION": "ignore"}

if TYPE_CHECKING:
    Run = Callable[[list[str], str], None]  # runs a command; the text is advice for when it fails


class SetupError(Exception):
    """The environment cannot be set up. The message says what to do."""


class Python(NamedTuple):
    executable: str
    version: str
    modules: dict[str, str]  # where each of the modules that matter here is, if this Python has it

    @property
    def runs_toolkit(self) -> bool:
        return [int(part) for part in self.version.split(".")] >= [3, 10]


class Pin(NamedTuple):
    """Where the toolkit comes from: a `git+` URL, a checkout, or a wheel or archive."""

    source: str
    commit: str = ""
    fingerprint: str = ""


class Runtime(NamedTuple):
    python: str
    paths: list[str]  # to put first on PYTHONPATH

    def environ(self) -> dict[str, str]:
        environ = dict(os.environ)
        if self.paths:
            environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*self.paths, environ.get("PYTHONPATH")]))
        if self.paths or not shutil.which("pypto-op"):  # the commands that the toolkit suggests must name this script
            environ["PYPTO_OP_COMMAND"] = str(WORKSPACE / "scripts" / "pypto-op")
        return environ


def runtime(pin: Pin, needs_torch: bool, before_download: Callable[[Runtime], None] = lambda light: None) -> Runtime:
    """How to run the pinned toolkit. Without `needs_torch` nothing heavy is installed."""
    host = _chosen_python() or _npu_python()
    python = host or cpu_python(needs_torch)
    if not python.runs_toolkit:
        raise SetupError(
            f"{python.executable} is Python {python.version}, and pypto-op needs 3.10 or later. "
            "Activate a newer Python (with torch_npu, on an NPU host), or name one in PYPTO_OP_PYTHON."
        )
    complete = bool(host) or all(name in python.modules for name in CPU_MODULES)
    installed = Runtime(python.executable, []) if _has_toolkit(python, pin) else None
    if installed and complete:
        return installed
    if installed and not needs_torch and not any(_cache().glob("cpu-*/ready")):
        return installed
    paths = _toolkit(python, pin)
    light = Runtime(python.executable, [str(path) for path in paths])
    executable = None if complete else _cpu_environment(python, paths[-1], install=False)
    if needs_torch and not (complete or executable):
        before_download(light)
        executable = _cpu_environment(python, paths[-1], install=True)
    return light._replace(python=executable or python.executable)


def current_pin() -> Pin:
    if os.environ.get("PYPTO_OP_SOURCE"):
        return pin_from(os.environ["PYPTO_OP_SOURCE"])
    if (WORKSPACE / "src" / "pypto_op").is_dir():  # the toolkit's own repository
        return Pin(str(WORKSPACE))
    try:
        pin = json.loads(PIN_FILE.read_bytes())
        return Pin(pin["source"], pin.get("commit", ""), pin.get("fingerprint", ""))
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise SetupError(f"cannot read {PIN_FILE} ({error}). Restore it from git, or set PYPTO_OP_SOURCE.") from None


def pin_from(source: str) -> Pin:
    """The pin for a source that the user typed."""
    return Pin(source if "://" in source else os.path.realpath(os.path.expanduser(source)))


def fingerprint(package: Path) -> str:
    """Tells whether two copies of the toolkit hold the same code, wherever each came from."""
    files = sorted(path for path in package.rglob("*.py") if path.relative_to(package).parts[0] != "template")
    return _digest(*(path.read_bytes() for path in files))


def this_python() -> Python:
    specs = {name: find_spec(name) for name in (*CPU_MODULES, "torch_npu", "pypto_op", "pip")}
    modules = {name: os.path.dirname(spec.origin) for name, spec in specs.items() if spec and spec.origin}
    return Python(sys.executable, "{}.{}".format(*sys.version_info), modules)


def _probe(command: str) -> Python | None:
    try:
        answer = subprocess.run([command, __file__], capture_output=True, check=True, timeout=60).stdout
        return Python(*json.loads(answer.splitlines()[-1]))
    except (OSError, ValueError, IndexError, subprocess.SubprocessError):
        return None


def _pythons() -> Iterator[Python]:
    yield this_python()
    for name in ("python3", "python", *(f"python{version}" for version in PYPTO_PYTHONS)):
        python = _probe(name)
        if python:
            yield python


def _chosen_python() -> Python | None:
    command = os.environ.get("PYPTO_OP_PYTHON")
    python = _probe(command) if command else None
    if command and not python:
        raise SetupError(f"PYPTO_OP_PYTHON names {command}, which is not a Python that starts")
    return python


def _npu_python() -> Python | None:
    on_npu_host = shutil.which("npu-smi") or os.path.exists("/dev/davinci_manager")
    candidates = _pythons() if on_npu_host else [this_python()]
    return next((python for python in candidates if "torch_npu" in python.modules), None)


def cpu_python(needs_torch: bool) -> Python:
    current = this_python()
    if current.runs_toolkit and "pypto" in current.modules and "torch" in current.modules:
        return current
    found = next((python for python in _pythons() if python.version in PYPTO_PYTHONS), None)
    if needs_torch and not found:
        raise SetupError(
            f"PyPTO has no wheel for Python {current.version}. "
            "Install Python 3.10, 3.11 or 3.12, so that python3.11 (say) is on PATH."
        )
    return found or current


def _has_toolkit(python: Python, pin: Pin) -> bool:
    if "pypto_op" not in python.modules:
        return False
    package = Path(python.modules["pypto_op"]).resolve()
    editable = pin.source in (str(package.parents[1]), f"git+{package.parents[1].as_uri()}")
    return editable or pin.fingerprint == fingerprint(package)


def _toolkit(python: Python, pin: Pin) -> list[Path]:
    """The toolkit and its dependencies in a folder of their own, so that no Python's packages are changed."""
    local = WORKSPACE / pin.source
    live: list[Path] = []
    if "://" in pin.source:
        requirement, content = f"{pin.source}@{pin.commit}" if pin.commit else pin.source, b""
    elif local.is_file():
        requirement, content = str(local), local.read_bytes()
    elif (local / "src" / "pypto_op").is_dir():  # a checkout runs in place, so that edits show at once
        requirement, content, live = str(local), (local / "pyproject.toml").read_bytes(), [local / "src"]
    else:
        raise SetupError(f"the toolkit is not at {local}. Set PYPTO_OP_SOURCE to a wheel or a checkout of pypto-op.")

    def install(folder: Path, run: Run) -> None:
        pip = python.executable if "pip" in python.modules else _create_venv(python, folder / "pip-venv", run)
        advice = "If this host cannot reach that source, set PYPTO_OP_SOURCE to a wheel or a checkout of pypto-op."
        run([pip, *PIP_INSTALL, "--no-warn-conflicts", "--target", str(folder), requirement], advice)

    folder = _cache() / f"toolkit-{python.version}-{_digest(content or requirement.encode(), os.uname()[4].encode())}"
    return [*live, build_once(folder, f"pypto-op from {requirement}", install)]


def _cpu_environment(python: Python, toolkit: Path, install: bool) -> str | None:
    """The Python that has the toolkit's `cpu` extra. Workspaces share it, and it outlives toolkit updates."""
    metadata = next(toolkit.glob("pypto_op-*.dist-info/METADATA")).read_text(encoding="utf-8")
    marked = re.findall(r"(?m)^Requires-Dist: (.*)extra == .cpu.$", metadata)
    requirements = [re.sub(r"(; | and )$", "", line) for line in marked]
    folder = _cache() / f"cpu-{python.version}-{_digest(*map(str.encode, [*requirements, os.uname()[4]]))}"
    if not _is_ready(folder):
        if not install:
            return None
        check_system()
    return venv(python, folder, "torch and PyPTO for CPU mode (a large download)", requirements)


def check_system() -> None:
    """Stop before a large download that could not be used."""
    system = os.uname()
    if system.sysname != "Linux" or system.machine not in ("x86_64", "aarch64"):
        raise SetupError(
            f"PyPTO has no wheel for {system.sysname} on {system.machine}. "
            "Use Linux on x86_64 or aarch64; a container or WSL will do."
        )
    missing = [tool for tool in ("g++", "cmake", "make") if not shutil.which(tool)]
    if missing:
        raise SetupError(
            f"CPU mode needs {' and '.join(missing)}. Run `sudo apt install {' '.join(missing)}` "
            f"or `sudo dnf install {' '.join(missing).replace('g++', 'gcc-c++')}`."
        )


def pre_commit_python() -> str:
    python = cpu_python(needs_torch=False)
    return venv(python, _cache() / f"pre-commit-{python.version}", "pre-commit", ["pre-commit"])


def venv(python: Python, folder: Path, what: str, requirements: list[str]) -> str:
    """The Python of a virtual environment that has the requirements."""

    def install(folder: Path, run: Run) -> None:
        executable = _create_venv(python, folder, run)
        torch = [each for each in requirements if each.startswith("torch==")]
        pip_install = [*PIP_INSTALL, "--no-compile"] if torch else PIP_INSTALL
        index = _torch_index(executable) if torch else None
        if index:
            advice = (
                f"If this host cannot reach {index}, name a mirror of it in PYPTO_OP_TORCH_INDEX. Or name an index in "
                "pip's own settings, such as PIP_INDEX_URL; its torch is a CUDA build, which works but is far larger."
            )
            run([executable, *pip_install, "--no-deps", "--index-url", index, *torch], advice)
        run([executable, *pip_install, *requirements], "Check pip's index and proxy settings.")
        if torch:
            run([executable, "-I", "-c", COMPILE_BY_IMPORT], "Importing torch and PyPTO crashed.")

    return str(build_once(folder, what, install) / "bin" / "python")


def _torch_index(executable: str) -> str | None:
    """None where pip's settings say where packages come from."""
    settings = subprocess.run([executable, "-m", "pip", "config", "list"], capture_output=True, check=False).stdout
    has_own = re.search(rb"(?m)^[\w:]+\.(index-url|extra-index-url|no-index|find-links)=", settings)
    return os.environ.get("PYPTO_OP_TORCH_INDEX") or (None if has_own else TORCH_INDEX)


def _create_venv(python: Python, folder: Path, run: Run) -> str:
    advice = f"On Debian and Ubuntu, run `sudo apt install python{python.version}-venv`."
    run([python.executable, "-m", "venv", str(folder)], advice)
    return str(folder / "bin" / "python")


def build_once(folder: Path, what: str, build: Callable[[Path, Run], None]) -> Path:
    """Build a folder unless it is ready. Concurrent runs wait for the first; an interrupted build starts over."""
    if _is_ready(folder):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:

        def run(command: list[str], advice: str) -> None:
            # The child holds the lock too, so that nobody builds beside an installer that outlived us.
            environ = {"PIP_QUIET": str(int(not sys.stderr.isatty())), **os.environ, **PIP_SETTINGS, "PYTHONPATH": ""}
            if subprocess.call(command, stdout=sys.stderr, env=environ, cwd=folder.parent, pass_fds=[lock.fileno()]):
                raise SetupError(f"could not install {what}. {advice}")

        print(f"First use: installing {what} into {folder}", file=sys.stderr, flush=True)
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _is_ready(folder):
            shutil.rmtree(folder, ignore_errors=True)
            started = time.monotonic()
            build(folder, run)
            (folder / "ready").touch()
            print(f"  done in {time.monotonic() - started:.0f} s", file=sys.stderr, flush=True)
    return folder


def _is_ready(folder: Path) -> bool:
    python = folder / "bin" / "python"  # a link that dangles once the Python behind it is removed
    return (folder / "ready").exists() and (python.exists() or not python.is_symlink())


def _cache() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pypto-op")
    return Path(os.environ.get("PYPTO_OP_CACHE") or default, "environments").absolute()


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


if __name__ == "__main__":  # how one Python asks another what it has
    print(json.dumps(this_python()))
