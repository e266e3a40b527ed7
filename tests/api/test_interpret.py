"""`pypto_op.interpret`, in processes of its own, as users start them."""

import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.slow

KERNELS = """\
import os, warnings
import pypto, torch, pypto_op
from pypto import loop

def scaling(factor, tile=16, shift=0, at_trace=lambda: None):
    @pypto.frontend.jit()
    def kernel(x: pypto.Tensor([pypto.DYNAMIC, 4096]), y: pypto.Tensor([pypto.DYNAMIC, 4096])):
        pypto.set_vec_tile_shapes(tile, 4096 if tile > 16 else 512)
        at_trace()
        for i in loop(x.shape[0] // 32):
            v = pypto.view(x, [32, 4096], [i * 32 + shift, 0], valid_shape=[32, 4096])
            pypto.assemble(v * factor, [i * 32, 0], y)
    return kernel

x, y = torch.randn(64, 4096), torch.zeros(64, 4096)
x @ x.T  # starts torch's threads, which a fork leaves behind
"""


def python(folder, body, *command):
    (folder / "test_script.py").write_text(KERNELS + textwrap.dedent(body))
    words = [sys.executable, *command, "test_script.py"]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_values_are_computed_and_no_failure_harms_the_caller(tmp_path, runner):
    body = """
    with pypto_op.interpret():
        for kernel in scaling(2.0, tile=32), scaling(2.0, at_trace=os.abort), scaling(2.0, shift=1):
            try:
                kernel(x, y)
            except pypto_op.KernelError as error:
                print(os.path.basename(error.filename), error.lineno, " ".join(str(error).split()))
        assert not y.any()
        with pypto_op.interpret():
            triple = scaling(3.0)
            for values in x, x + 1, x[:32]:
                triple(values, result := torch.empty_like(values))
                assert result.equal(values * 3)
        torch.compile(lambda: scaling(4.0)(x, y), backend="eager")()
        assert y.equal(x * 4)
    """
    too_large, crash, outside = python(tmp_path, body).splitlines()
    assert too_large.startswith("test_script.py") and "MEM_UB" in too_large
    assert crash.startswith("test_script.py") and "SIGABRT" in crash
    assert outside.startswith("test_script.py") and "out-of-bounds" in outside
    assert "iteration i=1" in outside
    assert sorted(path.name for path in tmp_path.iterdir()) == ["test_script.py"]


def test_under_the_fixture_a_later_launch_sees_a_changed_argument_and_outlives_a_thread(tmp_path, runner):
    body = """
    import concurrent.futures

    class Settings:
        factor = 0.0

    @pypto.frontend.jit()
    def kernel(x: pypto.Tensor([8, 8]), y: pypto.Tensor([8, 8]), settings):
        pypto.set_vec_tile_shapes(8, 8)
        y[:] = x * settings.factor

    def test_launches(pypto_interpret):
        x, y, settings = torch.ones(8, 8), torch.zeros(8, 8), Settings()
        for settings.factor in 2.0, 3.0:
            kernel(x, y, settings)
            assert y.equal(x * settings.factor)
        for _ in range(4):
            with concurrent.futures.ThreadPoolExecutor() as pool:
                pool.submit(kernel, x, y, settings).result()
    """
    assert "1 passed" in python(tmp_path, body, "-m", "pytest", "-p", "no:cacheprovider")


def test_it_works_after_pypto_has_simulated_a_launch(tmp_path, runner):
    body = """
    scaling(2.0)(x, y)
    with pypto_op.interpret():
        scaling(3.0)(x, y)
    assert y.equal(x * 3)
    """
    python(tmp_path, body)


def test_under_run_it_changes_nothing_and_torch_compile_traces(tmp_path, runner):
    body = """
    import torch_npu
    graphs = []

    @torch.library.custom_op("mine::triple", mutates_args=())
    def triple(x: torch.Tensor) -> torch.Tensor:
        y = torch.empty(x.shape, device="npu:0")
        scaling(3.0)(x + torch.zeros(1).npu(), y)
        return y

    triple.register_fake(torch.empty_like)

    @torch.compile(fullgraph=True, backend=lambda graph, inputs: graphs.append(graph.code) or graph)
    def model(x):
        return triple(x + 1) - 3

    with pypto_op.interpret():
        result = model(x.npu())
    assert result.device.type == "npu" and "mine.triple" in graphs[0]
    pypto_op.assert_close(result.cpu(), (x + 1) * 3 - 3)
    layer = torch.nn.Linear(4096, 8).npu()
    pypto_op.assert_close(torch.compile(layer, backend="aot_eager")(x.npu()).cpu(), layer(x.npu()).cpu())
    """
    python(tmp_path, body, "-m", "pypto_op", "run")
