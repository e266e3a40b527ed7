"""Claims on chips, which hold across users and die with their holder.

A claim is a kernel lock on one byte of a directory that everybody can read. No file is ever made, so there is
none to delete, to replace with a link or a FIFO, or to leave behind with the wrong permissions.

A directory takes only shared locks. So a claimant places its lock first, and keeps it only if it then sees no
other in that chip's range of bytes; of two claimants, at least one sees the other.
"""

import contextlib
import fcntl
import os
import random
import struct
import time
from collections.abc import Iterator

from pypto_op.errors import UserError

# Linux's open-file-description locks. Pythons built against an old glibc lack the names.
_F_OFD_GETLK, _F_OFD_SETLK = 36, 37
_FLOCK = struct.Struct("hhqqi4x")  # type, whence, start, length, pid
_BYTES_PER_CHIP = 1 << 32  # the holder's pid is its offset in the range
_BYTES_PER_QUEUE = 1 << 52
_SECONDS_TO_TAKE_A_TURN = 60

# Every user of a host sees the same /dev, and containers mount the driver's libraries from their host.
_HOST_WIDE = "/dev"
_SHARED_WITH_CONTAINERS = "/usr/local/Ascend/driver/lib64"


class Claim:
    """A chip that is ours until `release`, or until this process ends in any way."""

    def __init__(self, directories: contextlib.ExitStack) -> None:
        self._directories = directories

    def release(self) -> None:
        self._directories.close()


class Ticket:
    """A place in the queue of each of some chips: a lock on the byte that stands for the time of arrival."""

    def __init__(self) -> None:
        self._arrival = time.time_ns() // 1000
        self._stack = contextlib.ExitStack()
        self._directories = self._stack.enter_context(_directories())
        self._free_since: dict[int, float] = {}

    def join(self, physical_id: int) -> None:
        for directory in self._directories:
            _lock(directory, _F_OFD_SETLK, fcntl.F_RDLCK, _queue(physical_id) + self._arrival, 1)

    def may_take(self, physical_id: int, is_free: bool) -> bool:
        """A run that was suspended keeps its place, so a chip that stays free goes to those behind it."""
        if not is_free:
            self._free_since.pop(physical_id, None)
            return False
        free_for = time.monotonic() - self._free_since.setdefault(physical_id, time.monotonic())
        earlier = _other_lock(self._directories, _queue(physical_id), self._arrival)
        return earlier is None or free_for > _SECONDS_TO_TAKE_A_TURN

    def close(self) -> None:
        self._stack.close()


def claim(physical_id: int) -> Claim | None:
    """Claim a chip; None if somebody holds it."""
    while holder(physical_id) is None:
        with contextlib.ExitStack() as stack:
            directories = stack.enter_context(_directories())
            for directory in directories:
                _lock(directory, _F_OFD_SETLK, fcntl.F_RDLCK, physical_id * _BYTES_PER_CHIP + os.getpid(), 1)
            if _other_lock(directories, physical_id * _BYTES_PER_CHIP, _BYTES_PER_CHIP) is None:
                return Claim(stack.pop_all())
        time.sleep(random.SystemRandom().uniform(0, 0.02))  # a tie: both step back, and one returns first
    return None


def holder(physical_id: int) -> int | None:
    """The pid of the process that has claimed a chip."""
    with _directories() as directories:
        return _other_lock(directories, physical_id * _BYTES_PER_CHIP, _BYTES_PER_CHIP)


def _queue(physical_id: int) -> int:
    """Its first byte, past those of every claim."""
    return (1 + physical_id) * _BYTES_PER_QUEUE


@contextlib.contextmanager
def _directories() -> Iterator[list[int]]:
    chosen = os.environ.get("PYPTO_OP_CLAIMS")
    paths = [chosen or _HOST_WIDE]
    if not chosen and os.access(_SHARED_WITH_CONTAINERS, os.R_OK):
        paths.append(_SHARED_WITH_CONTAINERS)
    with contextlib.ExitStack() as stack:
        directories = []
        for path in paths:
            try:
                directory = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
            except OSError as error:
                raise UserError(
                    f"cannot claim chips through {path} ({error.strerror}); "
                    "set PYPTO_OP_CLAIMS to a directory that every user can read"
                ) from None
            stack.callback(os.close, directory)
            # Closing alone would leave the lock with any forked child that still has the descriptor.
            stack.callback(_unlock, directory, os.getpid())
            directories.append(directory)
        yield directories


def _unlock(directory: int, owner: int) -> None:
    if os.getpid() == owner:
        _lock(directory, _F_OFD_SETLK, fcntl.F_UNLCK, 0, 0)


def _other_lock(directories: list[int], first_byte: int, length: int) -> int | None:
    for directory in directories:
        kind, start = _lock(directory, _F_OFD_GETLK, fcntl.F_WRLCK, first_byte, length)
        if kind != fcntl.F_UNLCK:
            return max(start - first_byte, 0)
    return None


def _lock(directory: int, command: int, kind: int, start: int, length: int) -> tuple[int, int]:
    answer = _FLOCK.unpack(fcntl.fcntl(directory, command, _FLOCK.pack(kind, os.SEEK_SET, start, length, 0)))
    return answer[0], answer[2]
