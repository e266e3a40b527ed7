"""In a child process: one case of the conformance suite."""

import json
from typing import Any

import torch

from pypto_op.host.checks import Check
from pypto_op.spec.conformance import ConformanceCase
from pypto_op.spec.dtypes import dtype_name
from pypto_op.worker.device import Device
from pypto_op.worker.numerics.compare import Comparison


def run(device: Device, case: ConformanceCase) -> Check:
    expected, inputs = _tensor(case.out), {name: _tensor(text) for name, text in case.inputs.items()}
    tensors = inputs if case.in_place else {**inputs, "out": expected}
    device.adapter.compile_for((case.chip,) if case.chip else ())
    if not (kernel := device.adapter.conformance_kernel(case, tensors)):
        return Check(case.name, "skip", "it is for another version of PyPTO")

    def wrapper(own: dict[str, Any]) -> Any:
        if not case.in_place:
            own["out"] = torch.empty_like(own["out"])
        kernel(*own.values())
        return own["a" if case.in_place else "out"]

    actual = device.call(wrapper, tensors).outputs
    if Comparison(actual, expected, case.rtol, 0.0):
        return Check(case.name, "ok", "")
    return Check(case.name, "fail", f"{case.kernel} gave {actual.tolist()}, not {expected.tolist()}")


def _tensor(text: str) -> torch.Tensor:
    dtype, values = text.replace("inf", "Infinity").replace("nan", "NaN").split(" ", 1)
    return torch.tensor(json.loads(values), dtype=getattr(torch, dtype_name(dtype, "")))
