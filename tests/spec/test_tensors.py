"""What SPEC.md can say of an input or an output."""

import pytest
import torch

from pypto_op.errors import UserError
from pypto_op.spec.cases import read_case
from pypto_op.spec.manifest import read_manifest
from pypto_op.spec.variations import Variation, find_case
from pypto_op.worker.inputs.random_values import breach_of_kind, random_tensor
from pypto_op.worker.numerics.tolerance import Policy, Tolerance, stated_for

DTYPES = """
inputs:
  x: {dtype: [fp32, fp16]}
  w: {dtype: Same as x}
  scale: {dtype: fp32}
outputs: {y: {dtype: same as w}, q: {dtype: int8}}
"""


@pytest.fixture
def manifest(tmp_path):
    def read(text):
        (tmp_path / "SPEC.md").write_text(f"---\n{text}\n---\n")
        return read_manifest(tmp_path / "SPEC.md")

    return read


def case(**keys):
    return read_case({"id": "c", **keys}, "cases", 0, (), {})


def test_a_comment_may_stand_among_names(manifest):
    found = manifest("inputs: {_note: mine, _x: {shape: [M]}}\ndynamic_axes_ranges: {_note: mine, M: [1, 9]}")
    assert (list(found.inputs), list(found.dynamic_axes_ranges)) == (["_x"], ["M"])


def test_a_dtype_follows_the_case_only_where_spec_says_so(manifest):
    found = manifest(DTYPES)
    tensors = found.inputs | found.outputs
    dtypes = [found.dtype_of(name, spec, {"*": "float16"}) for name, spec in tensors.items()]
    assert dtypes == ["float16", "float16", "float32", "float16", "int8"]
    assert found.claimed_dtypes == ["float32", "float16"]


@pytest.mark.parametrize(
    ("stated", "output", "dtype", "tolerance"),
    [
        ("{rtol: 1e-4, atol: 1e-4, fp16: {atol: 2e-3}}", "y", "float32", (1e-4, 1e-4)),
        ("{rtol: 1e-4, atol: 1e-4, fp16: {atol: 2e-3}}", "y", "float16", (1e-3, 2e-3)),
        ("{fp16: {rtol: 1e-4, atol: 1e-4}}", "y", "float16", (1e-4, 1e-4)),
        ("{y: {fp16: {atol: 3e-3}}, fp16: {atol: 2e-3}}", "y", "float16", (1e-3, 3e-3)),
        ("{fp16: {y: {atol: 3e-3}}}", "y", "float32", (1e-5, 1e-5)),
        ("{q: {atol: 1}}", "q", "int8", (0, 1)),
        ("{int8: {atol: 1}}", "q", "int8", (0, 1)),
        ("{q: {atol: 1}}", "y", "float32", (1e-5, 1e-5)),
    ],
)
def test_the_nearest_tolerance_applies(manifest, stated, output, dtype, tolerance):
    variation = Variation(dtypes={"*": dtype} if dtype == "float16" else {})
    found = stated_for(manifest(f"{DTYPES}tolerance: {stated}"), case(dtype="fp32"), variation, output, dtype)
    assert Policy(found).tolerance(getattr(torch, dtype)) == Tolerance(*tolerance)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("inputs: {n: {kind: lenghts}}", "Did you mean 'lengths'"),
        ("inputs: [{name: x, dtype: fp16}, {name: x}]", "'x' is listed twice"),
        ("inputs: {n: {kind: lengths}}", "need an integer dtype and a range"),
        ("inputs: {x: {dtype: fp32, range: [0, N]}}", "only an input of an integer dtype"),
        ("inputs: {x: {dtype: same as y}}", "no input 'y'"),
        ("inputs: {x: {dtype: same as x}}", "leads back"),
        ("inputs: {x: {valid_shape: [n]}}", "inplace: true"),
        ("outputs: {y: {kind: mask}}", "only kind of output"),
        ("outputs: {y: {kind: indices, into: x}}", "no input 'x'"),
        ("outputs: {y: {dtype: [fp16, bf16]}}", "same as x"),
        ("outputs: {scale: {}}\ntolerance: {scales: {atol: 1}}", "Did you mean 'scale'"),
        ("tolerance: {rtol: 0, atol: 0, fp16: 1e-3}", "expected bounds"),
    ],
)
def test_a_slip_is_refused_by_name(manifest, text, said):
    with pytest.raises(UserError, match=said):
        manifest(text)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("count", [2, 3, 12])
@pytest.mark.parametrize("kind", ["lengths", "offsets", "indices", "mask"])
def test_random_inputs_are_of_their_kind(manifest, kind, count, seed):
    high = count + seed if kind == "indices" else 2 * seed + 1
    spec = manifest(f"inputs: {{n: {{kind: {kind}, dtype: int32, range: [0, N - 1]}}}}").inputs["n"]
    torch.manual_seed(seed)
    values = random_tensor([count], torch.int32, spec, {"N": high + 1}, "")
    assert breach_of_kind(values, spec, (0, high)) is None
    assert 0 <= values.min() <= values.max() <= high
    assert kind == "lengths" or {0, high} <= set(values.tolist())


@pytest.mark.parametrize(
    "variation",
    [
        Variation({"M": 0}, dtypes={"*": "float16", "n": "int64"}),
        Variation(elements={"n": (0, 1, 64)}, scalars={"bias": None, "eps": 1e-06, "causal": True}),
        Variation(values="past:-1e+09", layouts={"*": "strided", "n": "transposed"}),
    ],
)
def test_a_derived_id_reads_back(variation):
    declared = case(shape={"M": 5})
    assert find_case(variation.case_id(declared), [declared], "op", ["n", "bias", "eps", "causal"]) == (
        declared,
        variation,
    )
