"""PyPTO's cost model: what it estimates for each launch, and the trace behind the figure."""

import functools
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from pypto_op.records.job_files import OUTPUT
from pypto_op.records.outcome import Failure
from pypto_op.worker import forkserver

_ESTIMATE = re.compile(r"^AICore End-to-End Time: *([\d.]+)", re.MULTILINE)
# The cost model starts three scripts with whichever python3 is on PATH. Two only draw pictures, and slowly.
_PYTHON3 = """#!/bin/sh
case "$1" in */draw_pipe_swim_lane.py | */print_swim_lane.py) exit 0 ;; esac
exec {python} "$@"
"""


@functools.cache
def prepare(folder: Path) -> None:
    python3 = folder / "bin" / "python3"
    python3.parent.mkdir()
    python3.write_text(_PYTHON3.format(python=shlex.quote(sys.executable)))
    python3.chmod(0o755)
    os.environ["PATH"] = f"{python3.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"


def move_results(folder: Path, destination: Path) -> None:
    for results in folder.glob("output/*/CostModelSimulationOutput"):
        shutil.copytree(results, destination / results.parent.name / results.name, dirs_exist_ok=True)
        shutil.rmtree(results)


def estimates(folder: Path, launches: int) -> list[tuple[float, Path]]:
    forkserver.flush_streams()
    figures = _ESTIMATE.findall((folder / OUTPUT).read_text(errors="replace"))
    traces = sorted(folder.glob("output/*/CostModelSimulationOutput/merged_swimlane.json"))
    if not len(figures) == len(traces) == launches or not all(map(float, figures)):
        raise Failure("kernel", "PyPTO's cost model gave no estimate")
    return list(zip(map(float, figures), traces, strict=True))
