"""Choosing a chip and claiming it."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass

from pypto_op.errors import UserError
from pypto_op.host import cann, chips, claims, matrix

PINNED = "TILE_FWK_DEVICE_ID"


class AllBusyError(UserError):
    """Waiting may help."""


@dataclass(frozen=True)
class Lease:
    device_id: int
    name: str
    claim: claims.Claim
    signs_of_use: list[str]  # only a chip that the user chose can have any


def pinned_id() -> int | None:
    """The device that the user chose. Empty counts as unset: that is what `$(pypto-op chips)` gives on a busy host."""
    text = os.environ.get(PINNED, "").strip()
    if text and not re.fullmatch("[0-9]{1,9}", text):
        raise UserError(f"{PINNED} must be one device id, such as the first that `pypto-op chips` prints, not {text!r}")
    return int(text) if text else None


def lease(ticket: claims.Ticket, excluded: Collection[int] = ()) -> Lease | None:
    """Claim the chosen chip, or else an idle one, in turn. None if every chip that could ever serve is `excluded`."""
    pinned = pinned_id()
    visible = {device.id: device for device in chips.survey() if device.id is not None}
    if unsupported := matrix.unsupported_chip(visible[0].chip.name, cann.environment()):
        raise UserError(f"{unsupported}. To check values on the CPU, give --run_mode cpu")
    if pinned is not None and pinned not in visible:
        raise UserError(
            f"{PINNED} is {pinned}, but the device ids here are {', '.join(map(str, visible))}. "
            "They count visible chips from 0, and can differ from npu-smi's; `pypto-op chips` prints the idle ones"
        )
    wanted = visible if pinned is None else [pinned]
    candidates = {number: visible[number] for number in wanted if number not in excluded}
    for number, device in candidates.items():
        chip = device.chip.physical_id
        is_free = (number == pinned or not device.signs_of_use) and claims.holder(chip) is None
        if ticket.may_take(chip, is_free) and (claim := claims.claim(chip)):
            return Lease(number, device.chip.name, claim, device.signs_of_use)
        ticket.join(chip)
    if not candidates:
        return None
    queued = ", but an earlier run waits for it"
    reasons = "".join(f"\n  {device}{queued * (not device.obstacles)}" for device in candidates.values())
    if pinned is None and not any(device.is_healthy for device in candidates.values()):
        raise UserError(f"no chip is healthy:{reasons}")
    what = "no chip is idle: all are busy" if pinned is None else f"the chip that {PINNED} names is busy"
    raise AllBusyError(f"{what}{reasons}")
