"""`pypto-op build`: make sure that this Python has a PyPTO."""

import argparse
import os
import sys
from pathlib import Path

from pypto_op.errors import UserError
from pypto_op.host import cann, chips, install, matrix, packages, readiness, toolchain
from pypto_op.host.versions import CANN_WITH_PYPTO, OLDEST_CANN, PYPTO_WHEEL, dotted

_NO_NPU_SUPPORT = "a PyPTO built without CANN has no NPU support"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--source", type=Path, metavar="DIR", help="build and install your own PyPTO checkout")


def run(args: argparse.Namespace) -> int:
    # A variable that names no CANN is an error, which `find` raises.
    toolkit = cann.find() if os.environ.get(cann.HOME) or cann.is_installed() else None
    env = cann.environment() if toolkit else dict(os.environ)
    if args.source:
        _from_source(install.build_script(args.source.expanduser()), toolkit, env)
    elif (readiness.pypto_for_npu(env) if toolkit else toolchain.pypto(env)).status != "fail":
        print(f"pypto {packages.find('pypto', env)} is suitable; nothing to do")
    else:
        _from_wheel(toolkit, env)
    return 0


def _from_wheel(toolkit: cann.Cann | None, env: dict[str, str]) -> None:
    if toolkit and toolkit.series >= CANN_WITH_PYPTO:
        raise UserError(
            f"CANN {toolkit.version} brings its own pypto, but {sys.executable} does not find it after set_env.sh. "
            "Reinstall the toolkit with this Python on PATH, or build a checkout with --source DIR"
        )
    if toolkit and toolkit.series == OLDEST_CANN:
        _warn(f"{matrix.WHEEL_ON_OLDEST_CANN}; if kernels do not compile, install CANN 9.0")
    elif toolkit and () < toolkit.series < OLDEST_CANN:
        _warn(f"CANN {toolkit.version} is older than {dotted(OLDEST_CANN)}, so PyPTO will run only on the CPU")
    install.install_published()
    print(f"installed pypto {PYPTO_WHEEL}")
    _warn_if_shadowed(env)


def _from_source(script: Path, toolkit: cann.Cann | None, env: dict[str, str]) -> None:
    if toolkit is None and chips.has_npu():
        raise UserError(f"CANN was not found, and {_NO_NPU_SUPPORT}. Source CANN's set_env.sh, then build again")
    if toolkit is None:
        _warn(f"CANN was not found, and {_NO_NPU_SUPPORT}")
    if not env.get("PYPTO_THIRD_PARTY_PATH"):
        _warn("PyPTO's build downloads its dependencies, unless PYPTO_THIRD_PARTY_PATH names a folder that has them")
    wheel = install.build_wheel(script, env)
    if toolkit and install.lacks_npu_support(wheel):
        raise UserError(
            f"{wheel} was not installed: the build did not use CANN, and {_NO_NPU_SUPPORT}. "
            "Delete the checkout's build folder, which may remember an earlier set-up, then build again"
        )
    install.install_wheel(wheel)
    built = (
        f"built with CANN {toolkit.version}" if toolkit else "built without CANN: for cpu and sim modes, not for an NPU"
    )
    print(f"installed {wheel.name}, {built}")
    _warn_if_shadowed(env)


def _warn_if_shadowed(env: dict[str, str]) -> None:
    found = packages.find("pypto", env)
    folders = [Path(folder).absolute() for folder in env.get("PYTHONPATH", "").split(os.pathsep) if folder]
    if found and found.file.parent.parent in folders:
        _warn(f"pypto {found} comes first on PYTHONPATH, so it is the one that gets imported")


def _warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr, flush=True)
