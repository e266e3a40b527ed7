"""From saving a file to the verdict of `pypto-op watch`, against the import of torch and PyPTO that it spares."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from measuring import IMPORT, PYPTO_OP, seconds

from pypto_op.scaffold.generate import generate

SAVES = 7
TARGETS = {
    "elementwise": 0.25,
    "reduction": 0.25,
    "matmul": 0.25,
    "attention": 0.3,
    "scan": 0.3,
}  # the last two are staged


def measure():
    rows = []
    for kind, target in TARGETS.items():
        verdict, baseline = map(statistics.median, zip(*saves_and_imports(kind), strict=True))
        measured = f"{verdict / baseline:.2f} ({verdict:.2f} s / {baseline:.2f} s)"
        rows.append(
            (f"watch, save to verdict / import, {kind}", measured, f"at most {target}", verdict <= target * baseline)
        )
    return rows


def saves_and_imports(kind):
    """The two take turns, so that a busy moment hits both alike."""
    with tempfile.TemporaryDirectory() as workspace:
        impl = generate("demo", kind, "float32", workspace=Path(workspace)) / "demo_impl.py"
        command = [PYPTO_OP, "watch", "demo", "--run_mode", "cpu"]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(command, cwd=workspace, **output) as watch:
            try:
                await_pass(watch)
                seconds(IMPORT)
                return [(time_a_save(watch, impl, number), seconds(IMPORT)) for number in range(SAVES)]
            finally:
                watch.terminate()


def time_a_save(watch, impl, number):
    started = time.perf_counter()
    impl.write_text(f"{impl.read_text()}\nEDIT = {number}\n")
    await_pass(watch)
    return time.perf_counter() - started


def await_pass(watch):
    verdict = next((line for line in watch.stdout if line.startswith(("[PRECISION_", "error:"))), "it ended")
    if not verdict.startswith("[PRECISION_PASS]"):
        raise RuntimeError(f"watch gave no pass: {verdict}")
