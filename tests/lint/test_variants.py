"""Each rule phrased less directly, and working code that resembles a violation."""

import pytest
from lint.linting import labels, lint, variants, without_implied

VIOLATIONS, WORKING = variants("violations"), variants("working")


@pytest.mark.parametrize("source", VIOLATIONS.values(), ids=VIOLATIONS)
def test_a_violation_is_found_where_it_is_and_nothing_else(source, tmp_path):
    expected = labels(source)
    findings = without_implied(lint(tmp_path, {"demo_impl.py": source}), {rule for _, rule, _ in expected})
    assert expected
    assert {(found.line, found.rule, found.severity) for found in findings} == expected


@pytest.mark.parametrize("target", ["0.2.0", "master"])
@pytest.mark.parametrize("source", WORKING.values(), ids=WORKING)
def test_working_code_gets_no_finding(source, target, tmp_path):
    assert lint(tmp_path, {"demo_impl.py": source}, target_version=target) == []
