"""Code that names the NPU, under `verify` in cpu and sim mode."""

import textwrap

import pytest
from editing import edit

LAUNCH = "    demo_kernel(x.contiguous(), y, block, vec_tile_m, vec_tile_n)\n"


@pytest.fixture
def older(new_op):
    """Every file names the NPU, each in its own way."""
    op = new_op()
    impl = op / "demo_impl.py"
    edit(impl, "import torch\n", "import os\nimport torch\nimport torch_npu\n")
    edit(impl, "N = 128\n", 'N = 128\ntorch.npu.set_device(int(os.environ["TILE_FWK_DEVICE_ID"]))\n')
    edit(impl, "frontend.jit\n", 'frontend.jit(runtime_options={"run_mode": pypto.RunMode.NPU})\n')
    edit(impl, "device=x.device", 'device="npu:0"')
    edit(impl, LAUNCH, f"    assert x.is_npu and x.device == y.device\n{LAUNCH}    torch.npu.synchronize()\n")
    edit(op / "demo_golden.py", "x.float()", "x.npu().float()")
    edit(
        op / "eval/test_inputs.py",
        "pypto_op.random_inputs(__file__, case)",
        '{"x": pypto_op.random_inputs(__file__, case)["x"].to("npu")}',
    )
    return op


def test_an_older_folder_passes(older, verify_op):
    assert [case.status for case in verify_op(older, levels=(0, 1)).operators[0].cases] == ["pass", "pass"]


def test_an_older_folder_compiles_in_sim_mode(older, verify_op):
    assert verify_op(older, levels=0, run_mode="sim").status == "unchecked"


@pytest.mark.parametrize(
    ("old", "new", "status", "words"),
    [
        ("weights / row_sum", "weights / row_max", "fail", "Not equal to tolerance"),
        ("(m + block - 1) // block", "m // block", "fail", "never written"),
        ("    return y", "    return torch.softmax(x.cpu(), -1).npu()", "error", "computed with torch's"),
        ("    return y", "    return (y * 1.0).cpu()", "error", "computed with torch's"),
        ("    return y", "    return torch.tensor(y.cpu().numpy() * 1, device='npu')", "error", "Tensor.numpy"),
        ("    return y", "    x.npu().zero_()\n    return y", "fail", "the input x was changed"),
        ("    return y", "    return torch_npu.npu_softmax(x)", "error", "torch_npu.npu_softmax needs a real NPU"),
    ],
)
def test_the_mapping_hides_no_fault(older, verify_op, old, new, status, words):
    edit(older / "demo_impl.py", old, new)
    (case,) = verify_op(older, levels=(1,)).operators[0].cases
    assert case.status == status
    assert words in " ".join([case.message, *(line for leaf in case.leaves for line in leaf.diagnosis)])


@pytest.fixture
def check(new_op, verify_op, tmp_path):
    """Run statements where an operator's golden is loaded, from a module that reading its imports cannot find."""

    def run(statements):
        op = new_op()
        (tmp_path / "checks.py").write_text(f"import pytest, sys, torch\n{textwrap.dedent(statements)}")
        edit(op / "demo_golden.py", "import torch\n", 'import torch\n__import__("checks")\n')
        (case,) = verify_op(op, levels=(0,)).operators[0].cases
        assert case.status == "pass", f"{case.site}: {case.message}"

    return run


def test_a_folder_that_never_names_the_npu_goes_without(check):
    check("assert not hasattr(torch, 'npu') and not torch._C._len_torch_function_stack()")


def test_tensors_know_where_they_are(check):
    check("""
        import torch_npu
        host = torch.ones(2, 3)
        torch.npu.set_device("npu:2")
        x = host.npu()
        made = [x, x.T, x[0] + 1, torch.cat([x, x]), x.half(), x.max(0).values, x.new_zeros(1), host.to(x),
                torch.zeros_like(host, device="npu"), torch.as_tensor(host, device=x.device), host.to(device=2)]
        assert {str(tensor.device) for tensor in made} == {"npu:2"} and x.is_npu and not x.is_cpu
        at_home = [host, x.cpu(), x.to("cpu"), x.to(host), torch.ones_like(x, device="cpu"), host.copy_(x)]
        assert {str(tensor.device) for tensor in at_home} == {"cpu"} and not host.is_npu
        assert x.npu() is x and x.to("npu:2") is x and x.npu(1).device == torch.device("npu:1")
        x.cpu().zero_(), host.npu().zero_()
        assert x.sum() == host.sum() == 6, "moving a tensor copies it"
        layer = torch.nn.Linear(3, 1).npu()
        layer(x).sum().backward()
        assert layer.weight.is_npu and layer.weight.grad.is_npu and layer.bias.grad == 2
        packed = torch_npu.npu_format_cast(x, 29)
        assert [torch_npu.get_npu_format(each) for each in (x, packed)] == [2, 29] and torch.equal(packed, x)
    """)


def test_a_graph_takes_effect_only_when_replayed(check):
    check("""
        import torch_npu
        from demo_impl import demo_wrapper
        x, count, graph = torch.zeros(4, 128).npu(), torch.zeros(1).npu(), torch.npu.NPUGraph()
        with torch.npu.stream(torch.npu.Stream()), torch.npu.graph(graph):
            y = demo_wrapper(x * 2)
            count += 1
        assert count == 0
        x.normal_()
        graph.replay(), graph.replay()
        assert count == 2 and torch.allclose(y, torch.softmax(x * 2, -1))
    """)


def test_what_is_not_served_raises_by_name(check):
    check("""
        import pypto, torch_npu
        from torch_npu import npu_moe_init_routing, npu_swiglu
        from torch_npu.profiler import profile
        for name, call in {
            "torch_npu.npu_moe_init_routing": npu_moe_init_routing,
            "torch_npu.npu_swiglu.clamp=": lambda: npu_swiglu(torch.ones(2), clamp=1),
            "torch_npu.profiler.profile": profile,
            "torch.npu.max_memory_allocated": torch.npu.max_memory_allocated,
            "torch.npu.Event.elapsed_time": lambda: torch.npu.Event().elapsed_time(torch.npu.Event()),
            "_device_run_once_data_from_host": pypto.runtime._device_run_once_data_from_host,
        }.items():
            with pytest.raises(NotImplementedError, match=name):
                call()
    """)


def test_the_fused_operators_follow_their_formulas(check):
    check("""
        import torch_npu
        x = torch.tensor([[3.0, -4.0], [0.0, 0.0]])
        normed, rstd = torch_npu.npu_rms_norm(x[:1], torch.tensor([1.0, 2.0]), 0.0)
        assert torch.allclose(normed, torch.tensor([[3.0, -8.0]]) / 12.5**0.5) and rstd.shape == (1, 1)
        assert torch.allclose(torch_npu.npu_swiglu(x)[0], -12 * torch.tensor(3.0).sigmoid())
        assert torch_npu.npu_rotary_mul(x, torch.tensor(10.0), torch.tensor(1.0))[0].tolist() == [34, -37]

        quantised, scale = torch_npu.npu_dynamic_quant(x)
        assert quantised.tolist() == [[95, -127], [0, 0]] and torch.allclose(scale, torch.tensor([4 / 127, 0]))
        scales, zero_points = torch.tensor([0.01, 2.0]), torch.tensor([0, 1])
        assert torch_npu.npu_quantize(x, scales, zero_points, torch.qint8).tolist() == [[127, -1], [0, 1]]
        assert torch_npu.npu_quantize(x, scales, None, torch.qint8, -1, False).tolist() == [[0, -8], [0, 0]]

        options = {"pertoken_scale": torch.tensor([0.5, 1.0]), "output_dtype": torch.float16}
        product = torch_npu.npu_quant_matmul(x.char(), x.char().T, torch.tensor([4.0, 1.0]), **options)
        assert product.dtype == torch.float16 and product.tolist() == [[50, 0], [0, 0]]
    """)


def test_torch_computes_as_on_a_device_only_for_tensors_on_one(check):
    check("""
        import torch_npu
        x = torch.randn(8, 300, generator=torch.Generator().manual_seed(0))
        assert torch.equal(torch.topk(x.npu(), 40, sorted=False).values.cpu(), x.topk(40).values)
        half = x.bfloat16()
        assert torch.equal((half.npu() @ half.npu().T).cpu(), (half.float() @ half.float().T).bfloat16())
        assert torch.rand(3, dtype=torch.int32, device="npu").tolist() == [0, 0, 0]
        with pytest.raises(NotImplementedError):
            torch.rand(3, dtype=torch.int32)
    """)
