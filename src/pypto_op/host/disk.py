"""Noticing that a job could not write its files."""

import contextlib
import resource
import shutil
import tempfile
from pathlib import Path

SIZE_LIMIT = "a file that the run writes reached this shell's limit on file size; raise `ulimit -f`"

_LEAST_FREE_BYTES = 256 << 10


def shortage(folder: Path) -> str:
    """Why writes in a job's folder may have failed. Empty if there is no sign that one did."""
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
    with contextlib.suppress(OSError):
        if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
            return f"the disk that holds {tempfile.gettempdir()} is full; free some of it, or set TMPDIR"
        if limit != resource.RLIM_INFINITY and any(path.stat().st_size == limit for path in folder.rglob("*")):
            return SIZE_LIMIT
    return ""
