"""From 9.1, a PyPTO that came with CANN may compile its Python module when it is first imported."""

import importlib.machinery
import shutil
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from pypto_op import commands
from pypto_op.errors import UserError
from pypto_op.host import packages, toolchain
from pypto_op.host.checks import Check, pip_install

SECONDS = 3600

_NAME = "first import"
_OLDEST_PYBIND11 = (2, 13, 6)


def may_compile(env: Mapping[str, str]) -> bool:
    """Also when an earlier import has left the module in PyPTO's own cache, which only PyPTO can tell."""
    if not (found := packages.find("pypto", env)):
        return False
    folder = found.file.parent
    is_built = any((folder / f"pypto_impl{suffix}").exists() for suffix in importlib.machinery.EXTENSION_SUFFIXES)
    return not is_built and (folder / "lib/pypto_impl/src").is_dir()


def lacks(env: Mapping[str, str]) -> Iterator[Check]:
    """What that compile needs, and this host does not have."""
    if not may_compile(env):
        return
    why = "PyPTO compiles its module for this Python when it is first imported"
    tools = toolchain.compilers(toolchain.CALCULATOR_TOOLS, env)
    if tools.status == "fail":
        yield Check(_NAME, "warn", f"{why}; {tools.detail}", tools.fix)
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        fix = "sudo yum install python3-devel" if shutil.which("yum") else "sudo apt-get install python3-dev"
        yield Check(_NAME, "warn", f"{why}; Python's headers are missing", fix)
    if not (pybind11 := packages.find("pybind11", env)) or () < pybind11.release < _OLDEST_PYBIND11:
        yield Check(_NAME, "warn", f"{why}; it needs pybind11 2.13.6 or later", pip_install("pybind11>=2.13.6"))


def finish(env: Mapping[str, str], notify: Callable[[str], None]) -> None:
    """Import it once, so that no case's time limit cuts the compile short, and no chip waits for it."""
    if not may_compile(env):
        return

    def on_wait(seconds: int) -> None:
        if seconds % 60 == 20:  # once a minute, and not for an import that is merely slow
            notify(f"PyPTO is compiling its module for this Python, which it does once ({seconds} s so far)")

    command = [sys.executable, "-c", "import pypto"]
    answer = commands.run(command, seconds=SECONDS, name="importing PyPTO", env=env, cwd="/", on_wait=on_wait)
    if answer.code:
        fixes = "".join(f"\n  {check.detail}. Fix: {check.fix}" for check in lacks(env))
        raise UserError(f"PyPTO cannot be imported: {answer.last_lines}{fixes}")
