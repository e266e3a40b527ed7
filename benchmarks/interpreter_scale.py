"""Time and memory of a softmax in 16-row blocks as it grows, with and without the interpreter patch."""

import os
import tempfile
from pathlib import Path
from unittest import mock

from pypto_op.records.cases import CaseRequest
from pypto_op.scaffold.generate import generate
from pypto_op.spec.folder import find_operator
from pypto_op.spec.variations import Variation
from pypto_op.verification.runner import Runner
from pypto_op.worker import jobs

ROWS = 4096


def run_sizes(operator, sizes, patch):
    with mock.patch.dict(os.environ, PYPTO_OP_INTERPRETER_PATCH=patch), Runner("cpu", seconds=600) as runner:
        requests = [CaseRequest(operator, operator.target, operator.cases[0], Variation({"M": rows})) for rows in sizes]
        outcomes = [runner.backend.run(jobs.run_case, request) for request in requests]
    assert all(outcome.result().result.status == "pass" for outcome in outcomes)
    return outcomes


def measure():
    with tempfile.TemporaryDirectory() as workspace:
        folder = generate("softmax", "reduction", workspace=Path(workspace))
        impl = folder / "softmax_impl.py"
        impl.write_text(impl.read_text().replace("unroll_list=[2, 1]", "unroll_list=[1]"))
        tiny, base, large = run_sizes(find_operator(folder), [16, ROWS, 10 * ROWS], "1")
        (stock,) = run_sizes(find_operator(folder), [ROWS], "0")
    growth = (large.peak_bytes - tiny.peak_bytes) / (base.peak_bytes - tiny.peak_bytes)
    return [
        (f"Peak memory, {ROWS} x 128", f"{base.peak_bytes / 1e9:.2f} GB", "at most 0.5 GB", base.peak_bytes <= 0.5e9),
        (
            "Memory above a one-block case, 10 times the rows",
            f"{growth:.1f} times ({large.peak_bytes / 1e9:.2f} GB in all)",
            "linear",
            growth <= 12,
        ),
        (
            "Time, 10 times the rows",
            f"{large.seconds / base.seconds:.1f} times ({large.seconds:.1f} s)",
            "near linear",
            large.seconds <= 15 * base.seconds,
        ),
        (
            "Without the interpreter patch",
            f"{stock.seconds / base.seconds:.0f} times the time, {stock.peak_bytes / 1e9:.1f} GB",
            "",
            True,
        ),
    ]
