"""`pypto-op package`, through to the installed wheel in a model, and what `verify --full` checks beforehand."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
import zipfile
from pathlib import Path

import pytest
from editing import edit

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *names: [shutil.copytree(EXAMPLES / name, tmp_path / "custom" / name) for name in names]


def python_with_site(tmp_path):
    """A function that runs Python with the packages in site/, once the operators' folders are gone."""
    shutil.rmtree(tmp_path / "custom")
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, ["site", os.environ.get("PYTHONPATH")]))}
    return lambda *words: subprocess.run([sys.executable, *words], env=env, capture_output=True, text=True, check=False)


def test_a_llama_gives_the_stock_logits_and_gradients_unless_a_kernel_is_wrong(workspace, command, verify_op, tmp_path):
    assert verify_op(*workspace("rms_norm", "swiglu", "swiglu_backward")).passed
    assert command("package", "rms_norm", "swiglu", "--name", "acme_ops", "--run_mode", "cpu")[0] == 0
    (wheel,) = tmp_path.glob("dist/*.whl")
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-index", "--target", "site", wheel]
    subprocess.run(pip, check=True)
    python = python_with_site(tmp_path)
    done = python(EXAMPLES / "llama.py")
    assert (done.returncode, done.stdout.count(" match")) == (0, 3), done.stderr

    edit(tmp_path / "site/acme_ops/_kernels/swiglu/swiglu_impl.py", "pypto.sigmoid(g)", "pypto.sigmoid(g * 1.01)")
    done = python(EXAMPLES / "llama.py")
    assert (done.returncode, done.stdout) == (1, "") and "Not equal to tolerance" in done.stderr


USE = """
import sys
sys.modules["pypto_op"] = None  # so that importing it fails
import acme_ops, torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

def refusal(*arguments):
    try:
        acme_ops.fused_add_rms_norm(*arguments)
    except Exception as error:
        print(type(error).__name__, error)

x, residual, weight = torch.randn(3, 128), torch.randn(3, 128), torch.ones(128)
refusal(x, residual, weight)
print(torch.ops.acme_ops.fused_add_rms_norm.default._schema)
real = torch.ones(9, 256).half(), torch.ones(5).int()
with FakeTensorMode(shape_env=ShapeEnv()) as mode:
    pooled = acme_ops.segment_mean(*(mode.from_tensor(each, static_shapes=False) for each in real))
    print(pooled.dtype, pooled.shape[0].node.hint, isinstance(pooled.shape[0], torch.SymInt))
del sys.modules["pypto_op"]
import pypto_op
with pypto_op.interpret():
    refusal(x, residual[:2], weight)
    refusal(x, residual, weight.half())
    refusal(x[0], residual, weight)
    refusal(x[:, :64], residual[:, :64], weight[:64])
    refusal(x, residual, None)
    refusal(x, residual, weight.clone().requires_grad_())
    expected = x + residual
    acme_ops.fused_add_rms_norm(x, residual, weight)
    assert residual.equal(expected)
"""


def test_the_wheel_stands_alone_and_checks_each_call(workspace, command, verify_op, tmp_path, monkeypatch):
    norm, mean, _ = workspace("fused_add_rms_norm", "segment_mean", "rope")
    (tmp_path / "custom/common").mkdir()
    (tmp_path / "custom/common/sizes.py").write_text(
        "import json, pathlib\nH = json.loads(pathlib.Path(__file__).with_name('h.json').read_text())\n"
    )
    (tmp_path / "custom/common/h.json").write_text("256")
    (mean / "helper.py").write_text("# encoding of sizes\nimport common.sizes\nH = common.sizes.H\n")
    edit(mean / "segment_mean_impl.py", "H = 256", "from helper import (\n    H,\n)")
    assert verify_op(norm, mean).passed
    (tmp_path / ".gitignore").write_text("h.json\n")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))  # so that the wheel is built below that file
    code, output = command("package", "--name", "acme_ops", "--run_mode", "cpu")
    assert code == 0 and "left out rope: rope has no current evidence" in output, output

    wheel = zipfile.ZipFile(next(tmp_path.glob("dist/*.whl")))
    assert not [name for name in wheel.namelist() if "golden" in name]
    assert wheel.read("acme_ops/_kernels/segment_mean/segment_mean/helper.py").startswith(b"# encoding of sizes\n")
    evidence = json.loads(wheel.read("acme_ops/evidence.json"))["operators"]
    assert {name: each["run_mode"] for name, each in evidence.items()} == {norm.name: "cpu", mean.name: "cpu"}
    needs = [
        line
        for line in wheel.read("acme_ops-0.1.0.dist-info/METADATA").decode().splitlines()
        if "Requires-Dist" in line
    ]
    assert needs == ["Requires-Dist: pypto", "Requires-Dist: torch>=2.4"]

    wheel.extractall("site")
    done = python_with_site(tmp_path)("-c", USE)
    assert done.stdout.replace("fused_add_rms_norm", "f") == textwrap.dedent("""\
        RuntimeError f runs on an Ascend NPU, but x is on cpu. Move the tensors to the NPU, or compute on the CPU \
inside `with pypto_op.interpret():`
        acme_ops::f(Tensor x, Tensor(a1!) residual, Tensor weight, float eps=9.9999999999999995e-07) -> Tensor
        torch.float16 4 True
        ValueError f: residual must have the shape [T, H], which is [3, 128] here, not [2, 128]
        TypeError f: weight must be torch.float32, as x is, not torch.float16
        ValueError f: x must have the shape [T, H], not [128]
        ValueError f: H in (128, 1024, 4096) must hold, but x has the shape [3, 64]
        TypeError f: weight must be a tensor, not None
        RuntimeError f works in place, so weight can get no gradient; use torch.no_grad()
        """), done.stderr


def test_what_must_not_ship_is_refused(workspace, command, verify_op, tmp_path):
    forward, backward, _ = workspace("swiglu", "swiglu_backward", "rms_norm")

    def refusal(*words):
        code, output = command("package", "swiglu", "--run_mode", "cpu", *words)
        assert code == 2 and "Traceback" not in output
        return output

    assert verify_op(forward).passed
    assert "swiglu_backward has no current evidence" in refusal()
    assert "must be a Python name" in refusal("--name", "acme-ops")
    assert "is taken" in refusal("--name", "json")
    edit(forward / "swiglu_impl.py", "frontend.jit", 'frontend.jit(runtime_options={"run_mode": pypto.RunMode.SIM})')
    assert verify_op(backward).passed
    assert "stale" in refusal()
    assert verify_op(forward).passed
    assert "asks for RunMode.SIM" in refusal()
    edit(forward / "swiglu_impl.py", '{"run_mode": pypto.RunMode.SIM}', "OPTIONS")
    edit(forward / "swiglu_impl.py", "import torch\n", 'import torch\nOPTIONS = {"run_mode": 1}\n')
    assert verify_op(forward).passed
    assert "asks for RunMode.SIM" in refusal()
    edit(backward / "SPEC.md", "outputs:", "backward: rms_norm\noutputs:")
    assert "rms_norm has no current evidence" in refusal()
    assert not (tmp_path / "dist").exists()


def test_a_backward_is_held_to_the_forwards_golden(workspace, command, verify_op):
    forward, backward = workspace("swiglu", "swiglu_backward")
    edit(backward / "swiglu_backward_impl.py", "s + silu * (1.0 - s)", "s")
    edit(backward / "swiglu_backward_golden.py", "torch.nn.functional.silu(g)", "g * g.detach().sigmoid()")
    assert verify_op(forward, backward).passed  # wrong, and its own golden agrees
    code, output = command("package", "swiglu", "--run_mode", "cpu")
    assert code == 2 and "check=backward" in output
    (case,) = [
        each for each in verify_op(forward, full=True, levels=(1, 4)).operators[0].cases if each.status == "fail"
    ]
    assert "check=backward" in case.id and case.message.startswith("dgate: Not equal")
    assert "--full" in command("package", "swiglu", "--run_mode", "cpu")[1]


def test_a_wrapper_that_names_the_npu_and_has_an_optional_input(workspace, verify_op):
    forward, _ = workspace("swiglu", "swiglu_backward")
    edit(forward / "SPEC.md", "outputs:", "  bias: {shape: [N], dtype: same as gate, optional: true}\noutputs:")
    edit(forward / "swiglu_golden.py", "up: torch.Tensor)", "up: torch.Tensor, bias=None)")
    edit(forward / "swiglu_impl.py", "up: torch.Tensor, *", "up: torch.Tensor, bias=None, *")
    edit(forward / "swiglu_impl.py", "device=gate.device)", "device='cpu').npu()")
    for check in "opcheck", "backward":
        (case,) = verify_op(forward, case=f"L1_typical@check={check}").operators[0].cases
        assert case.status == "pass", case.message


def test_inputs_may_have_the_names_of_autograds_own_parameters(workspace, verify_op):
    folders = workspace("swiglu", "swiglu_backward")
    for file in (file for folder in folders for kind in ("*.py", "*.json", "SPEC.md") for file in folder.rglob(kind)):
        file.write_text(re.sub(r"\bup\b", "output", re.sub(r"\bgate\b", "ctx", file.read_text())))
    (case,) = verify_op(folders[0], case="L1_typical@check=backward").operators[0].cases
    assert case.status == "pass", case.message


def test_a_scalar_of_the_backward_is_never_left_at_its_default(workspace, verify_op):
    for folder, name in zip(workspace("swiglu", "swiglu_backward"), ("alpha", "beta"), strict=True):
        edit(folder / f"{folder.name}_golden.py", "up: torch.Tensor", f"up: torch.Tensor, {name}=1.0")
        edit(folder / f"{folder.name}_impl.py", "up: torch.Tensor, *", f"up: torch.Tensor, {name}=1.0, *")
    (case,) = verify_op(folder.with_name("swiglu"), case="L1_typical@check=backward").operators[0].cases
    assert case.status == "error" and "needs beta, which swiglu does not take; if it is alpha" in case.message


def test_opcheck_finds_a_fake_that_the_operator_contradicts(workspace, verify_op):
    (folder,) = workspace("rms_norm")
    edit(folder / "SPEC.md", "y: {shape: [T, H]", "y: {shape: [T, 128]")
    (case,) = verify_op(folder, case="L1_typical@check=opcheck").operators[0].cases
    assert case.status == "fail" and "test_faketensor" in case.message
