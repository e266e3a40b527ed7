"""Files as people save them, and as they mistype them."""

import json

import pytest

from pypto_op.errors import UserError
from pypto_op.spec.cases import read_cases
from pypto_op.spec.expressions import evaluate
from pypto_op.spec.manifest import read_manifest
from pypto_op.spec.memory import LOG_COLUMNS, Memory, editing
from pypto_op.spec.python_source import joined_as_utf_8
from pypto_op.spec.text import read_text
from pypto_op.spec.variations import Variation

SAVINGS = {
    "plain": lambda text: text.encode(),
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "gbk": lambda text: text.encode("gbk"),
}
SPEC = """\
---
Schema_Version: 1
op_name: 算子
supported_dtypes: FP16, torch.bfloat16
Tolerance: {ATOL: 1e-3, rtol: "2E-3"}
dynamic_axes: M
dynamic_axes_ranges: {M: [1, 1e3]}
shape_constraints: 'N = 128; M % 2 == 0 (pairs); K in (16, 32); 任意'
inputs:
  - {name: x, shape: "[M, 2*N]", dtype: Half, value_range: [-1, 1]}
---
"""
MEMORY = """\
# 记录

## Agent Status

```yaml
Phase: 实现   # mine
Correctness: not_started  # 备注
blockers:
  - none
```

## Per-module verification log

| when | module | file | tensors | rtol | atol | all_close | key statistics | command |
| 昨天 | 1 | a.py | y | 0 | 0 | false | - | - |

我的笔记, with no last newline"""


@pytest.fixture
def saved(tmp_path):
    def save(content, name="test_cases.json"):
        if isinstance(content, dict):
            content = json.dumps({"test_cases": [{"id": "a", **content}]})
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("saving", SAVINGS)
def test_cases_read_the_same_however_saved(saved, saving):
    text = """{"Test_Cases": [
      {"ID": "中文", "Level": "L2", "Shape": {"M": "64", "x": "M, 2*M", "_why": "注释"},
       "DTYPE": "FP16", "ATOL": "1e-3"},
      {"id": "L0_first", "shape": {"M": 1}, "dtype": {"Default": "bf16", "rows": "Int64"}, "rtol": 0}]}"""
    first, second = read_cases(saved(SAVINGS[saving](text)))
    assert (first.level, first.inputs.dtypes, first.tolerance.rtol) == (0, {"*": "bfloat16", "rows": "int64"}, 0)
    assert (second.id, second.dims, second.inputs.shapes) == ("中文", {"M": 64}, {"x": ["M", "2 * M"]})
    assert (second.tolerance.atol, second.plain["dtype"], second.plain["shape"]["M"]) == (1e-3, "float16", 64)


@pytest.mark.parametrize(
    ("given", "shapes", "values"),
    [
        ({"shape": [2, 3], "dtype": "fp16"}, {"*": [2, 3]}, {}),
        ({"x_shape": [2, 3], "w_shape": [3], "dtype": "fp16"}, {"x": [2, 3], "w": [3]}, {}),
        ({"x": {"Shape": [2], "dtype": "half"}, "k": {"value": 4}}, {"x": [2]}, {"k": 4}),
    ],
)
def test_the_second_form(saved, given, shapes, values):
    (case,) = read_cases(saved({"input": given, "eps": "1e-5"}), vocabulary={"eps"})
    assert (case.inputs.shapes, case.inputs.values) == (shapes, {**values, "eps": 1e-5})
    assert set(case.inputs.dtypes.values()) == {"float16"}


def test_make_inputs_gets_the_spelling_that_it_uses(saved):
    (case,) = read_cases(saved({"dtype": "BFloat16"}), vocabulary={"fp32", "bf16"})
    assert case.plain["dtype"] == "bf16"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"atoll": 1}, "case 'a': unknown key 'atoll'. Did you mean 'atol'?"),
        ({"esp": 1}, "Did you mean 'eps'?"),
        ({"dtype": "flaot16"}, "Did you mean 'float16'?"),
        ({"atol": -1}, "atol: Expected `float` >= 0"),
        ({"atol": "tight"}, "atol: Expected `float"),
        ({"rtol": float("nan")}, "rtol"),
        ({"level": 9}, "a level is 0 to 5"),
        ({"shape": {"M": -1}}, "shape.M"),
        ({"shape": {"M": 2.5}}, "shape.M"),
        ({"shape": {"M": 2, "x": ["N"]}}, "unknown name 'N'"),
        ({"shape": {"x": [1 << 20, 1 << 20]}}, "past the limit"),
        ({"input": {"x": {"shap": [1]}}}, "Did you mean 'shape'?"),
        ({"input": {"shap": [1], "dtype": "fp32"}}, "Did you mean 'shape'?"),
        ({"cancellation_stress": {"expression": "a - b", "relative_gpa": 1}}, "Did you mean 'relative_gap'?"),
        ('{"test_case": []}', "Did you mean 'test_cases'?"),
        ('{"test_cases": [{"id": 1}, {"id": "1"}]}', "two cases have the id '1'"),
        ('{"test_cases": [{"id": 1, "atol": 0, "atol": 1}]}', "given twice"),
        ('{"test_cases": [{"id": 1},\n]}', "test_cases.json:2:1: not valid JSON: remove the comma"),
        ('// mine\n{"test_cases": []}', "it has no comments"),
        (" ", "the file is empty"),
        ('{"schema_version": 2, "test_cases": []}', "schema_version is 2"),
        ("[" * 100_000, "nested deeper than the limit"),
        (b" " * (5 << 20), "larger than the limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_in_the_cases_is_named(saved, content, message):
    with pytest.raises(UserError, match=r"test_cases\.json") as refusal:
        read_cases(saved(content), vocabulary={"eps"})
    assert message in str(refusal.value)


def test_a_whole_number_may_have_a_point(saved):
    assert read_cases(saved({"input": {"shape": [4.0, "128"]}}))[0].inputs.shapes == {"*": [4, 128]}


def test_a_null_shape_gets_the_fixed_dimensions(saved):
    assert read_cases(saved({"shape": None}), fixed={"N": 8})[0].plain["shape"] == {"N": 8}


def test_a_derived_case_changes_keys_in_any_letter_case(saved):
    (case,) = read_cases(saved({"input": {"x_Shape": [2, 3], "x_DType": "fp32"}}))
    varied = Variation({"x.0": 9}, dtypes={"x": "float16"}).apply(case)
    assert varied.plain["input"] == {"x_Shape": [9, 3], "x_DType": "float16"}


def test_a_foreign_key_is_reported(saved):
    assert "nothing reads the key 'owner'" in read_cases(saved({"owner": "me"}))[0].warnings[0]


@pytest.mark.parametrize("saving", SAVINGS)
def test_the_manifest_reads_the_same_however_saved(saved, saving):
    manifest = read_manifest(saved(SAVINGS[saving](SPEC), "SPEC.md"))
    assert (manifest.op_name, manifest.supported_dtypes) == ("算子", ["float16", "bfloat16"])
    assert (manifest.tolerances.general.atol, manifest.tolerances.general.rtol) == (1e-3, 2e-3)
    x = manifest.inputs["x"]
    assert (x.shape, x.dtype, x.range) == (["M", "2 * N"], "float16", (-1, 1))
    good = {"M": 2, "N": 128, "K": 16}
    assert manifest.admits(good)
    assert not any(manifest.admits({**good, **bad}) for bad in ({"M": 3}, {"M": 2000}, {"N": 1}, {"K": 17}))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tolerence: {atol: 1}", "Did you mean 'tolerance'?"),
        ("tolerance: {atoll: 1}", "tolerance: unknown key 'atoll'"),
        ("dynamic_axes_ranges: {M: [9, 1]}", "dynamic_axes_ranges.M"),
        ("inputs: {x: {inplaec: true}}", "Did you mean 'inplace'?"),
        ("a: !!bool x", "not valid YAML"),
        ("a: b: c", "SPEC.md:2: not valid YAML"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)), "limit"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_in_the_manifest_is_named(saved, line, message):
    with pytest.raises(UserError, match=r"SPEC\.md") as refusal:
        read_manifest(saved(f"---\n{line}\n---\n", "SPEC.md"))
    assert message in str(refusal.value)


@pytest.mark.parametrize("text", ["__import__('os')", "M.__class__", "9 ** 9 ** 9", "'a' * 9", "[M] * 9", "1 / 0"])
def test_expressions_are_not_code(text):
    with pytest.raises(UserError):
        evaluate(text, {"M": 1}, "here")


@pytest.mark.parametrize("saving", SAVINGS)
def test_memory_keeps_every_byte_of_the_users_text(saved, saving):
    path = saved(SAVINGS[saving](MEMORY), "MEMORY.md")
    with editing(path) as memory:
        memory.set_status("correctness", "cpu_ok")
        memory.append_row(dict.fromkeys(LOG_COLUMNS, "a|b"))
    row = "| " + " | ".join(["a\\|b"] * 9) + " |\n"
    assert path.read_bytes() == SAVINGS[saving](MEMORY.replace("not_started", "cpu_ok").replace("- |\n", f"- |\n{row}"))
    assert Memory(path).status["phase"] == "实现"


def test_memory_gains_the_sections_that_it_lacks(saved):
    path = saved("notes", "MEMORY.md")
    with editing(path) as memory:
        memory.set_status("correctness", "cpu_ok")
        memory.append_row(dict.fromkeys(LOG_COLUMNS, "x"))
    assert (Memory(path).status, len(Memory(path).log_rows())) == ({"correctness": "cpu_ok"}, 1)
    assert path.read_text().startswith("notes\n")


@pytest.mark.parametrize("text", ["#\n#n1 Ωμ ±", ":eé×md", "）从x\n", ""])
def test_short_utf_8_is_not_taken_for_gbk(saved, text):
    assert read_text(saved(text.encode(), "notes.md")) == text


def test_a_copy_replaces_a_declared_encoding_and_no_other_comment():
    lines = [b"# Positional encoding", b"  # -*- coding: gbk -*-", b"# coding: by me"]
    assert joined_as_utf_8(lines) == b"# Positional encoding\n# coding: utf-8\n# coding: by me"


@pytest.mark.parametrize(
    ("written", "families", "unknown"),
    [
        ("[A3, a2]", ("A3", "A2"), None),
        ("Atlas 800T A2/A3", ("A2", "A3"), None),
        ("[Ascend910B3, Ascend 950PR, 910B]", ("A2", "A5"), None),
        ("950", ("A5",), None),
        ("A2, 310P", ("A2",), "'310P'"),
    ],
)
def test_chips_by_family_or_by_name(saved, written, families, unknown):
    manifest = read_manifest(saved(f"---\nchips: {written}\n---\n", "SPEC.md"))
    assert manifest.chips == families
    assert [unknown in warning for warning in manifest.warnings] == ([True] if unknown else [])
