import pytest
import torch

from pypto_op.report import sentences
from pypto_op.spec.fields import StatedTolerance
from pypto_op.spec.manifest import Manifest
from pypto_op.spec.tensors import TensorSpec
from pypto_op.spec.variations import VALUE_PATTERNS
from pypto_op.worker.inputs.extremes import apply_pattern
from pypto_op.worker.numerics.compare import Comparison
from pypto_op.worker.numerics.diagnosis import diagnose
from pypto_op.worker.numerics.tolerance import Leniency, Policy, Tolerance


def normal(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape)))


@pytest.mark.parametrize(
    ("dtype", "size"), [(torch.float32, 1e-5), (torch.float16, 1e-3), (torch.bfloat16, 8e-3), (torch.int8, 0)]
)
def test_defaults_follow_the_output_dtype(dtype, size):
    assert Policy([]).tolerance(dtype) == Tolerance(size, size)


def test_the_nearest_statement_wins_and_zero_is_a_statement():
    assert Policy([StatedTolerance(atol=0), StatedTolerance(0.1, 0.2)]).tolerance(torch.float32) == Tolerance(0.1, 0)


def test_a_quantised_outputs_atol_does_not_reach_its_scale():
    policy = Policy([StatedTolerance(0, 1)], quantises=True)
    assert (policy.tolerance(torch.int8), policy.tolerance(torch.float32)) == (Tolerance(0, 1), Tolerance(0, 1e-5))


def test_a_sum_that_is_small_by_chance_keeps_the_usual_scale():
    golden, by_chance = torch.tensor([1e-3]), Leniency(None, growth=1e-2)
    assert (
        Policy([StatedTolerance(1e-3, 1e-3)], basis="shape").judge(golden + 1e-4, golden, lambda: by_chance).comparison
    )


def test_low_precision_matmul_gets_more_room():
    assert Policy([], [torch.float16], multiplies_matrices=True).tolerance(torch.float32) == Tolerance(1e-2, 1e-2)


@pytest.mark.parametrize("factor", [0, 0.8, 1.05])
def test_a_tolerance_that_passes_zeros_gives_way(factor):
    golden = normal(4, 32768).softmax(-1)
    judgement = Policy([StatedTolerance(3e-3, 3e-3)]).judge(golden * factor, golden)
    assert not judgement.comparison.all_close
    assert judgement.remarks[0].code == "passes_zeros"


def test_a_huge_rtol_gives_way_too():
    assert not Policy([StatedTolerance(0.5, 0)]).judge(normal(64) * 0.8, normal(64)).comparison.all_close


def test_noise_never_loosens_what_the_author_stated():
    noisy = Leniency(torch.ones(64))
    assert not Policy([StatedTolerance(1e-3, 1e-3)]).judge(normal(64) + 0.01, normal(64), lambda: noisy).comparison


def test_one_unstable_element_does_not_excuse_the_others():
    noise = torch.zeros(64).index_fill(0, torch.tensor(0), 1)
    assert not Policy([], basis="shape").judge(normal(64) + 0.5, normal(64), lambda: Leniency(noise)).comparison


@pytest.mark.parametrize("pattern", VALUE_PATTERNS)
def test_patterns_keep_indices_masks_structure_and_ranges(pattern):
    kept = {
        "rows": torch.arange(8),
        "bias": (normal(8, 8) > 0) * -1e9,
        "window": normal(8, 8).masked_fill(normal(8, 8) > 0, -torch.inf),
        "variance": normal(8, 8).abs() + 0.1,
        "keys": torch.nn.functional.normalize(normal(8, 8), dim=-1),
    }
    inputs = {"x": normal(8, 9), "gate": normal(8, 7).tanh(), "y": normal(8, 6), **kept}
    changed = apply_pattern(pattern, inputs, Manifest(inputs={"gate": TensorSpec(range=(-1, 1))}))
    assert not torch.equal(changed["x"], inputs["x"])
    assert changed["gate"].abs().max() <= 1
    assert all(changed[name] is value for name, value in kept.items())


def with_rows(tensor, rows, value):
    return tensor.index_fill(0, torch.tensor(rows), value)


@pytest.mark.parametrize(
    ("wrong", "sentence"),
    [
        (lambda g: g * 0.8, "all off by a factor of 0.8"),
        (lambda g: g + 0.25, "all off by +0.25"),
        (lambda g: -g, "opposite sign"),
        (lambda g: g.T, "transposed"),
        (lambda g: g.roll(1, 0), "shifted by 1 along axis 0"),
        (lambda g: g * torch.linspace(2, 3, 37)[:, None], "each row by a factor of its own"),
        (lambda g: with_rows(g, [32, 33, 34, 35, 36], 0), "rows 32 to 36, the last block, are zero"),
        (lambda g: with_rows(g, [5], torch.nan), "row 5 is NaN or infinite"),
        (lambda g: with_rows(g, [0, 16, 32], 9), "rows 0, 16, ... 32, one in every 16, are wrong"),
        (lambda g: g.half().float(), "fp16 rounding"),
    ],
)
def test_the_diagnosis_names_the_pattern(wrong, sentence):
    golden = normal(37, 37)
    assert sentence in " ".join(
        map(sentences.sentence, diagnose(Comparison(wrong(golden), golden, 1e-5, 1e-5), None, {37: [16]}))
    )


def test_one_step_of_the_format_is_called_rounding():
    golden = normal(64).bfloat16()
    next_up = (golden.view(torch.int16) + 1).view(torch.bfloat16)
    assert "within one bf16 step" in sentences.sentence(diagnose(Comparison(next_up, golden, 0, 0), None, {})[0])
