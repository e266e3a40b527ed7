"""Kernels' own times on a device, from torch_npu's profiler.

The table is as torch_npu 7.3 and 26.0 write it, and a launch's tasks as PyPTO 0.2.0 report them.
"""

import contextlib
import csv
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

TASKS, TIMELINE = "kernel_details.csv", "trace_view.json"


@contextlib.contextmanager
def profiling(torch_npu: Any, folder: Path) -> Iterator[None]:
    """It raises nothing when it fails: it prints a line, and writes no table."""
    profiler = torch_npu.profiler
    settings = profiler._ExperimentalConfig(profiler_level=profiler.ProfilerLevel.Level1)  # level 0 names no core
    on_end = profiler.tensorboard_trace_handler(str(folder))
    with profiler.profile(
        activities=[profiler.ProfilerActivity.NPU], experimental_config=settings, on_trace_ready=on_end
    ):
        yield


def microseconds_of_each(table: Path, calls: int) -> list[float]:
    """For how long each call kept the device busy. Empty unless every call has the same tasks."""
    with table.open(newline="", encoding="utf-8", errors="replace") as file:
        rows = [row for row in csv.DictReader(file) if not _only_schedules(row)]
    tasks = sorted((Decimal(row["Start Time(us)"]), Decimal(row["Duration(us)"]), row["Name"]) for row in rows)
    each, left_over = divmod(len(tasks), calls)
    if left_over or not each:
        return []
    groups = [tasks[start : start + each] for start in range(0, len(tasks), each)]
    if len({tuple(sorted(name for *_, name in group)) for group in groups}) > 1:
        return []
    return [_busy([(start, start + duration) for start, duration, _ in group]) for group in groups]


def _only_schedules(row: dict[str, str]) -> bool:
    """Beside a PyPTO kernel, two tasks of the same name run on the AI CPU and feed it."""
    return row["Name"].startswith("PYPTO_") and "CPU" in row["Accelerator Core"]


def _busy(spans: list[tuple[Decimal, Decimal]]) -> float:
    """Time in which tasks overlap counts once."""
    total, reached = Decimal(0), spans[0][0]
    for start, end in spans:
        total += max(end, reached) - max(start, reached)
        reached = max(end, reached)
    return float(total)
