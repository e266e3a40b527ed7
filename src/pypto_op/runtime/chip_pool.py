"""Lending chips to jobs, in the front process. A chip's fault moves the job to another, and never fails a kernel."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from pypto_op.errors import UserError
from pypto_op.host import allocation, chips, claims, explain
from pypto_op.host.allocation import Lease
from pypto_op.records.outcome import LOADING, WRONG_CANARY, Failure, Outcome

_Result = TypeVar("_Result")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 4.0
_SECONDS_BETWEEN_LOOKS = 10  # for one more chip, while another is at work
_DEVICE_COMPONENTS = ("machine", "CANN runtime")
_INSTALLATION_COMPONENTS = ("CANN", "codegen", "setup")


class ChipPool:
    """Threads share one pool. `probe` runs a kernel with a known answer, and gives the versions of what ran."""

    def __init__(
        self, probe: Callable[[int], Outcome[dict[str, str]]], wait: bool, wait_flag: str, notify: Callable[[str], None]
    ) -> None:
        self.capacity = 1
        self._probe, self._wait, self._wait_flag, self._notify = probe, wait, wait_flag, notify
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._leases: list[Lease] = []
        self._free: list[Lease] = []
        self._seats = 0  # chips that are held, or being looked for
        self._next_look = 0.0
        self._retired: dict[int, str] = {}
        self._has_lost_a_chip = False
        self._given_up = ""  # why no other chip will be tried
        self._versions: dict[str, str] = {}
        self._unprobed = [self._claim(wait)]  # now, so that a run which must queue has not yet loaded torch

    def prepare(self) -> dict[str, str]:
        """Have one chip ready. Returns the versions of what runs on it."""
        self._give_back(self._borrow())
        return self._versions

    def lend(self, job: Callable[[int], Outcome[_Result]]) -> Outcome[_Result]:
        """`job` runs on the device with the id that it is given."""
        while True:
            try:
                lease = self._borrow()
            except UserError as error:
                return Outcome(None, Failure("host", str(error)), "", 0.0, 0)
            fault = None
            try:
                outcome = job(lease.device_id)
                fault = self._fault_after(lease, outcome)
            finally:
                self._give_back(lease, fault)
            if not fault:
                return outcome

    def release(self) -> None:
        """Let go of the chips that no job is using. A later job claims and probes one again."""
        with self._changed:
            for lease in [*self._free, *self._unprobed]:
                lease.claim.release()
                self._leases.remove(lease)
            self._seats -= len(self._free)
            self._free, self._unprobed = [], []

    def close(self) -> None:
        self._closed.set()
        with self._changed:
            for lease in self._leases:
                lease.claim.release()
            self._changed.notify_all()

    def _borrow(self) -> Lease:
        while True:
            with self._changed:
                while not (self._closed.is_set() or self._free or self._may_grow()):
                    self._changed.wait(_SECONDS_BETWEEN_LOOKS)
                if self._free:
                    return self._free.pop()
                self._seats += 1
                is_only_seat = self._seats == 1
            try:
                return self._working_chip(wait=self._wait and is_only_seat)
            except UserError as error:
                with self._changed:
                    self._seats -= 1
                    self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
                    if is_only_seat and not isinstance(error, allocation.AllBusyError):
                        self._given_up = str(error)
                    self._changed.notify_all()
                if is_only_seat or self._closed.is_set():
                    raise

    def _may_grow(self) -> bool:
        return not self._seats or (self._seats < self.capacity and time.monotonic() >= self._next_look)

    def _give_back(self, lease: Lease, fault: str | None = None) -> None:
        if fault:
            self._retire(lease, fault)
        with self._changed:
            if fault:
                self._seats -= 1
            else:
                self._free.append(lease)
            self._changed.notify_all()

    def _working_chip(self, wait: bool) -> Lease:
        while True:
            with self._changed:
                lease = self._unprobed.pop() if self._unprobed else None
            lease = lease or self._claim(wait)
            outcome = self._probe(lease.device_id)
            if not outcome.failure:
                self._versions = outcome.result()
                return lease
            if not _points_at_the_chip(outcome):
                lease.claim.release()
                raise UserError(f"npu mode does not work on this installation: {_summary(outcome)}")
            self._retire(lease, f"failed the probe: {_summary(outcome)}")

    def _claim(self, wait: bool) -> Lease:
        with contextlib.closing(claims.Ticket()) as ticket:
            return self._claim_in_turn(ticket, wait)

    def _claim_in_turn(self, ticket: claims.Ticket, wait: bool) -> Lease:
        pause = _FIRST_PAUSE
        while not (self._given_up or self._closed.is_set()):
            try:
                return self._adopt(allocation.lease(ticket, excluded=self._retired))
            except allocation.AllBusyError as busy:
                if not wait:
                    raise allocation.AllBusyError(
                        f"{busy}{self._retirements()}\nAdd {self._wait_flag} to queue."
                    ) from None
                if pause == _FIRST_PAUSE:
                    self._notify(f"Waiting, since {busy}")
            self._closed.wait(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE)
        raise UserError(self._given_up or "the run was stopped")

    def _adopt(self, lease: Lease | None) -> Lease:
        if lease is None:
            raise UserError(f"no usable chip is left, which is the host's fault:{self._retirements()}")
        with self._changed:
            self._leases.append(lease)
            if self._closed.is_set():
                lease.claim.release()
        self._notify(f"Claimed device {lease.device_id} ({lease.name})")
        if lease.signs_of_use:
            self._notify(f"warning: using it as {allocation.PINNED} asks, despite: {', '.join(lease.signs_of_use)}")
        return lease

    def _retire(self, lease: Lease, reason: str) -> None:
        with self._changed:
            self._retired[lease.device_id] = reason
            lease.claim.release()
        self._notify(f"Leaving device {lease.device_id}, which {reason}")

    @property
    def faults(self) -> list[str]:
        """Of each chip that has been left."""
        with self._changed:
            return [f"device {number} {reason}" for number, reason in self._retired.items()]

    def _retirements(self) -> str:
        return "".join(f"\n  {fault}" for fault in self.faults)

    def _fault_after(self, lease: Lease, outcome: Outcome[object]) -> str | None:
        """What is wrong with the chip, if the job's outcome is not to be believed."""
        # Also with no failure: a launch may only log it, and write nothing. From 9.1 it may log it and go on.
        result = getattr(outcome.value, "result", None)  # of a CaseRun, which doctor must not need to import
        has_passed = result is not None and result.status == "pass"
        if not has_passed and any(found.blames_chip for found in explain.explain(_text(outcome))):
            return f"was taken or would not start: {_summary(outcome)}"
        failure = outcome.failure
        if not failure or not (failure.kind in ("timeout", "crash") or _concerns(outcome, _DEVICE_COMPONENTS)):
            return None
        if "out of memory" in failure.message and not lease.signs_of_use and _is_in_use(lease):
            return f"was taken by another process: {_summary(outcome)}"
        if self._closed.is_set() or not _points_at_the_chip(self._probe(lease.device_id)):
            return None
        if self._has_lost_a_chip:
            self._given_up = (
                "a second chip stopped working, so a kernel may be what breaks them, and no more are tried: "
                + _summary(outcome)
            )
        self._has_lost_a_chip = True
        return f"stopped working: {_summary(outcome)}"


def _points_at_the_chip(probe: Outcome[object]) -> bool:
    """Only the device's own error, a hang or a wrong value does. Any other failure would follow us to every chip."""
    if not (failure := probe.failure) or failure.step == LOADING or _concerns(probe, _INSTALLATION_COMPONENTS):
        return False
    is_reported = any(each.blames_chip or each.component == "CANN runtime" for each in explain.explain(_text(probe)))
    return is_reported or failure.kind == "timeout" or failure.message == WRONG_CANARY


def _is_in_use(lease: Lease) -> bool:
    return any(device.id == lease.device_id and device.signs_of_use for device in chips.survey())


def _text(outcome: Outcome[object]) -> str:
    """A job that gave a result is judged by its logged errors alone, since it may print any number."""
    if outcome.failure:
        return f"{outcome.failure}\n{outcome.output}"
    return "\n".join(line for line in outcome.output.splitlines() if "err" in line.lower())


def _concerns(outcome: Outcome[object], components: tuple[str, ...]) -> bool:
    return any(found.component in components for found in explain.explain(_text(outcome)))


def _summary(outcome: Outcome[object]) -> str:
    said = [outcome.failure.headline] if outcome.failure else explain.logged_errors(outcome.output)
    explained = [f"({found.cause} {found.fix})" for found in explain.explain(_text(outcome))]
    log = [f"The log is {outcome.failure.log}"] if outcome.failure and outcome.failure.log else []
    return " ".join([*said[:1], *explained[:1], *log])
