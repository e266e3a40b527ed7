import pytest
import torch

import pypto_op

X = torch.linspace(-2, 2, 37 * 8).reshape(37, 8)


def with_tail(value):
    return torch.cat([X[:32], torch.full((5, 8), value)])


@pytest.mark.parametrize(
    ("actual", "expected", "options"),
    [
        (X + 5e-6, X, {}),
        ((X * 1.003).bfloat16(), X.bfloat16(), {}),
        ({"y": [X, None]}, {"y": (X, None)}, {}),
        (X * 1.001, X, {"rtol": 2e-3}),
        (X.clone().requires_grad_(), X, {}),
    ],
)
def test_what_is_close_passes(actual, expected, options):
    assert pypto_op.assert_close(actual, expected, **options) is None


@pytest.mark.parametrize(
    ("actual", "expected", "options", "said"),
    [
        (with_tail(0.0), X, {}, "rows 32 to 36 are zero"),
        (with_tail(torch.nan), X, {}, "NaN or infinite"),
        (X * 1.001, X, {}, "off by a factor of 1.001"),
        (X[:1], X, {}, "the shapes differ"),
        (X.half(), X, {}, "the dtypes differ"),
        (torch.zeros_like(X), X * 1e-4, {"atol": 1e-3}, "would pass all zeros"),
        (X.int() + 1, X.int(), {"rtol": 1.0}, "only by one"),
        ((X, X), (X, -X), {}, r"output\[1\]"),
        ((X,), (X, X), {}, "a sequence of 1"),
        (None, None, {}, "nothing was compared"),
    ],
)
def test_what_is_not_is_explained(actual, expected, options, said):
    with pytest.raises(AssertionError, match=said):
        pypto_op.assert_close(actual, expected, **options)
