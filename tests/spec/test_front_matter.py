"""SPEC.md reads the same however people save it, or the message names the line."""

import dataclasses

import mdformat
import pytest

from pypto_op.errors import UserError
from pypto_op.scaffold.generate import generate
from pypto_op.spec.design import read_design
from pypto_op.spec.manifest import read_manifest

BLOCKS = """\
---
schema_version: 1
description: "Scales: by *k* <twice>"
tolerance:
  rtol: 1e-6
  atol: 1e-9
  reason: it's exact

inputs:
  x:
    shape: [M, 2*N*K]
    dtype: float16
  k: {shape: []}
outputs:
  y:
    constant: true
default_params:
  min: 3
---

# Title
"""
SAVINGS = {
    "title above": lambda text: f"# Softmax\n\n{text}",
    "comment and rule above": lambda text: f"<!-- mine -->\n\n---\n\nNote: prose\n\n{text}",
    "mdformat": mdformat.text,
    "mdformat twice": lambda text: mdformat.text(mdformat.text(text), options={"wrap": 80}),
    "title above, and mdformat": lambda text: mdformat.text(f"# Softmax\n\n{text}"),
}


def read(path, text):
    path.write_text(text)
    return dataclasses.replace(read_manifest(path), warnings=[])


@pytest.fixture(scope="module", params=["reduction", "matmul", "elementwise"])
def generated(request, tmp_path_factory):
    return generate("demo", request.param, workspace=tmp_path_factory.mktemp("generated"))


@pytest.mark.parametrize("saving", SAVINGS)
def test_it_reads_the_same(tmp_path, generated, saving):
    for text in (BLOCKS, (generated / "SPEC.md").read_text()):
        assert read(tmp_path / "SPEC.md", text) == read(tmp_path / "SPEC.md", SAVINGS[saving](text))
    (tmp_path / "DESIGN.md").write_text(SAVINGS[saving]((generated / "DESIGN.md").read_text()))
    assert read_design(tmp_path / "DESIGN.md") == read_design(generated / "DESIGN.md")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("---\nop_name: a\ntolerance: {rtol:1e-6, atol:1e-9}\n---\n", ":3: 'rtol:1e-6' has no value"),
        ("---\ntolerance:\nrtol: 1e-6\n---\n", ":3: 'rtol' is not read here"),
        ("---\ninputs:\nx: {shape: [4]}\n---\n", ":3: 'x' is not read here"),
        ("---\nop_name: a\ntolerance: {flaot16: {rtol: 1e-6}}\n---\n", ":3: tolerance: unknown key 'flaot16'"),
        ("---\ntolerance: {relative: 1e-6}\n---\n", ":2: tolerance: unknown key 'relative'"),
        ("---\ntolerance: {rtol: , atol: 0}\n---\n", ":2: tolerance: rtol has no value"),
        ("---\nop_name: a\ntolerance: 1e-6\n---\n", ":3: tolerance: Expected `object`"),
        ("---\nop_name: a\n---\ntolerance: {rtol: 1e-6}\n", ":4: tolerance is outside the front matter"),
        ("# A\n\n```yaml\nschema_version: 1\n```\n", ":4: schema_version is outside"),
        ("---\noutputs:\n  y: {rtol: 1e-6}\n---\n", ":2: rtol is not read under 'outputs'"),
        ("---\nprecision: {atol: 1e-6}\n---\n", ":2: atol is not read under 'precision'"),
        ("---\ntolerance:\n\xa0\xa0rtol: 1e-6\n---\n", ":3: '\\xa0\\xa0rtol' is not read here"),
        ("  ---\n  op_name: a\n  ---\n", ":2: op_name is outside"),
        ("+++\nop_name = 'a'\n+++\n", ":2: op_name is outside"),
        ("----\ntolerance:\n  rtol: 1e-6\n----\n", ":2: tolerance is outside"),
        (mdformat.text("---\nop_name: a # mine\ntolerance: {rtol: 1e-6}\n---\n"), ":3: a formatter has rewritten"),
        (mdformat.text("---\nop_name: a\ninputs:\n  - {name: x}\n---\n"), ":3: a formatter has rewritten"),
        (mdformat.text("---\n# mine\nop_name: a\ntolerance: {rtol: 1e-6}\n---\n"), ":3: a formatter has rewritten"),
        (mdformat.text("---\nop_name: a\n# mine\ntolerance: {rtol: 1e-6}\n---\n"), ":3: a formatter has rewritten"),
    ],
)
def test_what_cannot_be_read_for_sure_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=r"SPEC\.md:\d") as refusal:
        read(tmp_path / "SPEC.md", text)
    assert message in str(refusal.value)


def test_prose_between_rules_is_no_front_matter(tmp_path):
    (tmp_path / "SPEC.md").write_text("# A\n\n---\nInputs: two tensors\n\n---\n")
    assert "nothing in it is applied" in read_manifest(tmp_path / "SPEC.md").warnings[0]


def test_a_code_block_below_the_front_matter_is_an_example(tmp_path):
    text = "---\nop_name: a\n---\n```yaml\ntolerance: {rtol: 1}\n```\n"
    assert read(tmp_path / "SPEC.md", text).tolerances.general.rtol is None
