"""What a chip cannot do gets no verdict, with the line, the limit and a legal form."""

import pytest
from editing import edit
from versions import PYPTO, by_version

from pypto_op.errors import UserError
from pypto_op.lint.api import api_for
from pypto_op.spec import device_limits
from pypto_op.spec.device_limits import OperationCall, TensorType


def one_liner(expression, given, gives):
    return f"""
        @jit
        def kernel(x: Rows(pypto.DT_{given}), y: Rows(pypto.DT_{gives})):
            for start, v in blocks(x):
                y[start:, :] = {expression}

        def bare_wrapper(x):
            y = torch.empty(x.shape, dtype=torch.{TORCH[gives]})
            kernel(x, y)
            return y
        """


TORCH = {"FP32": "float32", "FP16": "float16", "BF16": "bfloat16", "INT8": "int8"}
HALF = "pypto.cast(v, pypto.DT_FP16)"
NARROWING = one_liner(HALF, "BF16", "FP16")  # an A5 has this cast


@pytest.mark.parametrize(
    ("given", "gives", "golden", "refused", "words", "legal"),
    [
        ("INT8", "FP32", "x.float()", "pypto.cast(v, F32)", "cast through DT_FP16", f"pypto.cast({HALF}, F32)"),
        ("BF16", "FP16", "x.half()", HALF, "cast through DT_FP32", "pypto.cast(pypto.cast(v, F32), pypto.DT_FP16)"),
        ("INT8", "INT8", "x.relu()", "pypto.relu(v)", "DT_FP16", f"pypto.cast(pypto.relu({HALF}), pypto.DT_INT8)"),
    ],
)
def test_the_legal_form_that_a_finding_gives_passes(bare_op, first_case, given, gives, golden, refused, words, legal):
    folder = bare_op(one_liner(refused, given, gives), golden, dtype=TORCH[given])
    case = first_case(folder)
    assert (case.status, words in case.message) == ("error", True), case.message
    assert refused in (folder / "bare_impl.py").read_text().splitlines()[case.site.line - 1]

    case = first_case(bare_op(one_liner(legal, given, gives), golden, dtype=TORCH[given]))
    assert (case.status, case.findings) == ("pass", []), case.message


@pytest.mark.parametrize(
    ("spec", "flag", "chips", "status"),
    [
        (None, None, ["A2"], "error"),
        ("chips: [A5]", None, ["A5"], "pass"),
        ("chips: [A5, A3]", None, ["A5", "A3"], "error"),
        ("chips: [A2]", "Ascend950", ["A5"], "pass"),
        ("chips: [A5]", "910b", ["A2"], "error"),
    ],
)
def test_the_chip_is_the_flags_or_else_the_specs_or_else_an_a2(bare_op, verify_op, spec, flag, chips, status):
    run = verify_op(bare_op(NARROWING, "x.half()", dtype="bfloat16", spec=spec), chip=flag)
    (target,) = run.operators[0].targets
    assert (run.status, target.chips) == (status, chips), target.cases[0].message
    assert ("--chip" in target.command) == bool(flag)


def test_an_unknown_chip_is_refused(bare_op, verify_op):
    with pytest.raises(UserError, match="there is no chip 'A4'"):
        verify_op(bare_op(NARROWING), chip="A2,A4")


def test_the_report_names_the_rule_and_its_comment_lifts_the_limit(bare_op, command):
    impl = one_liner("pypto.cast(v, F32) + pypto.cast(pypto.sum(v, -1, True), F32) * 0.0", "FP16", "FP32")
    folder = bare_op(impl, "x.float()", dtype="float16")
    code, output = command("verify", folder, "--run_mode", "cpu")
    assert code == 2
    assert "no `sum` on DT_FP16" in output and "cast to DT_FP32 first [unsupported-dtype]" in output
    assert "add `# pypto-op: ignore[unsupported-dtype]`" in output

    edit(folder / "bare_impl.py", "* 0.0", "* 0.0  # pypto-op: ignore[unsupported-dtype]")
    code, output = command("verify", folder, "--run_mode", "cpu")
    assert (code, "[unsupported-dtype]" in output) == (by_version(0, 2, 2), False), output  # later ones check it too


@pytest.mark.parametrize(("rows", "status"), [(16, "pass"), (24, "error")])
def test_a_tile_is_measured_as_it_is_cut_to_the_operand(bare_op, first_case, rows, status):
    impl = f"""
        @jit
        def kernel(x: Rows(width=1024), y: Rows(width=1)):
            for start, v in blocks(x, {rows}):
                pypto.set_vec_tile_shapes(32, 1024)
                y[start:, :] = pypto.sum(v, -1, True)

        def bare_wrapper(x):
            y = torch.empty(len(x), 1)
            kernel(x, y)
            return y
        """
    given = {"shape": [48, 1024], "dtype": "float32"}
    case = first_case(bare_op(impl, "x.sum(-1, True)", input=given, atol=1e-4))
    assert case.status == status, case.message
    assert ("holds 96 KB, and the limit is 80 KB" in case.message) == (status == "error")


def of(dtype, *shape):
    return (TensorType(dtype, shape or None),)


@pytest.mark.parametrize(
    ("call", "chip", "words"),
    [
        (OperationCall("cast", of("FP32"), to_dtype="INT8"), "A3", "cast through DT_FP16"),
        (OperationCall("cast", of("BF16"), to_dtype="INT8"), "A2", "through DT_FP32 and then DT_FP16"),
        (OperationCall("cast", of("BOOL"), to_dtype="FP32"), "A5", "pypto.where"),
        (OperationCall("add", of("INT8")), "A2", "cast to DT_FP16 and then to DT_INT16 first, or say `--chip A5`"),
        (OperationCall("add", of("INT8")), "A5", None),
        (OperationCall("mul", of("INT64")), "A5", "cast to DT_INT32 first"),
        (OperationCall("exp", of("FP32", 2, 2, 2, 2, 8)), "A2", "takes 1 to 4 axes, not 5"),
        (OperationCall("gather", of("FP32"), TensorType("INT16")), "A2", "indices of `gather` cannot be DT_INT16"),
        (OperationCall("argsort", of("FP32", 4, 64), tile=(4, 48)), "A2", "a multiple of 32"),
        (OperationCall("scatter", of("FP32", 32, 8), axis=0, tile=(16, 8)), "A2", "make it at least 32"),
        (OperationCall("scatter", of("FP32", 32, 8), axis=1, tile=(16, 8)), "A2", None),
        (OperationCall("quant_mx", of("FP32")), "A2", "only an A5"),
        (OperationCall("sum", of(None, None, 8), tile=(None, 8)), "A2", None),
    ],
)
def test_each_kind_of_limit(call, chip, words):
    found = [f"{each.problem}; {each.legal_form}" for each in device_limits.violations(call, [chip], PYPTO)]
    assert [words in each for each in found] == ([True] if words else []), found


def test_the_table_names_only_operations_that_pypto_has():
    known = {name for version in ("0.2.0", "master") for name in api_for(version).namespaces["pypto"]}
    assert set(device_limits.operations()) - known == set()
