"""Whether the installed CANN, PyPTO, torch and torch_npu belong together, and with the chip."""

import platform
import re
import sys
from collections.abc import Mapping

from pypto_op.host import packages
from pypto_op.host.cann import Cann
from pypto_op.host.checks import CPU_TORCH, Check, pip_install
from pypto_op.host.packages import Package
from pypto_op.host.versions import CANN_WITH_PYPTO, OLDEST_CANN, PYPTO_WHEEL, TORCH_NPU, dotted, release

VERSIONS = "versions"
WHEEL_ON_OLDEST_CANN = (
    f"PyPTO's matrix pairs {PYPTO_WHEEL} with CANN 9.0, although its own guide installs CANN {dotted(OLDEST_CANN)}"
)

_CUDA_ON_AARCH64 = (2, 11)  # before it, the default index had a CPU build of torch
_UNSUPPORTED_CHIP = re.compile(r"310|910(?:A|B|Pro[AB]|PremiumA)$")  # a plain 910B is of the first generation


def unsupported_chip(name: str, env: Mapping[str, str]) -> str | None:
    """Why the PyPTO in `env` cannot run on the chip that npu-smi calls `name`."""
    if _UNSUPPORTED_CHIP.search(name):
        return f"PyPTO does not support the {name}; it needs an A2 (910B1 to 910B4), an A3 or a 950"
    pypto = packages.find("pypto", env)
    if "950" in name and pypto and pypto.release == release(PYPTO_WHEEL):
        return f"PyPTO {PYPTO_WHEEL} does not support the {name}; it needs the PyPTO of CANN 9.1 or later"
    return None


def torch_npu(cann: Cann | None, env: Mapping[str, str]) -> Check:
    torch, found = packages.find("torch", env), packages.find("torch_npu", env)
    if torch and found:
        return Check("torch_npu", "ok", str(found))
    detail = f"{'torch_npu' if torch else 'torch'} is not installed for {sys.executable}"
    return Check("torch_npu", "fail", detail, _install_pair(cann, torch))


def versions(cann: Cann, env: Mapping[str, str]) -> Check:
    found = {name: packages.find(name, env) for name in ("pypto", "torch", "torch_npu")}
    pypto, torch, plugin = found.values()
    listed = [f"{name} {package.version or 'unknown'}" for name, package in found.items() if package]
    summary = ", ".join([f"CANN {cann.version or 'unknown'}", *listed])
    if torch and plugin and torch.release and plugin.release and torch.release != plugin.release:
        return Check(
            VERSIONS, "fail", f"{summary}: torch_npu needs the torch of its own version", _install_pair(cann, torch)
        )
    concerns = {}
    if cann.series not in TORCH_NPU:
        concerns["this CANN is not in the version matrix"] = "compare with torch_npu's COMPATIBILITY.md"
    elif plugin and (plugin.version or "").partition("+")[0] not in TORCH_NPU[cann.series]:
        concerns[f"this CANN goes with torch_npu {', '.join(TORCH_NPU[cann.series])}"] = _install_pair(cann, torch)
    if pypto and cann.series == OLDEST_CANN:
        concerns[WHEEL_ON_OLDEST_CANN] = "if kernels do not compile, install CANN 9.0"
    if pypto and cann.series >= CANN_WITH_PYPTO and pypto.release == release(PYPTO_WHEEL):
        concerns["this CANN brings its own pypto, which is not the one in use"] = f"source {cann.script}"
    if concerns:
        return Check(VERSIONS, "warn", f"{summary}: {'; '.join(concerns)}", "; ".join(concerns.values()))
    return Check(VERSIONS, "ok", summary)


def _install_pair(cann: Cann | None, torch: Package | None) -> str:
    """Pinned, since pip's own choice of torch_npu would replace torch and suit no installed CANN."""
    series = cann.series if cann and cann.series else (9, 0)
    choices = TORCH_NPU[max((known for known in TORCH_NPU if known <= series), default=(9, 0))]
    keeping_torch = [version for version in choices if torch and release(version) == torch.release]
    version = (keeping_torch or [version for version in choices if release(version) == (2, 7, 1)])[0]
    wanted = f"torch=={dotted(release(version))}"
    if platform.machine() == "aarch64" and release(version) < _CUDA_ON_AARCH64:
        return pip_install(wanted, f"torch_npu=={version}")
    return pip_install(f"{wanted}+cpu", f"torch_npu=={version}", *CPU_TORCH)
