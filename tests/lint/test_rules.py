"""The labelled samples, each rule's own examples, and the rules that judge goldens, tests and folders."""

import json
import re
import runpy

import pytest
from editing import edit
from lint.linting import HERE, SAMPLES, labels, lint, rules, without_implied, write

from pypto_op.lint import examples
from pypto_op.lint.api import TABLES, installed_version
from pypto_op.lint.linter import Linter
from pypto_op.lint.rules import RULES
from pypto_op.scaffold.answers import kinds

ROOT = HERE.parents[1]
COMPARISON = "assert_allclose(got, want, rtol=1e-3, atol=1e-3)"
OWN_DEVICE = 'torch.npu.set_device(int(os.environ["TILE_FWK_DEVICE_ID"]))'


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_sample_gets_its_label_and_nothing_else(sample, tmp_path):
    text = sample.read_text()
    expected = {(line, rule) for line, rule, _ in labels(text)}
    findings = without_implied(lint(tmp_path, {sample.name: text}), {rule for _, rule in expected})
    assert {(found.line, found.rule) for found in findings} == expected
    lesser = {"test-compare": "warning"}  # its samples do compare, by a bare threshold
    assert all(found.severity == lesser.get(found.rule, RULES[found.rule].severity) for found in findings)


def test_the_samples_are_all_there():
    counts = [len(labels(sample.read_text())) for sample in SAMPLES]
    assert (sum(counts), counts.count(0)) == (53, 15)


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_a_rule_finds_its_bad_example_and_not_its_good_one(rule, tmp_path):
    is_about_folders = any(subject.__name__ == "Folder" for subject, _, _ in rule.checks)
    for name, files in {"bad": rule.bad, "good": rule.good}.items():
        folder = tmp_path / name / ("custom/demo" if is_about_folders else "")
        write(folder, {"SPEC.md": ""} if is_about_folders else {})
        findings = lint(folder, files, extend_select=(rule.name,))
        own = [found.severity for found in findings if found.rule == rule.name]
        assert set(own) == ({rule.severity} if name == "bad" else set())
    assert is_about_folders or findings == []


def test_the_rule_list_is_current():
    generated = runpy.run_path(str(ROOT / "tools/make_lint_docs.py"))["page"]()
    assert (ROOT / "docs/lint-rules.md").read_text() == generated, "run tools/make_lint_docs.py"


def test_the_api_table_is_that_of_the_installed_pypto():
    generated = runpy.run_path(str(ROOT / "tools/make_api_table.py"))["table"]()
    assert json.loads((TABLES / f"{installed_version()}.json").read_text()) == generated, "run tools/make_api_table.py"
    assert not {"torch", "sys", "List"} & generated["pypto"].keys()


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("kind", kinds())
def test_a_generated_operator_has_no_finding(kind, dtype, new_op, tmp_path):
    new_op(kind, dtype)
    assert Linter().lint([tmp_path]) == []
    assert Linter({"target_version": "master"}).lint([tmp_path]) == []


@pytest.mark.parametrize(("target", "lines"), [("0.2.0", 2), ("9.1.0", 1), ("master", 0)])
def test_pypto_9_1_replaces_pythons_min_only_in_a_kernels_own_body(target, lines, tmp_path):
    source = """
import pypto
def least(a, b):
    return min(a, b)
@pypto.frontend.jit
def kernel(x: pypto.Tensor([pypto.DYNAMIC, 64], pypto.DT_FP32)):
    min(x.shape[0], 16)
    least(x.shape[0], 16)
"""
    assert rules(lint(tmp_path, {"a.py": source}, target_version=target)).count("python-min-max") == lines


def test_a_later_target_drops_only_the_old_front_ends_rules(tmp_path):
    for rule in RULES.values():
        if rule.fails_on_pypto:
            findings = lint(tmp_path, rule.bad, target_version="master")
            is_dropped = rule.old_front_end_only or rule.name in ("symbolic-as-python", "invalid-vec-tile")
            assert (rule.name in rules(findings)) != (is_dropped or rule.name == "bad-call"), rule.name


@pytest.mark.parametrize(
    ("target", "expected"), [("0.2.0", ["unknown-api"]), ("0.2.1", []), ("9.1", []), ("v9.2.0-b1", [])]
)
def test_later_targets_have_more_functions(target, expected, tmp_path):
    assert rules(lint(tmp_path, examples.impl("out[:] = pypto.tanh(x)"), target_version=target)) == expected


def test_postponed_annotations_are_an_error_only_on_the_old_front_end(tmp_path):
    files = {"demo_impl.py": "from __future__ import annotations\n" + examples.impl()["demo_impl.py"]}
    assert [(found.line, found.rule) for found in lint(tmp_path, files)] == [(1, "tensor-annotation")]
    assert lint(tmp_path, files, target_version="master") == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (COMPARISON, "assert torch.allclose(got, want)", ["test-compare"]),
        (COMPARISON, "worst = float(abs(got - want).max()); assert 1e-3 > worst", ["test-compare"]),
        (COMPARISON, "assert torch.sub(got, want).abs().mean().item() <= 1e-3", ["test-compare"]),
        (COMPARISON, "print(got, want)", ["test-compare"]),
        (COMPARISON, "assert torch.equal(got, want)", []),
        (COMPARISON, "assert int((got != want).sum()) == 0", []),
        (COMPARISON, f"{COMPARISON}; assert got.shape[0] - rows < 1", []),
        (COMPARISON, f"{COMPARISON}; print((got - want).abs().max())", []),
        (COMPARISON, "loose = dict(rtol=2**-3); assert_allclose(got, want, **loose)", ["test-tolerance"]),
        (COMPARISON, "assert_allclose(got, want, 1e-3, 0.1)", ["test-tolerance"]),
        (COMPARISON, "assert_allclose(got, want, rtol=3e-3, atol=3e-3)", []),
        (COMPARISON, "assert_allclose(got.bfloat16().cpu().numpy(), want)", ["bf16-to-numpy"]),
        (COMPARISON, "assert_allclose(got.to(dtype=torch.bfloat16).to(torch.float32).numpy(), want)", []),
        (
            "x = torch.randn(rows, 64)",
            "x = torch.randn(rows, 64, dtype=torch.bfloat16); x[0].numpy()",
            ["bf16-to-numpy"],
        ),
        (OWN_DEVICE, 'torch.empty(1, device="npu:0")', ["test-device-id"]),
        (OWN_DEVICE, f"{OWN_DEVICE}; torch.npu.set_device(1)", ["test-device-id"]),
        ('print("[PRECISION_PASS]")', "pass  # [PRECISION_PASS]", ["test-structure"]),
        ("sys.exit(1)", "sys.exit(0)", ["test-structure"]),
        ("sys.exit(1)", "raise", []),
        ("        sys.exit(1)\n    print(", '    else:\n        return print("[PRECISION_PASS]")\n    sys.exit(', []),
        ("torch.manual_seed(0)", "pass", ["test-structure"]),
        ("test_demo_l1", "test_demo_level1", []),
        ("from demo_golden import demo_golden", "def demo_golden(x): return x", ["layer-mixing"]),
        ("from demo_golden import demo_golden", "import demo_golden as g; demo_golden = g.demo_golden", []),
        ("def compare(", "from pypto.frontend import jit\n@jit\ndef own(): pass\ndef compare(", ["layer-mixing"]),
    ],
)
def test_test_scripts(old, new, expected, tmp_path):
    assert old in examples.script()["test_demo.py"]
    assert rules(lint(tmp_path, examples.script(old, new))) == expected


@pytest.mark.parametrize(
    ("imports", "expression", "expected"),
    [
        ("from numpy import tanh\nimport torch", "torch.tensor(tanh(x.numpy()))", ["golden-not-torch"]),
        ("import numpy\nimport torch", "torch.as_tensor(numpy.asarray(x) * 2.0)", ["golden-not-torch"]),
        ("import torch\nfrom scipy import special", "torch.from_numpy(special.erf(x))", ["golden-not-torch"]),
        ("import numpy as np", "x / np.sqrt(x.shape[-1]) * np.pi", []),
        ("from pypto import frontend", "x + 1.0", ["layer-mixing"]),
        ("from . import demo_impl", "x + 1.0", ["layer-mixing"]),
    ],
)
def test_goldens(imports, expression, expected, tmp_path):
    assert rules(lint(tmp_path, examples.golden(expression, imports))) == expected


def test_conventions_leave_other_projects_alone(tmp_path):
    kernel = examples.impl(wrapper="return torch.relu(x)")["demo_impl.py"].replace("demo_wrapper", "run")
    files = {
        "demo_impl.py": kernel,
        "library_impl.py": "import pypto\ndef double(t: pypto.Tensor):\n    return t * 2.0\n",
        "attention_golden.py": "import numpy as np\nimport pypto\ndef softmax(x):\n    return np.exp(x)\n",
        "test_demo.py": f"{kernel}\nfrom demo_impl import run\nassert torch.allclose(run(1), run(1))\n",
    }
    assert lint(tmp_path, files) == []
    in_workspace = lint(tmp_path / "custom/demo", files)
    assert {"missing-entry-point", "layer-mixing", "test-compare"} <= set(rules(in_workspace))
    assert not any("library" in found.path for found in in_workspace)


def test_a_kernel_may_come_from_another_module(tmp_path):
    source = "from kernels import demo_kernel\ndef demo_wrapper(x):\n    demo_kernel(x, x)\n    return x\n"
    assert lint(tmp_path, {"demo_impl.py": source}) == []


@pytest.mark.parametrize(
    "handler",
    ["except ModuleNotFoundError:", "except Exception:", "except:", "except ImportError:\n    print('no PyPTO')"],
)
def test_a_guarded_import_of_pypto_hides_nothing(handler, tmp_path):
    guarded = f"try:\n    import pypto\n{handler}\n    pypto = None\n"
    files = examples.edited(RULES["discarded-result"].bad, "import pypto\n", guarded)
    assert rules(lint(tmp_path, files)) == ["discarded-result"]


def test_an_assignment_under_match_reaches_the_next_iteration(tmp_path):
    helper = """
def grow(x):
    rows = 0
    for step in range(20):
        if step > 0:
            pypto.set_vec_tile_shapes(rows, 64)
            x = x + 1.0
        match step:
            case 0:
                rows = 8
    return x"""
    assert lint(tmp_path, examples.impl("out[:] = grow(x)", before=helper)) == []


def test_an_imported_helper_may_set_tiles_and_write(tmp_path):
    files = examples.impl("finish(x, out)", "y = x + 1.0", tile="", before="from common import finish")
    assert lint(tmp_path, files) == []


@pytest.mark.parametrize(
    ("name", "old", "new", "rule", "words"),
    [
        ("demo_impl.py", "    bias: torch.Tensor,\n", "", "signature-mismatch", "no parameter `bias`"),
        ("demo_impl.py", "block: int = 32", "block: int", "signature-mismatch", "needs `block`"),
        ("SPEC.md", "  bias:", "  offset:", "signature-mismatch", "no parameter `offset`"),
        ("SPEC.md", "op_name: demo", "op_name: [", "signature-mismatch", "not valid YAML"),
        ("demo_impl.py", "vec_tile_m: int = 16", "vec_tile_m: int = 8", "design-drift", "[8, 64]"),
        ("demo_impl.py", "cube_tile_m: int = 32", "cube_tile_m: int = 16", "design-drift", "cube tile"),
        ("DESIGN.md", "dynamic_axes: [M]", "dynamic_axes: []", "design-drift", "0 dynamic axes"),
        ("DESIGN.md", "[[16, 64]]", "[[16, 64], [4, 4]]", "design-drift", "does not use"),
        ("MEMORY.md", "module_count: 1\n", "", "memory-fields", "module_count"),
        ("MEMORY.md", "blockers: []", "blockers: [", "memory-fields", "not valid YAML"),
        ("README.md", "## 性能 / Performance", "", "readme-sections", "performance"),
    ],
)
def test_a_folder_is_checked_through_any_of_its_files(name, old, new, rule, words, new_op):
    folder = new_op("matmul")
    edit(folder / name, old, new)
    findings = Linter().lint([folder / "README.md"])
    assert set(rules(findings)) == {rule}
    assert words in findings[0].message


def test_work_in_progress_gets_only_warnings(tmp_path):
    findings = lint(tmp_path / "custom/demo", examples.golden())
    assert {(found.rule, found.severity) for found in findings} == {("missing-file", "warning")}
    assert {re.sub(".*/demo/", "", found.path) for found in findings} >= {"demo_impl.py", "eval/test_cases.json"}


def test_the_new_front_end_stores_a_rebound_output(tmp_path):
    assert lint(tmp_path, RULES["output-rebind"].bad, target_version="master") == []
