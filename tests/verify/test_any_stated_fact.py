"""Any single change to a stated fact of a generated operator changes the verdict, or is refused."""

import copy
import json

import pytest
import yaml
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import pypto_op
from pypto_op.scaffold.generate import generate

KINDS = ("elementwise", "reduction", "matmul")
DTYPES = ("float16", "bfloat16", "int32")


def changes(spec, case):
    """Each is a mapping, one of its keys, and another value for it that the kernel cannot honour."""
    for tensor in [*spec["inputs"].values(), *spec["outputs"].values()]:
        shape = tensor["shape"]
        yield from ((tensor, "dtype", dtype) for dtype in DTYPES)
        yield from ((tensor, "shape", other) for other in ([*shape, 2], shape[1:], [*shape[:-1], 7]))
    for side in ("inputs", "outputs"):
        yield spec[side], "extra", {"shape": [3], "dtype": "float32"}
    yield from ((spec, "supported_dtypes", [dtype]) for dtype in DTYPES)
    yield from ((case, "dtype", dtype) for dtype in DTYPES)
    yield spec, "op_name", "other"
    yield spec, "schema_version", 2
    yield spec, "shape_constraints", [f"{rule}0" for rule in spec["shape_constraints"]]
    yield spec, "dynamic_axes_ranges", {axis: [1000, 2000] for axis in spec["dynamic_axes"]}
    yield spec, "tolerance", {"rtol": 0.5, "atol": 0.5}
    yield spec, "default_params", {"gain": 2}
    yield case, "output", {"shape": [3, 3]}
    yield case, "output", {"dtype": "float16"}
    yield case, "params", {"gain": 2}
    yield case["shape"], "Z", 3


def verdict(folder, spec, case):
    (folder / "SPEC.md").write_text(f"---\n{yaml.safe_dump(spec, sort_keys=False)}---\n")
    (folder / "eval/test_cases.json").write_text(json.dumps([case]))
    (operator,) = pypto_op.verify(folder, run_mode="cpu").operators
    return operator.status, {*operator.notes, *(note for each in operator.cases for note in each.notes)}


@pytest.fixture(scope="module")
def unchanged(tmp_path_factory):
    """For each kind: its folder, its manifest, its first case, and the notes with which that passes."""
    found = {}
    for kind in KINDS:
        folder = generate("demo", kind, workspace=tmp_path_factory.mktemp(kind))
        spec = yaml.safe_load((folder / "SPEC.md").read_text().split("---\n")[1])
        case = json.loads((folder / "eval/test_cases.json").read_text())["test_cases"][0]
        status, notes = verdict(folder, spec, case)
        assert status == "pass"
        found[kind] = folder, spec, case, notes
    return found


@settings(max_examples=25, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
@given(kind=st.sampled_from(KINDS), data=st.data())
def test_no_change_passes_in_silence(unchanged, kind, data):
    folder, spec, case, notes = copy.deepcopy(unchanged[kind])
    mapping, key, value = data.draw(st.sampled_from(list(changes(spec, case))))
    mapping[key] = value
    status, more_notes = verdict(folder, spec, case)
    assert status != "pass" or more_notes - notes
