"""Stands in for torch_npu.profiler, with the files and columns of its source.

Each launch is three tasks that overlap, as on a 910B. The kernel takes 1 us for each block of rows, and 2 us more.
With a file $STANDIN_DEVICE/no-msprof it writes nothing, and only prints an error.
"""

import contextlib
import csv
import os
import types
from pathlib import Path

ProfilerActivity = types.SimpleNamespace(CPU="cpu", NPU="npu")
ProfilerLevel = types.SimpleNamespace(Level0=0, Level1=1)
COLUMNS = [
    "Device_id",
    "Name",
    "Type",
    "Accelerator Core",
    "Start Time(us)",
    "Duration(us)",
    "Wait Time(us)",
    "Block Num",
]

_launches = []


def _ExperimentalConfig(profiler_level=0):
    return types.SimpleNamespace(level=profiler_level)


def tensorboard_trace_handler(dir_name):
    return Path(dir_name, f"host_{os.getpid()}_20260101000000000_ascend_pt", "ASCEND_PROFILER_OUTPUT")


def note_launch(kernel, tensors):
    _launches.append((f"PYPTO_{kernel.__name__}", 2 + -(-len(tensors[0]) // kernel.kwargs.get("block", 1))))


@contextlib.contextmanager
def profile(*, activities, on_trace_ready, experimental_config=None):
    _launches.clear()
    yield
    if Path(os.environ["STANDIN_DEVICE"], "no-msprof").exists():
        return print("[ERROR] profiler.py: Export CANN Profiling data failed! msprof command not found!")
    rows, is_named = [], experimental_config and experimental_config.level
    for number, (name, time) in enumerate(_launches):
        start = 1784177220000000 + 10**6 * number
        for core, delay, more in ("AI_CPU", 0, 40), ("AI_CPU", 8, 60), ("MIX_AIC", 20, 0):
            kind = ["PyPTO", core] if is_named else ["N/A", "N/A"]
            rows.append([0, name, *kind, f"{start + delay}.250\t", f"{time + more:.3f}", 0, 0])
    on_trace_ready.mkdir(parents=True)
    (on_trace_ready / "trace_view.json").write_text("[]")
    with (on_trace_ready / "kernel_details.csv").open("w", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *rows])
    return None
