"""In a child process: which of the user's files an operator really reads, wherever they are, and as they were then."""

import contextlib
import importlib.util
import os
import sys
import time
from pathlib import Path
from typing import Any

from pypto_op.files import cache_dir, content_digest
from pypto_op.host.sites import is_users
from pypto_op.spec.folder import Operator
from pypto_op.worker import forkserver

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/run/", "/usr/share/", "/usr/lib/", "/usr/local/Ascend/")
_CLOCK_TICK = 0.01  # by which a file's time may lag


class LoadedFiles:
    """From the moment it is made, it sees every file that Python opens: modules and data alike."""

    def __init__(self, operator: Operator) -> None:
        self._digests: dict[Path, str] = {}
        # What SPEC.md and the cases say is hashed by the front process, which reads them.
        self._ignored = {path.resolve() for path in (operator.spec, operator.cases_file, operator.memory)}
        self._foreign = (*_SYSTEM, *(f"{folder}/" for folder in (forkserver.job_folder(), cache_dir())))
        self._is_paused = False
        self._started = time.time() - _CLOCK_TICK
        is_users(__file__)  # its first call imports, which a hook must not
        sys.addaudithook(self._on_event)

    @property
    def digests(self) -> dict[Path, str]:
        """A file that changed between two reads has a digest that nothing matches."""
        return {path: digest for path, digest in self._digests.items() if path not in self._ignored and path.exists()}

    def ignore(self, files: set[Path]) -> None:
        self._ignored |= files

    def _on_event(self, event: str, details: tuple[Any, ...]) -> None:
        if event != "open" or self._is_paused or isinstance(details[0], int):
            return
        self._is_paused = True
        try:
            with contextlib.suppress(OSError, ValueError):
                self._note(os.path.abspath(os.fsdecode(details[0])), details[2])
        finally:
            self._is_paused = False

    def _note(self, name: str, flags: int) -> None:
        if not is_users(name) or name.startswith(self._foreign):
            return
        path = Path(importlib.util.source_from_cache(name) if name.endswith(".pyc") else name)
        is_saved_by_torch = path.suffix in (".pt", ".pth") and path.stat().st_mtime >= self._started  # unseen, in C++
        if flags & (os.O_WRONLY | os.O_CREAT) or is_saved_by_torch:  # the operator's own log or scratch file
            self._ignored.add(path.parent.resolve() / path.name)
        elif path.is_file():
            digest, path = content_digest(path), path.parent.resolve() / path.name
            self._digests[path] = digest if self._digests.get(path, digest) == digest else "changed"
