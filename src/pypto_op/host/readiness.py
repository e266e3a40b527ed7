"""The checks that stand between a host and a run on its NPU."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace

from pypto_op import commands
from pypto_op.errors import UserError
from pypto_op.host import cann, chips, first_import, matrix, packages, pto_isa, toolchain
from pypto_op.host.checks import Check, require
from pypto_op.host.explain import explain
from pypto_op.host.versions import OLDEST_CANN, RECOMMENDED_DRIVER, dotted, release

_HOST_TOOLS = ("g++", "ld", "objcopy", "make")
_DEVICE_TOOLS = ("bisheng", "ld.lld")
_IMPORT_SECONDS = 180
_IMPORTS = "import torch, torch_npu, pypto; print('\\ndevices', torch.npu.device_count(), pypto.__file__)"
_INSTALL_CANN = "bash Ascend-cann-toolkit_9.0.0_linux-$(uname -m).run --install  # from hiascend.com"
_CLONE = "pypto-op doctor --clone-pto-isa"


def require_npu_mode() -> dict[str, str]:
    """The environment for NPU processes. Raises UserError if no kernel could run in it; asks no chip anything."""
    if not chips.has_npu():
        raise UserError(f"{chips.NO_NPU}. To check values on the CPU, run `make verify`")
    toolkit, env = _toolkit()
    checks = [toolkit]
    if env:
        install = cann.find()
        checks += [_pto_isa(install, env), pypto_for_npu(env), matrix.torch_npu(install, env)]
    require(checks, "run kernels on its NPU (`--run_mode cpu` checks values without it)")
    return env


def npu_checks() -> list[Check]:
    """Every check of the driver, CANN and the Python packages, ending with a real import of them."""
    toolkit, env = _toolkit()
    install = cann.find() if env else None
    checks = [*_driver(install, env), toolkit]
    if install is None:
        return [*checks, toolchain.python(), toolchain.pypto(), matrix.torch_npu(None, {})]
    python_side = [toolchain.python(env), pypto_for_npu(env), matrix.torch_npu(install, env)]
    checks += [_ops(install), _pto_isa(install, env), *python_side, matrix.versions(install, env)]
    checks += [toolchain.compilers(_HOST_TOOLS, env), _device_compiler(env), *first_import.lacks(env)]
    if all(check.status != "fail" for check in python_side):
        checks.append(_imports(env))
    return checks


def _driver(install: cann.Cann | None, env: Mapping[str, str]) -> Iterator[Check]:
    try:
        devices = chips.survey()
    except chips.DriverError as error:
        yield Check("driver", "fail", error.detail, f"{error.advice} Then check with: npu-smi info".strip())
        return
    except UserError as error:
        yield Check("chips", "fail", str(error), "unset ASCEND_RT_VISIBLE_DEVICES PYPTO_OP_SMI_TIMEOUT")
        return
    version = install.driver_version if install else None
    if release(version) and release(version) < RECOMMENDED_DRIVER:
        detail = f"{version}; before {dotted(RECOMMENDED_DRIVER)}, a faulty kernel can leave a chip needing a restart"
        yield Check("driver", "warn", detail, "as root: bash Ascend-hdk-*-npu-driver_*.run --upgrade")
    else:
        yield Check("driver", "ok", version or "npu-smi answers")
    yield _chips([device for device in devices if device.id is not None], env)


def _chips(devices: list[chips.VisibleChip], env: Mapping[str, str]) -> Check:
    name = devices[0].chip.name
    idle = " ".join(str(device.id) for device in devices if not device.obstacles)
    detail = f"{len(devices)} x {name}; idle: {idle or 'none'}"
    if unsupported := matrix.unsupported_chip(name, env):
        return Check("chips", "fail", f"{detail}. {unsupported}", "make verify RUN_MODE=cpu")
    return Check("chips", "ok", detail) if idle else Check("chips", "warn", detail, "pypto-op chips --verbose")


def _toolkit() -> tuple[Check, dict[str, str]]:
    """The check, and the environment; that is empty if CANN cannot be loaded."""
    try:
        install, env = cann.find(), cann.environment()
    except UserError as error:
        fix = f"unset {cann.HOME}" if os.environ.get(cann.HOME) else _INSTALL_CANN
        return Check("CANN", "fail", str(error), f"{fix}; or, if CANN is elsewhere: source PREFIX/cann/set_env.sh"), {}
    detail = f"{install.version or 'unknown version'} at {install.home}"
    if install.series and install.series < OLDEST_CANN:
        return Check("CANN", "fail", f"{detail}; PyPTO needs {dotted(OLDEST_CANN)} or later", _INSTALL_CANN), env
    return Check("CANN", "ok", detail), env


def _ops(install: cann.Cann) -> Check:
    if install.has_ops:
        return Check("ops package", "ok", "installed")
    installer = f"Ascend-cann-910b-ops_{install.version or '*'}_linux-$(uname -m).run"
    fix = f"bash {installer} --install --install-path={shlex.quote(str(install.prefix))}  # on A3: Ascend-cann-A3-ops"
    return Check("ops package", "fail", f"not installed in {install.home}, so torch_npu will miss libhccl.so", fix)


def _pto_isa(install: cann.Cann, env: Mapping[str, str]) -> Check:
    root, chosen = pto_isa.find(install.home, env), os.environ.get(pto_isa.VARIABLE)
    other = pto_isa.find(install.home, {})
    steps = [f"unset {pto_isa.VARIABLE}"] if chosen is not None else []
    fix = " && ".join(steps if steps and other and not pto_isa.missing_headers(other) else [*steps, _CLONE])
    if root is None:
        where = f"{pto_isa.VARIABLE} is set but empty" if chosen == "" else f"not found in {install.home}"
        return Check("pto-isa", "fail", where, fix)
    if missing := pto_isa.missing_headers(root):
        return Check("pto-isa", "fail", f"{root} has no {missing[0]}", fix)
    if chosen and not os.path.isabs(chosen):
        detail = f"{root}; {pto_isa.VARIABLE} is relative, so it breaks in any other directory"
        return Check("pto-isa", "warn", detail, f"export {pto_isa.VARIABLE}={shlex.quote(str(root))}")
    found = packages.find("pypto", env)
    if found and found.release > (0, 2, 0) and pto_isa.predates_exp_algorithm(root):
        return Check("pto-isa", "warn", f"{root} lacks ExpAlgorithm, so it is older than this PyPTO", fix)
    return Check("pto-isa", "ok", str(root))


def pypto_for_npu(env: Mapping[str, str]) -> Check:
    check, found, own = toolchain.pypto(env), packages.find("pypto", env), packages.find("pypto")
    if found is None or check.status == "fail":
        return replace(check, fix=check.fix if toolchain.missing_wheel() else "pypto-op build")
    if toolchain.built_without_cann(found.file.parent.glob("lib/*")):
        return Check("pypto", "fail", f"{found} was built without CANN, so it has no NPU support", "pypto-op build")
    if own and own.file != found.file:
        uninstall = shlex.join([sys.executable, "-m", "pip", "uninstall", "pypto"])
        return Check("pypto", "warn", f"{found} comes first on CANN's PYTHONPATH, and shadows {own}", uninstall)
    return check


def _device_compiler(env: Mapping[str, str]) -> Check:
    """Only a warning: PyPTO also looks inside CANN, and the probe kernel settles it."""
    if missing := [tool for tool in _DEVICE_TOOLS if not shutil.which(tool, path=env.get("PATH"))]:
        return Check("device compiler", "warn", f"{', '.join(missing)} not on PATH after set_env.sh", _INSTALL_CANN)
    return Check("device compiler", "ok", ", ".join(_DEVICE_TOOLS))


def _imports(env: Mapping[str, str]) -> Check:
    by_hand = shlex.join([sys.executable, "-c", "import torch, torch_npu, pypto"])
    try:
        first_import.finish(env, lambda message: print(message, file=sys.stderr, flush=True))
        answer = commands.run(
            [sys.executable, "-c", _IMPORTS], seconds=_IMPORT_SECONDS, name="importing torch_npu", env=env
        )
    except UserError as error:
        return Check("imports", "fail", str(error), f"see where it stops: {by_hand}")
    found = re.search(r"^devices (\d+) (.*)", answer.output, re.MULTILINE)
    if not found:
        fixes = [item.fix for item in explain(answer.output)]
        return Check("imports", "fail", answer.last_lines, fixes[0] if fixes else f"see the whole error: {by_hand}")
    if found[1] == "0":
        return Check("imports", "fail", "torch_npu sees no device", "sudo usermod -aG HwHiAiUser $USER  # then log in")
    return Check("imports", "ok", f"torch_npu sees {found[1]} devices; pypto is {found[2]}")
