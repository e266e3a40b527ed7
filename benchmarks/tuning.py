"""How near `tune` comes to the best of an exhaustive grid, and in how many trials. Both use the cost model."""

import os
import subprocess
import tempfile
from pathlib import Path

from measuring import PYPTO_OP

from pypto_op.records.benchmark import read_report
from pypto_op.scaffold.generate import generate

GRID = ("block=16,32,64,128,256", "cube_tile_m=16,32,64,128", "cube_tile_n=32,64", "vec_tile_m=16,32,64")


def measure():
    with tempfile.TemporaryDirectory() as workspace:
        folder = generate("demo", "matmul", "bfloat16", workspace=Path(workspace))
        with (folder / "demo_impl.py").open("a") as impl:
            impl.write(f"# {os.urandom(8).hex()}\n")  # so that no earlier search is resumed
        grid, search = _case("bench", folder), _case("tune", folder, "--budget=1h")
    best = min(entry.microseconds for entry in grid.entries if entry.microseconds)
    found = next(entry.microseconds for entry in search.entries if entry.partition == search.winner)
    trials, points = len(search.entries), len(grid.entries)
    return [
        ("tune's winner / the best of the grid", f"{found / best:.3f}", "at most 1.05", found <= 1.05 * best),
        ("tune's trials / the grid's", f"{trials} of {points}", "at most a third", 3 * trials <= points),
    ]


def _case(command, folder, *flags):
    report = folder / f"{command}.json"
    words = [PYPTO_OP, command, folder, "--run_mode=cpu", "--jobs=2", "--json", report, *flags]
    subprocess.run([*words, *(f"--sweep={sizes}" for sizes in GRID)], capture_output=True, check=True)
    return read_report(report).cases[0]
