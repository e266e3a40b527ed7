"""What an operator's files say about comparing must reach the comparator."""

import json

import torch
from editing import edit

from pypto_op.spec.tensors import TensorSpec
from pypto_op.worker.inputs.random_values import random_tensor


def test_opcheck_allows_for_the_goldens_noise_as_the_declared_case_does(new_op, verify_op):
    folder = new_op("elementwise")
    edit(folder / "SPEC.md", "tolerance: {rtol: 1.0e-05, atol: 1.0e-05}\n", "")
    edit(folder / "demo_golden.py", "total.to(x.dtype)", "total + 4096 - 4096")
    for case_id in "L0_smoke", "L0_smoke@check=opcheck":
        (case,) = verify_op(folder, case=case_id).operators[0].cases
        assert case.status == "pass", case.message
        assert "golden_noise" in [remark.code for remark in case.remarks]


def test_an_output_that_is_none_lends_its_valid_shape_to_no_other(new_op, verify_op):
    folder = new_op("elementwise")
    edit(folder / "SPEC.md", "y: {shape: [M, N]", "y: {valid_shape: [1, N], shape: [M, N]")
    edit(folder / "demo_golden.py", "return activated.to(x.dtype),", "total[1:] += 1\n    return None,")
    edit(folder / "demo_impl.py", "return y, h", "return None, h")
    (case,) = verify_op(folder, case="L0_smoke").operators[0].cases
    assert case.status == "fail"
    assert [leaf.name for leaf in case.leaves] == ["h"]


def test_a_cancellation_case_has_a_seed_of_its_own(new_op, verify_op):
    folder = new_op("elementwise")
    stress = {"target": "x", "expression": "x - residual", "seed": 3}
    case = {"id": "stressed", "level": 5, "shape": {"M": 5}, "dtype": "float32", "cancellation_stress": stress}
    (folder / "eval/test_cases.json").write_text(json.dumps({"test_cases": [case]}))
    edit(folder / "eval/test_inputs.py", "    return pypto_op", "    assert case['seed'] == 3\n    return pypto_op")
    assert verify_op(folder)


def test_distinct_indices_may_have_a_range_that_no_memory_holds():
    spec = TensorSpec(kind="indices", range=(0, 2**40))
    values = random_tensor([64], torch.int64, spec, {}, "here")
    assert (len(values.unique()), values.min(), values.max()) == (64, 0, 2**40)
