"""The manual's links lead somewhere, and the schemas fit what the toolkit writes."""

import json
import re
import runpy
from pathlib import Path

import jsonschema
import pytest
from editing import edit
from schema_check import validate

from pypto_op.report.formats import as_json
from pypto_op.spec.front_matter import read_document
from pypto_op.spec.text import read_json, read_yaml

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    for readme in ROOT.glob("README*.md"):
        assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme.read_text()] == []


def test_the_reference_is_current():
    expected = runpy.run_path(str(ROOT / "tools/make_reference.py"))["page"]()
    assert (ROOT / "docs/reference.md").read_text() == expected, "run make_reference.py"


def test_the_schemas_are_current():
    expected = runpy.run_path(str(ROOT / "tools/make_schemas.py"))["schemas"]()
    assert {path.name: path.read_text() for path in (ROOT / "schemas").iterdir()} == expected, "run make_schemas.py"


@pytest.mark.parametrize("kind", ["elementwise", "matmul", "attention", "scan"])
def test_generated_files_fit_their_schemas(kind, new_op):
    folder = new_op(kind)
    validate(read_json(folder / "eval/test_cases.json"), "test_cases")
    validate(read_document(folder / "SPEC.md", ()).front_matter, "spec")
    validate(read_document(folder / "DESIGN.md", ()).front_matter, "design")
    if kind in ("attention", "scan"):
        validate(read_yaml(folder / "eval/module_interfaces.yaml"), "module_interfaces")
    if kind == "scan":
        validate(read_yaml(folder / "_debug/snapshot_manifest.yaml"), "snapshot_manifest")


def test_the_built_in_chip_profile_fits_its_schema():
    validate(read_yaml(ROOT / "src/pypto_op/spec/chips/910B1.yaml"), "chip_profile")


@pytest.mark.parametrize("case", [{"level": 1}, {"id": "a", "atol": -1}, {"id": "a", "cancellation_stress": {}}])
def test_a_bad_case_does_not_fit(case):
    with pytest.raises(jsonschema.ValidationError):
        validate({"test_cases": [case]}, "test_cases")


@pytest.mark.parametrize("result", ["weights / row_sum", "weights", "absent"])
def test_a_report_fits_its_schema(result, new_op, verify_op):
    folder = new_op()
    edit(folder / "demo_impl.py", "weights / row_sum", result)
    validate(json.loads(as_json(verify_op(folder, levels=(0,)))), "verify_report")
