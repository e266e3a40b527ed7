"""What the benchmarks share."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

PYPTO_OP = str(Path(sys.executable).with_name("pypto-op"))
IMPORT = [sys.executable, "-c", "import torch, pypto"]


def seconds(command, check=True, **options):
    started = time.perf_counter()
    subprocess.run(command, check=check, capture_output=True, **options)
    return time.perf_counter() - started


def medians(commands, rounds=5, **options):
    """The commands take turns, after one round to warm up, so that a busy moment hits them all alike."""
    times = [[seconds(command, **options) for command in commands] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]
