"""One launch of a row softmax in 16-row blocks, against Triton's interpreter. It needs `pip install triton`."""

import os
import subprocess
import sys
from pathlib import Path

from measuring import PYPTO_OP

KERNELS = Path(__file__).with_name("softmax")


def seconds(*command):
    env = {**os.environ, "TRITON_INTERPRET": "1", "OMP_NUM_THREADS": "1"}
    return float(
        subprocess.run(list(map(str, command)), env=env, stdout=subprocess.PIPE, check=True).stdout.split()[-1]
    )


def measure():
    for shape in [(4096, 128), (40960, 128), (4096, 4096)]:
        ours = seconds(PYPTO_OP, "run", KERNELS / "on_pypto.py", *shape)
        ratio = seconds(sys.executable, KERNELS / "on_triton.py", *shape) / ours
        what = "Triton's interpreter / ours, {:,} x {:,}".format(*shape)
        yield what, f"{ratio:.1f} ({ours:.2f} s)", "at least 2", ratio >= 2
