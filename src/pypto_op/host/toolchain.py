"""What PyPTO needs in every mode: a system that it was built for, torch, and compilers."""

import os
import platform
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pypto_op.host import packages
from pypto_op.host.checks import CPU_TORCH, Check, pip_install, require
from pypto_op.host.versions import NEWEST_PYTHON, OLDEST_PYPTO, PYPTO_WHEEL

CALCULATOR_TOOLS = ("g++", "cmake", "make")

_MACHINES = ("x86_64", "aarch64")
_DEBIAN_PACKAGE = {"ld": "binutils", "objcopy": "binutils"}
_RPM_PACKAGE = _DEBIAN_PACKAGE | {"g++": "gcc-c++"}


def require_cpu_mode(building: bool) -> None:
    """Raise UserError, saying what to install, unless CPU mode can run and, if `building`, build its calculator."""
    require([python(), pypto(), torch(), *([compilers(CALCULATOR_TOOLS)] if building else [])], "run PyPTO")


def missing_wheel() -> tuple[str, str] | None:
    """Why PyPTO has no wheel for this system or Python, and what to do about it."""
    system, machine = platform.system(), platform.machine()
    if system != "Linux" or machine not in _MACHINES:
        return (
            f"PyPTO has wheels only for Linux on x86_64 and aarch64, and this is {system} on {machine}",
            "use a Linux machine or container, such as `docker run -it python:3.11 bash`",
        )
    if sys.version_info[:2] > NEWEST_PYTHON:
        return (
            f"PyPTO {PYPTO_WHEEL} has no wheel for Python {platform.python_version()}",
            "use Python 3.10 to 3.12, as in `python3.11 -m venv .venv`",
        )
    return None


def python(env: Mapping[str, str] | None = None) -> Check:
    """A PyPTO that is there without a wheel came from CANN or from source, and is welcome."""
    if (lack := missing_wheel()) and not packages.find("pypto", env):
        return Check("python", "fail", *lack)
    return Check("python", "ok", f"{platform.python_version()} at {sys.executable}")


def pypto(env: Mapping[str, str] | None = None) -> Check:
    found = packages.find("pypto", env)
    lack = missing_wheel()
    fix = lack[1] if lack else pip_install(f"pypto=={PYPTO_WHEEL}")
    if found is None:
        recorded = packages.recorded_version("pypto")
        detail = f"{recorded} is an empty placeholder, with no module" if recorded else "not installed"
        return Check("pypto", "fail", detail, fix)
    if found.release and found.release < OLDEST_PYPTO:
        return Check("pypto", "fail", f"{found} is older than {PYPTO_WHEEL}", fix)
    return Check("pypto", "ok", str(found))


def built_without_cann(files: Iterable[str | Path]) -> bool:
    """Judge a PyPTO by its files. Such a build succeeds and imports, but leaves out the device's servers."""
    libraries = [Path(file).name for file in files if Path(file).suffix in (".so", ".a")]
    return "libtile_fwk_runtime.so" in libraries and not any("server" in name for name in libraries)


def torch() -> Check:
    if found := packages.find("torch"):
        return Check("torch", "ok", str(found))
    in_a_workspace = "in a workspace, `make setup` and then use make or scripts/pypto-op"
    return Check("torch", "fail", "not installed", f"{in_a_workspace}; or {pip_install('torch', 'numpy', *CPU_TORCH)}")


def compilers(tools: Sequence[str], env: Mapping[str, str] | None = None) -> Check:
    path = (env or os.environ).get("PATH")
    missing = [tool for tool in tools if not shutil.which(tool, path=path)]
    if not missing:
        return Check("compilers", "ok", ", ".join(tools))
    installer, names = ("yum", _RPM_PACKAGE) if shutil.which("yum") else ("apt-get", _DEBIAN_PACKAGE)
    wanted = dict.fromkeys(names.get(tool, tool) for tool in missing)
    return Check(
        "compilers", "fail", f"{', '.join(missing)} not on PATH", f"sudo {installer} install {' '.join(wanted)}"
    )
