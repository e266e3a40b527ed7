"""What a call costs: a repeated launch under `interpret()`, and a packaged operator beside a bare registration."""

import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import PYPTO_OP

CALLS = """
import statistics, time, timeit
import acme_ops, torch, pypto_op
from acme_ops import _softmax_op as generated

x = torch.randn(32, 128)
with pypto_op.interpret():
    launch = statistics.median(timeit.repeat(lambda: acme_ops.softmax(x), number=1, repeat=21)[1:])

    generated.softmax_wrapper = kernel = lambda x: torch.empty_like(x)  # so that only the way to the kernel is timed
    library = torch.library.Library("bare", "DEF")
    library.define("softmax(Tensor x) -> Tensor")
    library.impl("softmax", kernel, "CompositeExplicitAutograd")
    plain = torch.library.custom_op("plain::softmax", kernel, mutates_args=(), schema="(Tensor x) -> Tensor")
    calls = [torch.ops.bare.softmax, plain, acme_ops.softmax]
    rounds = [[timeit.timeit(lambda: call(x), number=2000) / 2000 * 1e6 for call in calls] for _ in range(9)]
print(launch, *map(min, zip(*rounds)))
"""


def measure():
    with tempfile.TemporaryDirectory() as workspace:
        for command in ("new softmax --kind reduction", "verify softmax", "package --name acme_ops"):
            subprocess.run([PYPTO_OP, *command.split()], cwd=workspace, check=True, capture_output=True)
        (wheel,) = Path(workspace).glob("dist/*.whl")
        subprocess.run([sys.executable, "-m", "zipfile", "-e", wheel, workspace], check=True)
        done = subprocess.run([sys.executable, "-c", CALLS], cwd=workspace, check=True, capture_output=True, text=True)
    launch, bare, custom, ours = map(float, done.stdout.split())
    return [
        ("a repeated launch under interpret()", f"{launch:.3f} s", "at most 0.1 s", launch <= 0.1),
        ("a packaged call / a bare torch.library.Library one", f"{ours / bare:.1f} (+{ours - bare:.0f} us)", "", True),
        (
            "a packaged call / a bare torch.library.custom_op",
            f"{ours / custom:.1f} (+{ours - custom:.0f} us)",
            "",
            True,
        ),
    ]
