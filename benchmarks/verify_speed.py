"""A warm verify against the imports that it cannot avoid, against stock PyPTO, and with --full."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import IMPORT, PYPTO_OP, medians, seconds

STOCK = """
import pypto, torch
from softmax_impl import softmax_wrapper
pypto.set_verify_options(enable_pass_verify=True, pass_verify_pass_filter=[])
softmax_wrapper(torch.randn(100, 128))
"""


def measure():
    with tempfile.TemporaryDirectory() as workspace:
        subprocess.run(
            [PYPTO_OP, "new", "softmax", "--kind", "reduction"], cwd=workspace, check=True, capture_output=True
        )
        verify = [PYPTO_OP, "verify", "softmax"]
        env = {**os.environ, "PYPTO_OP_PYTHON": sys.executable, "ASCEND_PROCESS_LOG_PATH": workspace}
        commands = [IMPORT, verify, ["make", "verify", "OP=softmax"], [*verify, "--full"]]
        imports, plain, make, full = medians(commands, cwd=workspace, env=env)
        stock = seconds([sys.executable, "-c", STOCK], cwd=Path(workspace, "custom/softmax"), env=env)
    return [
        (
            "verify / import torch, pypto",
            f"{plain / imports:.2f} ({plain:.2f} s)",
            "at most 1.5",
            plain <= 1.5 * imports,
        ),
        ("stock enable_pass_verify, one case / verify, five", f"{stock / plain:.1f} ({stock:.0f} s)", "", True),
        ("make verify - verify", f"{make - plain:+.2f} s", "at most 0.2 s", make - plain <= 0.2),
        ("verify --full / verify", f"{full / plain:.1f}", "at most 5", full <= 5 * plain),
    ]
