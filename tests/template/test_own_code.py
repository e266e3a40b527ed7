"""`pypto-op new --golden` and `pypto-op adopt`."""

import json
import shutil
from pathlib import Path

import pytest
from editing import edit
from template.machines import FAIL, PASS, contents, write

from pypto_op.scaffold.generate import generate
from pypto_op.scaffold.own_code import golden_source
from pypto_op.scaffold.own_code.adopt import adopt
from pypto_op.scaffold.own_code.kernel_source import KernelSource
from pypto_op.spec.folder import Operator
from pypto_op.spec.python_source import PythonSource
from pypto_op.spec.tensors import TensorSpec

pytestmark = pytest.mark.slow

NORM = '''import torch

EPS = 1e-6


def centred(x):
    return x - x.mean(-1, keepdim=True)


def layer_norm(x, gamma, eps=EPS, *, rows: int = 1):
    """归一化, with a quantised copy."""
    y = centred(x.float()) * torch.rsqrt(x.float().var(-1, keepdim=True) + eps) * gamma
    return y.to(x.dtype), {"scale": y.abs().amax(-1), "q": y.to(torch.int8), "total": y.square().sum()}
'''

FACTORY = """import pypto as pt
HEADS, WIDTH = 4, 2 * 32
ROWS = pt.frontend.dynamic("rows")
DTYPE = pt.DT_BF16

def make():
    @pt.frontend.jit(runtime_options={})
    def kernel(a: pt.Tensor((ROWS, HEADS * WIDTH), DTYPE), b: pt.Tensor([], dtype=pt.DT_INT32), out: pt.Tensor()):
        pt.set_vec_tile_shapes(HEADS, WIDTH)
    return kernel

def f_wrapper(a, b):
    make()(a, b, None)
"""


def shapes(tensors):
    return {name: (tensor.shape, tensor.dtype) for name, tensor in tensors.items()}


def golden_and_impl(tmp_path, kind, dtype):
    folder = generate("old", kind, dtype, workspace=tmp_path / "donor")
    return {role: (folder / f"old_{role}.py").read_text() for role in ("golden", "impl")}


def test_a_golden_gives_a_skeleton_that_compiles_and_fails(developer, repo):
    write(repo, {"mine.py": NORM})
    developer.run("pypto-op", "new", "norm", "--golden", "mine.py", "--dtype", "bf16", "--input", "x=T,64", cwd=repo)
    folder = repo / "custom/norm"
    manifest = Operator("norm", folder).manifest
    assert shapes(manifest.inputs) == {"x": (["T", "N"], "bfloat16"), "gamma": (["N"], "bfloat16")}
    outputs = [(["T", "N"], "bfloat16"), (["T"], "float32"), (["T", "N"], "int8"), ([], "float32")]
    assert list(shapes(manifest.outputs).values()) == outputs
    assert (manifest.fixed_dims, manifest.default_params) == ({"N": 64}, {"eps": 1e-6, "rows": 1})
    assert (folder / "norm_golden.py").read_text() == NORM.replace("layer_norm", "norm_golden")
    assert json.loads(developer.run("pypto-op", "lint", "--format", "json", "custom", cwd=repo).stdout) == []
    assert FAIL in developer.run("python", folder / "test_norm.py", cwd=repo, expect=1).stderr


def test_a_skeleton_passes_once_its_own_hint_is_followed(developer, repo):
    write(repo, {"mine.py": "def root(x, scale: float = 2.0):\n    return x.sqrt() * scale\n"})
    developer.run("pypto-op", "new", "root", "--golden", "mine.py:root", cwd=repo)
    impl = repo / "custom/root/root_impl.py"
    edit(impl, "# x_block =", "x_block =")
    edit(impl, "pypto.full([block, N], 0.0, pypto.DT_FP32, valid_shape=[rows, N])", "pypto.sqrt(x_block) * scale")
    assert Operator("root", impl.parent).manifest.inputs["x"].range[0] > 0
    assert PASS in developer.run("pypto-op", "verify", "root", cwd=repo).stdout


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("def f(x:\n", [], "not valid Python"),
        ("x = 1\n", [], "no function"),
        ("def f(x): ...\ndef g(x): ...\n", [], "mine.py:f"),
        ("def f(*xs): ...\n", [], "by name"),
        ("def f(x): ...\n", ["--input", "xx=M,8"], "'x'"),
        ("def f(x): ...\n", ["--input", "x=M,8:flaot32"], "'float32'"),
        ("def f(x):\n    raise ValueError('my reason')\n", [], "my reason"),
    ],
)
def test_a_golden_that_cannot_be_used_changes_nothing(source, options, cause, developer, repo):
    write(repo, {"mine.py": source})
    done = developer.run("pypto-op", "new", "op", "--golden", "mine.py", *options, cwd=repo, expect=2)
    assert cause in done.stderr and "Traceback" not in done.stderr
    assert list(contents(repo)) == ["mine.py"]


@pytest.mark.parametrize(
    ("kind", "dtype", "golden_at", "impl_at"),
    [("matmul", "float16", "", ""), ("elementwise", "bfloat16", "golden/", "src/")],
)
def test_an_adopted_operator_passes(kind, dtype, golden_at, impl_at, developer, repo, tmp_path):
    folder, code = repo / "custom/old", golden_and_impl(tmp_path, kind, dtype)
    if golden_at:  # an older folder
        code["golden"] = code["golden"].replace("import torch\n", "import torch\nimport torch_npu\n")
    theirs = {f"{golden_at}old_golden.py": code["golden"], f"{impl_at}old_impl.py": code["impl"], "README.md": "Mine"}
    write(folder, theirs)
    developer.run("pypto-op", "adopt", folder, cwd=repo)
    added = {"SPEC.md", "DESIGN.md", "MEMORY.md", "test_old.py", "eval/test_cases.json", "eval/test_inputs.py"}
    assert contents(folder).keys() == theirs.keys() | added
    assert all((folder / name).read_text() == text for name, text in theirs.items())
    manifest = Operator("old", folder).manifest
    (rows, width), stated = shapes(manifest.inputs)["x"]
    assert (rows, manifest.fixed_dims[width], stated) == ("M", 128, dtype) and manifest.outputs
    assert PASS in developer.run("python", folder / "test_old.py", cwd=repo).stdout


def test_adopt_leaves_existing_cases_in_charge(developer, repo, tmp_path):
    code = golden_and_impl(tmp_path, "reduction", "float32")
    cases = {"test_cases": [{"id": "theirs", "input": {"shape": [37, 128], "dtype": "float32"}}]}
    write(
        repo / "old",
        {"old_golden.py": code["golden"], "old_impl.py": code["impl"], "test_cases.json": json.dumps(cases)},
    )
    developer.run("pypto-op", "adopt", "old", cwd=repo)
    assert not (repo / "old/eval").exists() and not (repo / "Makefile").exists()
    done = developer.run("python", "old/test_old.py", cwd=repo)
    assert PASS in done.stdout and "theirs" in done.stdout
    assert "lacks no file" in developer.run("pypto-op", "adopt", "old", cwd=repo).stdout


def test_adopt_follows_an_existing_spec(developer, repo):
    folder = generate("old", "matmul", workspace=repo)
    shutil.rmtree(folder / "eval")
    developer.run("pypto-op", "adopt", "old", cwd=repo)
    assert Operator("old", folder).cases[0].dims == {"M": 5, "K": 128, "N": 64}


def test_adopt_takes_a_missing_default_from_the_wrapper(tmp_path):
    code = golden_and_impl(tmp_path, "elementwise", "float32")
    write(tmp_path / "old", {"old_golden.py": code["golden"].replace(" = 0.5", ""), "old_impl.py": code["impl"]})
    adopt(Operator("old", tmp_path / "old"), {}, say=print)
    assert Operator("old", tmp_path / "old").manifest.default_params == {"alpha": 0.5}


def test_annotations_are_read_through_constants_and_factories():
    module = PythonSource(Path("f_impl.py"), FACTORY)
    kernel = KernelSource(module)
    inputs = kernel.inputs(module.functions["f_wrapper"])
    assert inputs == {"a": TensorSpec(["M", 256], "bfloat16"), "b": TensorSpec(None, "int32")}
    assert kernel.tile_shapes() == {"vector": [[4, 64]]}


def test_renaming_the_golden_touches_only_that_function():
    text = 'def f(x):\n    return x.f("f") if x else f(x)\n\n\ndef g(f):\n    return f\n\n\nprint("中", f)\n'
    module = PythonSource(Path("f.py"), text)
    expected = text.replace("def f", "def new").replace("else f", "else new").replace(", f)", ", new)")
    assert golden_source.renamed(module, module.functions["f"], "new") == expected


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("paged_attention", {"block_table": "indices", "seq_lens": "lengths"}),
        ("segment_mean", {"cu_seqlens": "offsets"}),
        ("fused_add_rms_norm", {}),
        ("swiglu_backward", {}),
    ],
)
def test_a_serving_golden_gives_cases_that_run(name, kinds, command, verify_op, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert command("new", "op", "--golden", Path(__file__).parents[2] / f"examples/{name}/{name}_golden.py")[0] == 0
    operator = Operator("op", tmp_path / "custom/op")
    assert {name: spec.kind for name, spec in operator.manifest.inputs.items() if spec.kind} == kinds
    assert all(operator.manifest.input_bytes(case.dims) < 5e6 for case in operator.cases)
    assert {case.status for case in verify_op("op", levels=(0, 1)).operators[0].cases} == {"fail"}
    assert command("lint", "custom")[1].startswith("No findings")


ANY_SHAPE = """import pypto
import torch

@pypto.frontend.jit
def kernel(a: pypto.Tensor([], pypto.DT_FP16), b: pypto.Tensor([], pypto.DT_FP16), y: pypto.Tensor([], pypto.DT_BOOL)):
    pypto.set_vec_tile_shapes(32, 128)
    y.move(pypto.eq(a, b))

def launch(a, b):
    batch, heads, width = a.shape
    y = torch.empty(batch * heads, width, dtype=torch.bool)
    kernel(a.reshape(-1, width), b.reshape(-1, width), y)
    return y.reshape(a.shape)

same_wrapper = launch
"""


def test_adopt_finds_the_rank_dtype_and_values_that_an_aliased_wrapper_needs(tmp_path, verify_op):
    write(
        tmp_path / "same", {"same_golden.py": "def same_golden(a, b):\n    return a == b\n", "same_impl.py": ANY_SHAPE}
    )
    adopt(Operator("same", tmp_path / "same"), {}, say=print)
    first = Operator("same", tmp_path / "same").manifest.inputs["a"]
    assert (len(first.shape), first.dtype, first.kind) == (3, "float16", "integers")
    assert verify_op(tmp_path / "same").status == "pass"
