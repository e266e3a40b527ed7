"""What the rules say would happen does happen, on the real PyPTO."""

import functools
import math
import tempfile
from pathlib import Path

import pytest
from lint.linting import HERE, lint, variants, write
from lint.on_pypto import call_wrapper
from versions import PYPTO, by_version

from pypto_op.lint.rules import RULES
from pypto_op.runtime.backend import Backend

pytestmark = pytest.mark.slow


def errors(files):
    """The rules that give an error for the PyPTO under test."""
    with tempfile.TemporaryDirectory() as folder:
        return {found.rule for found in lint(Path(folder), files, target_version=PYPTO) if found.severity == "error"}


CLAIMING = {
    name: rule for name, rule in RULES.items() if rule.fails_on_pypto and (PYPTO == "0.2.0" or name in errors(rule.bad))
}
# These give plausible numbers, so only a comparison with the good example can show them.
SILENT = {"discarded-result", "python-min-max", "tensor-condition", "torch-compute-in-wrapper"}
SILENT_VARIANTS = {"rebind after a write", "factor ignored", "bare cond", "misspelt loop keyword"}
BROKEN = {
    title: source
    for title, source in variants("violations").items()
    if title not in SILENT_VARIANTS and errors({"demo_impl.py": source}) - SILENT
}
WORKING = variants("working")
# Later versions refuse these, and lint does not foresee it.
LOST_IN_9_1 = {"symbolic slice of fixed length", "dynamic tensor copied whole"}
REFUSED = by_version(
    set(),
    LOST_IN_9_1 | {"input rebound and used"},
    LOST_IN_9_1
    | {"output written by a closure", "output written by code that is not followed"}
    | {"pair unpacked in the body", "loops from a generator"},
)


@pytest.fixture(scope="module")
def backend():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(HERE.parent), prepend=":")
        started = Backend("cpu")
    with started:
        yield started


@pytest.fixture(scope="module")
def run(backend, tmp_path_factory):
    @functools.cache  # many rules have the same good example
    def outcome(source, rows=64):
        (path,) = write(tmp_path_factory.mktemp("program"), {"demo_impl.py": source})
        with backend.using(sanitize=False):
            return backend.run(call_wrapper, str(path), rows)

    return outcome


def is_complete(outcome):
    return outcome.failure is None and not any(map(math.isnan, outcome.value))


@pytest.mark.parametrize("rule", CLAIMING.values(), ids=CLAIMING)
def test_the_good_example_works_and_the_bad_one_does_not(rule, run):
    rows = 70 if "DYNAMIC" in rule.good["demo_impl.py"] else 64
    good, bad = run(rule.good["demo_impl.py"], rows), run(rule.bad["demo_impl.py"], rows)
    assert is_complete(good), good.failure
    assert not is_complete(bad) or bad.value != pytest.approx(good.value, abs=1e-3)


@pytest.mark.parametrize("source", BROKEN.values(), ids=BROKEN)
def test_an_error_means_that_the_program_fails(source, run):
    outcome = run(source)
    assert not is_complete(outcome)
    assert outcome.failure is None or outcome.failure.kind not in ("host", "timeout", "memory")


@pytest.mark.parametrize("title", WORKING)
def test_code_that_gets_no_finding_works(title, run):
    outcome = run(WORKING[title])
    assert is_complete(outcome) == (title not in REFUSED), outcome.failure
