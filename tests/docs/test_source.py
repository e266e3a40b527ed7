"""Rules for the source that no linter checks."""

import ast
import re
from collections import Counter
from pathlib import Path

from pypto_op.report.sentences import WORDING

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "src/pypto_op"


def test_no_two_classes_have_one_name():
    names = Counter(
        name for path in PACKAGE.rglob("*.py") for name in re.findall(r"(?m)^class (\w+)", path.read_text())
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_each_reason_has_a_wording_and_each_wording_a_use():
    texts = [path.read_text() for path in PACKAGE.rglob("*.py") if path.name != "sentences.py"]
    given = {code for text in texts for code in re.findall(r'Reason(?:\.of)?\(\s*"(\w+)"', text)}
    assert len(given) > 30 and given <= WORDING.keys()
    assert [code for code in WORDING if not any(f'"{code}"' in text for text in texts)] == []


def test_the_architecture_page_names_calls_that_exist():
    trace = (ROOT / "docs/architecture.md").read_text().partition("## One case")[2].partition("\n## ")[0]
    calls = re.findall(r"(?m)^\|[^|]*\| `([\w.]+)` \|", trace)
    assert len(calls) > 10
    for call in calls:
        parts = call.split(".")
        depth = next(n for n in range(1, len(parts)) if PACKAGE.joinpath(*parts[:n]).with_suffix(".py").exists())
        node = ast.parse(PACKAGE.joinpath(*parts[:depth]).with_suffix(".py").read_text())
        for name in parts[depth:]:
            (node,) = [child for child in node.body if getattr(child, "name", "") == name]
