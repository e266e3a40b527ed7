"""Correct operators for the corpus: the template's kinds, and others as bare folders with no SPEC.md."""

import json
import shutil
import textwrap
from dataclasses import dataclass
from pathlib import Path

from pypto_op.scaffold.generate import generate

ROUND_SIZE = 64

_IMPL = """\
import pypto
import torch

F32, DT, N = pypto.DT_FP32, pypto.{pypto_dtype}, {width}


@pypto.frontend.jit
def kernel(x: pypto.Tensor([pypto.DYNAMIC, N], DT), y: {annotation}, block: int):
    pypto.set_vec_tile_shapes(8, 128)
    m = x.shape[0]
{before}
    for i in pypto.loop((m + block - 1) // block, name="rows", idx_name="i"):
        start = i * block
        rows = (m - start).min(block)
        v = pypto.view(x, [block, N], [start, 0], valid_shape=[rows, N])
{body}
{after}

def demo_wrapper(x, block=16):
    y = {allocation}
    kernel(x, y, block)
    return y
"""
_INPUTS = """\
import torch


def make_inputs(case):
    return {"x": torch.randn(case["shape"]["M"], case["shape"]["N"]).to(getattr(torch, case["dtype"]))}
"""


@dataclass(frozen=True)
class Generated:
    kind: str
    dtype: str = "float32"

    def write(self, workspace: Path) -> Path:
        """With one round case, and no stages, so that `--full` has no help."""
        folder = generate("demo", self.kind, self.dtype, workspace=workspace)
        shutil.rmtree(folder / "modules", ignore_errors=True)
        (folder / "eval/module_interfaces.yaml").unlink(missing_ok=True)
        (folder / "MEMORY.md").unlink()
        case = json.loads((folder / "eval/test_cases.json").read_text())["test_cases"][1]
        shape = dict.fromkeys(case["shape"], ROUND_SIZE)
        _write_case(folder, {**case, "id": "round", "shape": shape})
        return folder


@dataclass(frozen=True)
class RowOperator:
    """A kernel that walks x in blocks of rows. `body` turns the block `v` into `r`, unless it writes y itself."""

    golden: str  # an expression over the float32 tensor w
    body: str
    dtype: str = "float32"
    width: int = 128
    before: str = ""
    after: str = ""
    output: str = ""  # a dtype for y, or "row" for one row of N
    tolerance: float | None = None
    rows: int = ROUND_SIZE

    def write(self, workspace: Path) -> Path:
        folder = workspace / "custom/demo"
        (folder / "eval").mkdir(parents=True)
        annotation, allocation = {
            "": ("pypto.Tensor([pypto.DYNAMIC, N], DT)", "torch.empty_like(x)"),
            "row": ("pypto.Tensor([1, N], DT)", "x.new_empty(1, N)"),
            "int8": ("pypto.Tensor([pypto.DYNAMIC, N], pypto.DT_INT8)", "torch.empty_like(x, dtype=torch.int8)"),
        }[self.output]
        store = "" if self.after or ", y)" in self.body else "\npypto.assemble(r, [start, 0], y)"
        impl = _IMPL.format(
            pypto_dtype={"float32": "DT_FP32", "float16": "DT_FP16", "bfloat16": "DT_BF16"}[self.dtype],
            width=self.width,
            annotation=annotation,
            allocation=allocation,
            before=textwrap.indent(self.before, " " * 4),
            body=textwrap.indent(self.body + store, " " * 8),
            after=textwrap.indent(self.after, " " * 4),
        )
        dtype = "torch.int8" if self.output == "int8" else "x.dtype"
        golden = f"import torch\n\n\ndef demo_golden(x):\n    w = x.float()\n    return ({self.golden}).to({dtype})\n"
        (folder / "demo_impl.py").write_text(impl)
        (folder / "demo_golden.py").write_text(golden)
        (folder / "eval/test_inputs.py").write_text(_INPUTS)
        stated = {} if self.tolerance is None else {"rtol": self.tolerance, "atol": self.tolerance}
        _write_case(folder, {"id": "round", "shape": {"M": self.rows, "N": self.width}, "dtype": self.dtype, **stated})
        return folder


def _write_case(folder: Path, case: dict) -> None:
    (folder / "eval/test_cases.json").write_text(json.dumps({"test_cases": [case]}))


def _in_fp32(body: str) -> str:
    return f"v = pypto.cast(v, F32)\n{body}\nr = pypto.cast(r, DT)"


_LAYER_NORM = """\
mean = pypto.sum(v, -1, True) / N
centred = v - mean
variance = pypto.sum(centred * centred, -1, True) / N
r = centred / pypto.sqrt(variance + 1e-5)"""
_RMS_NORM = "r = v / pypto.sqrt(pypto.sum(v * v, -1, True) / N + 1e-6)"
_RMS_GOLDEN = "w * torch.rsqrt(w.square().mean(-1, keepdim=True) + 1e-6)"
_SOFTMAX = "e = pypto.exp(v - pypto.amax(v, -1, True))\nr = e / pypto.sum(e, -1, True)"
_SOFTMAX_FP16 = _SOFTMAX.replace(
    "pypto.sum(e, -1, True)", "pypto.cast(pypto.sum(pypto.cast(e, pypto.DT_FP32), -1, True), pypto.DT_FP16)"
)
_TANH = "e = pypto.exp(pypto.abs(v) * -2.0)\nr = pypto.sign(v) * (1.0 - e) / (e + 1.0)"
_QUANTISE = """\
scale = pypto.maximum(pypto.amax(pypto.abs(v), -1, True), 1e-12) / 127.0
whole = pypto.cast(v / scale, pypto.DT_INT32, pypto.CastMode.CAST_RINT)
r = pypto.cast(pypto.cast(whole, pypto.DT_FP16), pypto.DT_INT8, pypto.CastMode.CAST_TRUNC)"""
_QUANTISE_GOLDEN = "(w * (127 / w.abs().amax(-1, keepdim=True).clamp(min=1e-12))).round()"

OPERATORS: dict[str, Generated | RowOperator] = {
    **{kind: Generated(kind) for kind in ("elementwise", "reduction", "matmul", "attention", "scan")},
    "attention bf16": Generated("attention", "bfloat16"),
    "layer norm": RowOperator("torch.nn.functional.layer_norm(w, [128])", _LAYER_NORM),
    "layer norm bf16": RowOperator("torch.nn.functional.layer_norm(w, [128])", _in_fp32(_LAYER_NORM), "bfloat16"),
    "rms norm": RowOperator(_RMS_GOLDEN, _RMS_NORM, tolerance=1e-3),
    "rms norm fp16": RowOperator(_RMS_GOLDEN, _in_fp32(_RMS_NORM), "float16"),
    "long softmax": RowOperator("w.softmax(-1)", _SOFTMAX, width=32768, tolerance=3e-3, rows=16),
    "softmax fp16 but for its sum": RowOperator("w.softmax(-1)", _SOFTMAX_FP16, "float16"),
    "tanh": RowOperator("w.tanh()", _TANH),
    "silu": RowOperator("torch.nn.functional.silu(w)", "r = v / (pypto.exp(v * -1.0) + 1.0)"),
    "softplus": RowOperator(
        "torch.nn.functional.softplus(w)", "r = pypto.relu(v) + pypto.log(pypto.exp(pypto.abs(v) * -1.0) + 1.0)"
    ),
    "odd width": RowOperator(
        "(w.abs() + 1).pow(1.5).log()", "r = pypto.log(pypto.pow(pypto.abs(v) + 1.0, 1.5))", width=37
    ),
    "quantise": RowOperator(_QUANTISE_GOLDEN, _QUANTISE, output="int8"),
    "column sum": RowOperator(
        "w.sum(0, keepdim=True)",
        "total[:] = total + pypto.sum(v, 0, True)",
        before="total = pypto.full([1, N], 0.0, F32)",
        after="pypto.assemble(total, [0, 0], y)",
        output="row",
        tolerance=1e-3,
    ),
    "column max": RowOperator(
        "w.amax(0, keepdim=True)",
        "top[:] = pypto.maximum(top, pypto.amax(v, 0, True))",
        before="top = pypto.full([1, N], -3e38, F32)",
        after="pypto.assemble(top, [0, 0], y)",
        output="row",
    ),
    "column mean": RowOperator(
        "w.mean(0, keepdim=True)",
        "total[:] = total + pypto.sum(v, 0, True)\ncount[:] = count + pypto.sum(v * 0.0 + 1.0, 0, True)",
        before="total = pypto.full([1, N], 0.0, F32)\ncount = pypto.full([1, N], 0.0, F32)",
        after="pypto.assemble(total / count, [0, 0], y)",
        output="row",
    ),
    "through a workspace": RowOperator(
        "w * 2",
        "pypto.assemble(v, [0, 0], spare)\npypto.assemble(v * 0.0, [block, 0], spare)\n"
        "for _ in pypto.loop(1, submit_before_loop=True):\n"
        "    kept = pypto.view(spare, [block, N], [0, 0], valid_shape=[rows, N])\n"
        "    zero = pypto.view(spare, [block, N], [block, 0], valid_shape=[rows, N])\n"
        "    pypto.assemble(kept * 2.0 + zero, [start, 0], y)",
        before='spare = pypto.tensor([2 * block, N], F32, "spare")',
    ),
}
