"""What the operators of an inference engine get wrong: lengths, dtypes, strides, ties and constants."""

import shlex
import shutil
from pathlib import Path

import pytest
from editing import edit

from pypto_op.report.text import case_details

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
SEGMENTS = """
import torch

def make_inputs(case):
    lengths = torch.tensor([case["shape"]["T"] // case["shape"]["B"]] * case["shape"]["B"])
    lengths[-1] += case["shape"]["T"] - lengths.sum()
    offsets = torch.cat([lengths[:1] * 0, lengths.cumsum(0)]).int()
    return {"x": torch.randn(case["shape"]["T"], 256).bfloat16(), "cu_seqlens": offsets}
"""
PADDED = """
@jit
def kernel(x: Rows(), lens: pypto.Tensor([pypto.DYNAMIC], pypto.DT_INT32), y: Rows()):
    pypto.set_vec_tile_shapes(16, 64)
    for b in pypto.loop(lens.shape[0]):
        for j in pypto.loop((lens[b] + 15) // 16):
            rows = (lens[b] - j * 16).min(16)
            v = pypto.view(x, [16, 64], [b * 40 + j * 16, 0], valid_shape=[rows, 64])
            pypto.assemble(v + 1.0, [b * 40 + j * 16, 0], y)

def bare_wrapper(x, lens):
    y = torch.empty_like(x)
    kernel(x.view(-1, 64), lens, y.view(-1, 64))
    return y
"""
PADDED_SPEC = """\
inputs:
  x: {shape: [3, 40, 64], dtype: float32}
  lens: {shape: [3], kind: lengths, range: [1, 40]}
outputs:
  y: {valid_shape: [3, lens, 64]}"""
ROW_MINIMUM = """
@jit
def kernel(x: Rows(), y: Rows(width=1)):
    for start, v in blocks(x):
        pypto.assemble(pypto.minimum(pypto.amin(v, -1, True), 65504.0), [start, 0], y)

def bare_wrapper(x):
    y = torch.empty(len(x), 1)
    kernel(x.contiguous(), y)
    return y
"""


@pytest.fixture
def example(tmp_path):
    def copy(name, old=None, new=None, file="{}_impl.py"):
        folder = shutil.copytree(EXAMPLES, tmp_path / "custom") / name
        if old:
            edit(folder / file.format(name), old, new)
        return folder

    return copy


@pytest.mark.parametrize(
    ("name", "old", "new", "level", "caught_by"),
    [
        ("paged_attention", "(length + PAGE - 1) // PAGE", "length // PAGE + 1", 3, "seq_lens=0"),
        ("segment_mean", "length.max(1)", "length.max(1).min(128)", 3, "cu_seqlens="),
        ("fused_add_rms_norm", "if stream is not residual:", "if False:", 2, "residual=strided"),
        ("swiglu", "cast(gated, gate.dtype)", "cast(pypto.cast(gated, pypto.DT_BF16), gate.dtype)", 2, "dtype=float"),
        (
            "moe_top_k",
            "[block, experts], [start, 0], valid_shape=[tokens, experts]",
            "[block, min(experts, 128)], [start, 0], valid_shape=[tokens, min(experts, 128)]",
            2,
            "E=256",
        ),
        ("fused_add_rms_norm", "rms_norm(summed, weight, eps)", "rms_norm(summed, weight)", 2, "eps=0.125"),
        ("quant_int8", "pypto.maximum(peak / 127.0, 1e-12)", "peak / 127.0", 5, "values=zeros"),
    ],
)
def test_only_full_catches_it(example, verify_op, first_case, name, old, new, level, caught_by):
    folder = example(name, old, new)
    assert verify_op(folder).status == "pass"
    case = first_case(folder, full=True, levels=(1, level))
    assert case.status in ("fail", "error") and caught_by in case.id
    words = shlex.split(case.replay)
    assert first_case(folder, case=words[words.index("--case") + 1]).message == case.message


def test_lengths_are_found_in_the_trace_when_nothing_declares_them(example, verify_op):
    folder = example("segment_mean", ", kind: offsets, range: [0, T]", "", "SPEC.md")
    edit(
        folder / "SPEC.md",
        "dynamic_axes_ranges: {T: [1, 65536], B: [1, 256]}",
        "dynamic_axes_ranges: {T: [150, 150], B: [4, 4]}",
    )
    (folder / "eval/test_inputs.py").write_text(SEGMENTS)
    cases = verify_op(folder, full=True, levels=(1, 3)).operators[0].cases
    tried = {case.id.partition("cu_seqlens=")[2]: case.status for case in cases if "cu_seqlens=" in case.id}
    assert set(tried.values()) == {"pass"}
    assert {"0/0", "0/1/32/64", "0/0/0/0"} <= tried.keys()


def test_a_reduction_of_no_elements_is_stale_as_on_a_device(bare_op, first_case):
    impl = ROW_MINIMUM.replace(
        "pypto.amin(v,", "pypto.sum(pypto.view(x, [16, 64], [start, 0], valid_shape=[rows, rows - rows.max(0)]),"
    )
    case = first_case(bare_op(impl, "x[:, :0].sum(-1, True)"))
    assert case.status == "fail"
    assert "sum is given a block with no valid elements" in "\n".join(case_details(case))


def test_values_go_past_the_kernels_constants_unless_a_range_forbids_it(bare_op, verify_op, first_case):
    case = first_case(bare_op(ROW_MINIMUM, "x.amin(-1, True)"), full=True, levels=(5,))
    assert (case.status, case.id.partition("values=")[2]) == ("fail", "past:65504")
    bounded = bare_op(ROW_MINIMUM, "x.amin(-1, True)", spec="inputs: {x: {range: [-6e4, 6e4]}}")
    assert verify_op(bounded, full=True, levels=(5,)).status == "pass"


def test_one_cause_is_reported_once(example, command):
    folder = example("swiglu", "cast(gated, gate.dtype)", "cast(gated, pypto.DT_BF16)")
    code, output = command("verify", folder, "--full", "--levels", "1,2", "--run_mode", "cpu")
    assert (code, output.count("replay:"), output.count("likewise in 1 more case")) == (2, 1, 1)
    assert "SPEC.md claims float16" in output


def test_ties_are_named_and_pass_once_allowed(example, verify_op, first_case):
    backwards = "best, ids = (each.flip(-1)[:, :top_k] for each in torch.sort(logits.float(), stable=True))"
    folder = example("moe_top_k", "best, ids = torch.topk(logits.float(), top_k, dim=-1)", backwards, "{}_golden.py")
    assert verify_op(folder).status == "pass"
    edit(folder / "SPEC.md", ", into: logits", "")
    assert verify_op(folder).status == "pass"

    edit(folder / "SPEC.md", ", kind: indices", "")
    case = first_case(folder, levels=(1,))
    assert case.status == "fail" and "are ties" in "\n".join(case_details(case))
    derived = verify_op(folder, case="L1_typical@T=35,values=offset").operators[0].cases[0]
    assert (derived.status, derived.reason.code, derived.notes) == ("not_run", "ties_not_allowed", [])


@pytest.mark.parametrize("wrong", ["ids[:, :1].expand(-1, top_k).clone()", "ids.roll(1, 1)"])
def test_allowing_ties_allows_no_other_index(example, verify_op, wrong):
    folder = example("moe_top_k", "return weights, ids\n", f"return weights, {wrong}\n")
    assert verify_op(folder, levels=(1,)).status == "fail"
    assert verify_op(folder, case="L0_smoke@values=zeros").status == ("pass" if "roll" in wrong else "fail")


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [("", "", "pass"), ("valid_shape: [3, lens, 64]", "", "fail"), ("(lens[b] + 15) // 16", "lens[b] // 16", "fail")],
)
def test_only_the_valid_shape_of_an_output_is_compared(bare_op, verify_op, old, new, status):
    golden = "def bare_golden(x, lens):\n    return x + 1"
    folder = bare_op(PADDED.replace(old, new), golden, spec=PADDED_SPEC.replace(old, new), input={})
    assert verify_op(folder).status == status


@pytest.mark.parametrize(
    ("hook", "status"),
    [("outputs[:, :1]", "pass"), ("outputs[:, :2].sum(1) + outputs[:, -1]", "fail"), ("inputs['x']", "error")],
)
def test_a_hook_prepares_both_sides_but_cannot_drop_an_output(bare_op, verify_op, hook, status):
    golden = f"def bare_golden(x, lens):\n    return x + 1\ndef prepare_outputs(outputs, inputs):\n    return {hook}"
    folder = bare_op(PADDED, golden, spec=PADDED_SPEC.partition("\noutputs")[0], input={})
    assert verify_op(folder).status == status


def test_an_optional_input_is_also_left_out(bare_op, first_case):
    impl = ROW_MINIMUM.replace("bare_wrapper(x)", "bare_wrapper(x, other)").replace("x.contiguous()", "other.clone()")
    golden = "def bare_golden(x, other):\n    return (x if other is None else other).amin(-1, True)"
    spec = "inputs: {x: {shape: [20, 64]}, other: {shape: [20, 64], optional: true}}"
    case = first_case(bare_op(impl, golden, spec=spec, input={}), full=True, levels=(2,))
    assert (case.status, case.id) == ("error", "only@other=None")


def test_ties_are_broken_alike_before_a_hook_that_allows_any_order(example, verify_op):
    folder = example("moe_top_k", "return weights, ids\n", "return weights.flip(1), ids.flip(1)\n")
    with (folder / "moe_top_k_golden.py").open("a") as golden:
        golden.write("def prepare_outputs(outputs, inputs):\n")
        golden.write("    ids, order = outputs[1].sort()\n    return outputs[0].gather(1, order), ids\n")
    assert verify_op(folder, case=["L1_typical", "L1_typical@values=offset"]).status == "pass"
