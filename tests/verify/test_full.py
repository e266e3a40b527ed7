"""`--full`. The whole corpus runs as a benchmark; here, one bug for each kind of derived case."""

import json
import shlex

import pytest
from corpus_bugs import BUGS
from corpus_operators import OPERATORS
from editing import edit

pytestmark = pytest.mark.slow

ADD_ONE = """
@jit
def kernel(x: Rows(), y: Rows(), block: int):
    for start, v in blocks(x, block):
        pypto.assemble(v + 1.0, [start, 0], y)

def bare_wrapper(x, block=16):
    y = torch.empty_like(x)
    kernel(x, y, block)
    return y
"""


@pytest.mark.parametrize(
    ("bug", "levels", "caught_by"),
    [
        ("tail dropped", (3,), "round@M=1"),
        ("at most 16 blocks", (4,), "round@M=513"),
        ("key count taken from the queries", (2,), "round@M=1,N=2"),
        ("block size written as a literal", (2,), "block:"),
        ("output buffer cached", (2,), "round@M=1,rerun=fresh_seed"),
        ("variance as E[x^2] - E[x]^2", (5,), "round@M=1,values=offset"),
        ("wrong epsilon", (5,), "round@M=1,values=tiny"),
    ],
)
def test_a_bug_is_caught_shrunk_and_replayed(tmp_path, verify_op, first_case, bug, levels, caught_by):
    folder = BUGS[bug].write(tmp_path)
    assert verify_op(folder).status == "pass"
    case = first_case(folder, full=True, levels=levels)
    assert case.status == "fail"
    assert caught_by in case.id
    words = shlex.split(case.replay)
    assert first_case(folder, case=words[words.index("--case") + 1]).message == case.message


@pytest.mark.parametrize("twin", ["layer norm", "tanh", "quantise", "column sum", "softmax fp16 but for its sum"])
def test_a_correct_kernel_is_never_failed(tmp_path, verify_op, twin):
    assert verify_op(OPERATORS[twin].write(tmp_path), full=True).status == "pass"


def derived_rows(run):
    cases = [case for case in run.operators[0].cases if case.derived and "check=" not in case.id]
    return {case.input_shapes["x"][0] for case in cases if case.status == "pass"}


def test_sizes_come_from_the_traced_block(bare_op, verify_op):
    run = verify_op(bare_op(ADD_ONE.replace("=16", "=24"), rows=48), full=True, levels=(3, 4))
    assert derived_rows(run) == {0, 1, 2, 12, 23, 24, 25, 48, 33 * 24 + 3}


def test_ranges_and_constraints_are_respected(new_op, verify_op):
    folder = new_op()
    edit(folder / "SPEC.md", "[1, 65536]", "[8, 200]")
    edit(folder / "SPEC.md", "N == 128", "N == 128, M % 4 == 0")
    rows = derived_rows(verify_op(folder, full=True, levels=(3, 4)))
    assert {8, 16, 200} <= rows
    assert all(size % 4 == 0 and 8 <= size <= 200 for size in rows)


def test_a_p0_shape_is_given_only_to_cases_that_name_their_dimensions(new_op, verify_op):
    folder = new_op()
    named = {"id": "named", "level": 1, "shape": {"M": 20}}
    literal = {"id": "literal", "level": 1, "input": {"shape": [20, 128], "dtype": "float32"}}
    (folder / "eval/test_cases.json").write_text(json.dumps([named, literal]))
    (operator,) = verify_op(folder, full=True, levels=(1,)).operators
    assert operator.status == "pass", [case.message for case in operator.cases]
    assert [case.id.partition("=")[0] for case in operator.cases if case.derived and case.leaves] == ["named@M"]


def test_what_does_not_apply_is_listed_and_blocks_nothing(bare_op, verify_op):
    impl = ADD_ONE.replace("x, block=16):", "x):\n    assert len(x) % 16 == 0").replace("y, block)", "y, 16)")
    run = verify_op(
        bare_op(impl.replace("v + 1.0", "v / v"), "x / x", rows=32, spec="outputs: {y: {constant: true}}"), full=True
    )
    reasons = {case.id: case.message for case in run.operators[0].cases if case.status == "not_run"}
    assert run.status == "pass"
    assert "no keyword" in reasons["partition invariance"]
    assert "refuses it" in reasons["only@input.0=17"]
    assert "not finite" in reasons["only@values=zeros"]


@pytest.mark.parametrize(
    ("drift", "said"),
    [("(block - 16) * 1e-7", "the default partition"), ("len(calls.append(0) or calls) * 2e-7", "a first call")],
)
def test_differences_within_tolerance_must_still_be_bit_for_bit(bare_op, first_case, drift, said):
    impl = "calls = []\n" + ADD_ONE.replace("v + 1.0", "v + one").replace("block: int", "block: int, one: float")
    case = first_case(bare_op(impl.replace("y, block)", f"y, block, 1 + {drift})")), full=True, levels=(2,))
    assert case.status == "fail"
    assert f"not bit for bit as with {said}" in case.message


DIFFERENCE = """
@jit
def kernel(a: Rows(DT), b: Rows(DT), y: Rows(width=1)):
    for start, v in blocks(a):
        w = pypto.view(b, [16, 64], [start, 0])
        first = pypto.sum(pypto.cast(v, F32) * pypto.cast(v, F32), -1, True)
        second = pypto.sum(pypto.cast(w, F32) * pypto.cast(w, F32), -1, True)
        pypto.assemble(ROUND(first) - ROUND(second), [start, 0], y)

def bare_wrapper(a, b):
    y = torch.empty(len(a), 1)
    kernel(a, b, y)
    return y
"""
DIFFERENCE_GOLDEN = """
def bare_golden(a, b):
    first, second = (x.float().square().sum(-1, keepdim=True) for x in (a, b))
    return first - second
"""


@pytest.mark.parametrize(("dtype", "name"), [("float32", "DT_FP32"), ("bfloat16", "DT_BF16")])
@pytest.mark.parametrize(
    ("rounding", "stressed"), [("x", "pass"), ("pypto.cast(pypto.cast(x, pypto.DT_FP16), F32)", "fail")]
)
def test_cancellation_catches_what_random_inputs_miss(bare_op, verify_op, dtype, name, rounding, stressed):
    impl = f"DT = pypto.{name}\ndef ROUND(x):\n    return {rounding}\n{DIFFERENCE}"
    folder = bare_op(impl, DIFFERENCE_GOLDEN, rows=20, dtype=dtype, rtol=1e-2, atol=0.1)
    (random,) = json.loads((folder / "test_cases.json").read_text())["test_cases"]
    stress = {"target": "output", "expression": "first - second", "relative_gap": 1e-5, "seed": 3}
    crafted = {**random, "id": "L5_cancellation_stress_sums", "cancellation_stress": stress}
    (folder / "test_cases.json").write_text(json.dumps({"test_cases": [random, crafted]}))
    cases = verify_op(folder).operators[0].cases
    assert [case.status for case in cases] == ["pass", stressed]
    assert "within the 1e-05 asked for" in cases[1].notes[0]


@pytest.mark.slow
def test_running_out_of_memory_on_a_smaller_case_is_no_pass(new_op, verify_op):
    folder = new_op()
    hog = "    hog = [bytearray(1 << 26) for _ in range(99 * (len(x) == 2))]\n"
    edit(folder / "demo_impl.py", "    y = torch.empty", f"{hog}    y = torch.empty")
    run = verify_op(folder, full=True, levels=(1, 3), memory=0.6)
    assert [case.id.partition("@")[2] for case in run.operators[0].cases if case.status == "error"] == ["M=2"]


def test_a_fifth_set_of_parameters_is_said_not_to_be_varied(bare_op, verify_op):
    folder = bare_op(ADD_ONE.replace("(x, block=16)", "(x, n, block=16)"), "def bare_golden(x, n):\n    return x + 1")
    cases = [{"id": f"c{n}", "level": 0, "input": {"shape": [5, 64], "dtype": "float32"}, "n": n} for n in range(5)]
    (folder / "test_cases.json").write_text(json.dumps({"test_cases": cases}))
    run = verify_op(folder, full=True, levels=(0,))
    assert [(case.id, case.status) for case in run.operators[0].cases[5:]] == [("c4@...", "not_run")]


@pytest.mark.parametrize(("claimed", "status"), [("float16", "not_run"), ("float32, float16", "error")])
def test_inputs_that_choose_their_own_dtype_cannot_bear_out_a_second_one(bare_op, verify_op, claimed, status):
    folder = bare_op(ADD_ONE, spec=f"supported_dtypes: [{claimed}]")
    (folder / "test_cases.json").write_text('{"test_cases": [{"id": "only"}]}')
    (folder / "test_inputs.py").write_text("import torch\ndef make_inputs(case):\n    return {'x': torch.randn(5, 64)}")
    cases = verify_op(folder, full=True, levels=(1, 2)).operators[0].cases
    (case,) = [case for case in cases if case.id == "only@dtype=float16"]
    assert (case.status, "gives no input the dtype float16" in case.message) == (status, True)
