"""Which chips this process can use, under the ids that `torch.npu.set_device` takes."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from pypto_op import commands
from pypto_op.errors import UserError
from pypto_op.host import cann, claims, smi
from pypto_op.host.explain import explain

NO_NPU = "this machine has no NPU (no npu-smi, no /dev/davinci*)"

_SMI_FOLDERS = ("/usr/local/bin", "/usr/local/sbin", "/usr/local/Ascend/driver/tools")
_SMI_SECONDS = 20.0
_VISIBLE = "ASCEND_RT_VISIBLE_DEVICES"

# What a chip may hold with nothing running: an idle A2 or A3 shows up to 3420 MB, a 950 5440 MB, a 310P 1600 MB.
_IDLE_MEMORY_MB = {"950": 6000, "310P": 2500, "": 4500}


class DriverError(UserError):
    """npu-smi gave no table, so nothing is known about any chip."""

    def __init__(self, detail: str, advice: str = "") -> None:
        super().__init__(f"{detail}\n{advice}".strip())
        self.detail, self.advice = detail, advice


@dataclass(frozen=True)
class VisibleChip:
    id: int | None  # for set_device; None when ASCEND_RT_VISIBLE_DEVICES hides the chip
    chip: smi.Chip

    @property
    def is_healthy(self) -> bool:
        return self.chip.health.upper() == "OK"

    @property
    def signs_of_use(self) -> list[str]:
        """What npu-smi holds against the chip. Memory alone counts: other containers' processes may not show."""
        chip = self.chip
        idle_memory = next(limit for family, limit in _IDLE_MEMORY_MB.items() if family in chip.name)
        signs = {
            f"health is {chip.health or 'unknown'}": not self.is_healthy,
            f"{chip.processes} process{'es' if chip.processes > 1 else ''} running": chip.processes > 0,
            "usage unknown": chip.utilisation is None or chip.memory_mb is None,
            f"{chip.utilisation}% busy": bool(chip.utilisation),
            f"{chip.memory_mb} MB of memory held": (chip.memory_mb or 0) > idle_memory,
        }
        return [sign for sign, shows in signs.items() if shows]

    @property
    def obstacles(self) -> list[str]:
        """Why this chip is not idle."""
        if self.id is None:
            return [f"hidden by {_VISIBLE}"]
        pid = claims.holder(self.chip.physical_id)
        return self.signs_of_use + ([] if pid is None else [f"claimed by pypto-op (pid {pid})"])

    def __str__(self) -> str:
        label = "no id" if self.id is None else f"device {self.id}"
        return (
            f"{label} ({self.chip.name}, physical chip {self.chip.physical_id}): {', '.join(self.obstacles) or 'idle'}"
        )


def has_npu() -> bool:
    """Whether there is any trace of an NPU. A broken driver counts, so that nothing falls back quietly."""
    return _npu_smi() is not None or any(Path("/dev").glob("davinci*"))


def idle_ids(seconds: float | None = None) -> list[int]:
    """The ids of healthy, unused and unclaimed chips. Raises DriverError when that cannot be known."""
    return [device.id for device in survey(seconds) if device.id is not None and not device.obstacles]


def survey(seconds: float | None = None) -> list[VisibleChip]:
    """Every chip that npu-smi shows, which has `seconds` to answer."""
    chips = _read_chips(seconds or commands.seconds_from("PYPTO_OP_SMI_TIMEOUT", _SMI_SECONDS))
    visible = _visible_logic_ids(len(chips))
    return [
        VisibleChip(visible.index(logic_id) if logic_id in visible else None, chip)
        for logic_id, chip in enumerate(chips)
    ]


def _npu_smi() -> str | None:
    return shutil.which("npu-smi") or shutil.which("npu-smi", path=os.pathsep.join(_SMI_FOLDERS))


def _read_chips(seconds: float) -> list[smi.Chip]:
    program = _npu_smi()
    if program is None:
        missing = "npu-smi is not on PATH; in a container, mount /usr/local/bin/npu-smi and the driver from the host"
        raise DriverError(f"driver error: {missing}" if has_npu() else NO_NPU)
    try:
        answer = commands.run([program, "info"], seconds=seconds, name="npu-smi")
        if "error while loading shared libraries" in answer.output and cann.is_installed():
            answer = commands.run([program, "info"], seconds=seconds, name="npu-smi", env=cann.environment())
    except commands.HungError as error:
        raise DriverError(f"driver error: {error}. A chip may be stuck; `dmesg` has the driver's view") from None
    try:
        return smi.parse(answer.output)  # whatever the exit code, which npu-smi does not set reliably
    except smi.UnreadableTableError as error:
        advice = "".join(f"{item.cause} {item.fix}" for item in explain(answer.output)[:1])
        raise DriverError(f"driver error: npu-smi printed {error}: {answer.last_lines}", advice) from None


def _visible_logic_ids(count: int) -> list[int]:
    """Read the variable as CANN's runtime does: up to the first entry that is not the plain id of a chip."""
    text = os.environ.get(_VISIBLE)
    if text is None:
        return list(range(count))
    ids = []
    for entry in text.split(","):
        if not re.fullmatch("[0-9]{1,9}", entry) or int(entry) >= count:
            break
        ids.append(int(entry))
    if not ids or ids != sorted(set(ids)):
        raise UserError(
            f"{_VISIBLE}={text!r} leaves no device: CANN wants ascending ids from 0 to {count - 1}, "
            "separated by commas alone. Correct it or unset it"
        )
    return ids
