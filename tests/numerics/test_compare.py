import math

import numpy as np
import pytest
import torch
from detailed_tensor_compare import detailed_tensor_compare, tensor_leaf_pairs
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from pypto_op.worker.numerics.differences import BLOCK_ELEMENTS

NAN, INF = math.nan, math.inf
seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def compare(first, second, **options):
    return detailed_tensor_compare(first, second, "t", verbose=False, **options)


@st.composite
def near_pairs(draw):
    dtype = draw(st.sampled_from([np.float16, np.float32, np.float64, np.complex64]))
    second = draw(arrays.arrays(dtype, arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4)))
    scale = draw(arrays.arrays(np.float64, second.shape, elements=st.sampled_from([1, 1, 1, 1.0003, 1.03, -1, NAN])))
    with np.errstate(all="ignore"):
        return np.asarray(second * scale).astype(dtype), second


@seeded
@given(near_pairs(), st.sampled_from([0, 1e-5, 1.1e-2]), st.sampled_from([0, 1.1e-3]))
def test_the_verdict_is_numpys(pair, rtol, atol):
    wide = [np.asarray(each, np.result_type(each, np.float64)) for each in pair]
    try:
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(*wide, rtol=rtol, atol=atol)
        expected = True
    except AssertionError:
        expected = False
    assert compare(*map(torch.from_numpy, pair), rtol=rtol, atol=atol)["all_close"] is expected


@seeded
@given(st.integers(-(2**63), 2**63 - 1), st.integers(-(2**63), 2**63 - 1), st.integers(0, 3))
def test_integers_are_exact_at_any_size(a, b, atol):
    for other in (b, max(a - 1, -(2**63))):
        assert compare(torch.tensor([a]), torch.tensor([other]), rtol=0.5, atol=atol)["all_close"] is (
            abs(a - other) <= atol
        )


@pytest.mark.parametrize("shape", [(3 * BLOCK_ELEMENTS + 5,), (3, BLOCK_ELEMENTS + 1), (700, 3, 101)])
def test_statistics_hold_across_blocks_and_strides(shape):
    generator = torch.Generator().manual_seed(0)
    second = torch.randn(shape[::-1], generator=generator).permute(*reversed(range(len(shape))))
    first = second + 1e-3 * torch.randn(shape, generator=generator)
    diff = (first.double() - second.double()).abs()
    wrong = (first - second).abs() > 1e-3 + 1e-3 * second.abs()
    result = compare(first, second)
    assert result["out_of_tolerance_count"] == wrong.sum()
    assert torch.equal(result["tolerance_mask"], ~wrong)
    for key, value in {
        "max_diff": diff.max(),
        "mean_diff": diff.mean(),
        "std_diff": diff.std(),
        "mean_out_of_tolerance_diff": diff[wrong].mean(),
        "max_out_of_tolerance_diff": diff[wrong].max(),
        "out_of_tolerance_ratio": wrong.double().mean(),
    }.items():
        assert result[key] == pytest.approx(float(value), rel=1e-4), key
    assert torch.equal(first[result["outlier_indices"]], result["outlier_values1"])
    assert result["outlier_diffs"].tolist() == sorted(result["outlier_diffs"].tolist(), reverse=True)
    assert result.worst(1)[0][0] == tuple(int(axis[0]) for axis in result["outlier_indices"])


@pytest.mark.parametrize(
    ("a", "b", "close"),
    [(NAN, NAN, True), (INF, INF, True), (INF, -INF, False), (INF, 1, False), (NAN, 1, False), (NAN, INF, False)],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float8_e5m2, torch.complex64])
def test_values_that_are_not_finite_in_either_order(a, b, close, dtype):
    a, b = (torch.tensor([float(value), 1.0]).to(dtype) for value in (a, b))
    assert compare(a, b, rtol=INF)["all_close"] is close
    assert compare(b, a, rtol=INF)["all_close"] is close


def test_nans_match_whatever_their_bits_and_are_counted():
    a, b = (torch.tensor([bits], dtype=torch.int16).view(torch.float16) for bits in (0x7FFF, 0x7E00))
    assert compare(a, b)["matching_nan_count"] == 1


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (torch.ones(1), torch.ones(3)),
        (torch.ones(0, 2), torch.ones(0, 3)),
        (torch.ones(2), torch.ones(2).half()),
        (torch.tensor([True]), torch.tensor([False])),
        (torch.tensor([2**64 - 1], dtype=torch.uint64), torch.tensor([0], dtype=torch.uint64)),
        (torch.tensor([3e38]), torch.tensor([-3e38])),
    ],
)
def test_mismatches_are_reported_and_never_raised(a, b):
    result = detailed_tensor_compare(a, b, name="t")
    assert result["all_close"] is False
    assert not result
    assert dict(result).keys() >= {"outlier_indices", "diff_tensor", "shape_match"}


def test_float64_keeps_its_precision():
    one = torch.ones(1, dtype=torch.float64)
    assert not compare(one + 1e-12, one, rtol=0, atol=1e-13)["all_close"]


def test_rtol_scales_the_second_tensor():
    assert compare(torch.tensor(1.0), torch.tensor(2.0), rtol=0.5, atol=0)["all_close"]
    assert not compare(torch.tensor(2.0), torch.tensor(1.0), rtol=0.5, atol=0)["all_close"]


def test_a_clean_result_has_no_outliers():
    assert compare(torch.ones(2), torch.ones(2))["outlier_indices"] is None


def test_leaves_are_paired_by_path():
    assert tensor_leaf_pairs((1, {"a": [2], "b": None}), [3, {"b": None, "a": (4,)}]) == [
        ("output[0]", 1, 3),
        ("output[1]['a'][0]", 2, 4),
    ]


@pytest.mark.parametrize(("actual", "expected"), [((1,), (1, 2)), ({"a": 1}, {"b": 1}), (1, (1,)), (None, 1)])
def test_other_structures_are_refused(actual, expected):
    with pytest.raises(AssertionError, match="but the golden gives"):
        tensor_leaf_pairs(actual, expected)
