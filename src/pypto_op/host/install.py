"""Putting PyPTO into this Python: the published wheel, or a build of the user's own checkout."""

import importlib.util
import shutil
import sys
import zipfile
from collections.abc import Mapping
from pathlib import Path

from pypto_op import commands
from pypto_op.errors import UserError
from pypto_op.host import packages, toolchain
from pypto_op.host.checks import pip_install
from pypto_op.host.versions import PYPTO_WHEEL

_BUILD_SCRIPT = "build_ci.py"
_WHEEL_NOT_INSTALLER = "--just_build_whl"  # from 9.2, the default product is a .run installer


def install_published() -> None:
    if lack := toolchain.missing_wheel():
        raise UserError("; ".join(lack))
    _install(f"pypto=={PYPTO_WHEEL}", "--only-binary=:all:")


def install_wheel(wheel: Path) -> None:
    _install(str(wheel))


def build_script(checkout: Path) -> Path:
    if not (checkout / _BUILD_SCRIPT).is_file():
        raise UserError(f"{checkout} is not a PyPTO checkout: it has no {_BUILD_SCRIPT}")
    return (checkout / _BUILD_SCRIPT).absolute()


def build_wheel(script: Path, env: Mapping[str, str]) -> Path:
    """Build with this Python, whose ABI the wheel must have. A wheel from an earlier build never counts."""
    command = [sys.executable, script.name, "-f", "python3", "--disable_auto_execute"]
    if _WHEEL_NOT_INSTALLER.encode() in script.read_bytes():
        command.append(_WHEEL_NOT_INSTALLER)
    products = script.with_name("build_out")
    earlier = _wheels(products)
    if code := commands.run(command, cwd=script.parent, env=env, capture=False).code:
        lack = "" if packages.find("build", env) else f". It needs the `build` package: {pip_install('build')}"
        raise UserError(f"{script} failed with exit code {code}; nothing was installed{lack}")
    if not (fresh := _wheels(products) - earlier):
        raise UserError(f"{script} left no new pypto wheel in {products}; nothing was installed")
    return max(fresh)[1]


def lacks_npu_support(wheel: Path) -> bool:
    try:
        with zipfile.ZipFile(wheel) as archive:
            return toolchain.built_without_cann(archive.namelist())
    except zipfile.BadZipFile:
        raise UserError(f"{wheel} is not a wheel; nothing was installed") from None


def _wheels(folder: Path) -> set[tuple[int, Path]]:
    return {(wheel.stat().st_ctime_ns, wheel) for wheel in folder.glob("pypto-*.whl")}


def _install(requirement: str, *options: str) -> None:
    if importlib.util.find_spec("pip"):
        installer = [sys.executable, "-m", "pip", "install"]
    elif uv := shutil.which("uv"):
        installer = [uv, "pip", "install", "--python", sys.executable]
    else:
        raise UserError(f"{sys.executable} has no pip; run `{sys.executable} -m ensurepip`")
    # Without --no-deps, a wheel could replace the torch that torch_npu was built for.
    if code := commands.run([*installer, "--no-deps", "--force-reinstall", *options, requirement], capture=False).code:
        raise UserError(f"installing {requirement} failed with exit code {code}")
    importlib.invalidate_caches()
