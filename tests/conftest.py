"""Fixtures that share one import of torch and PyPTO among all the tests of a process."""

import math
import signal

import pytest

from pypto_op.cli import progress
from pypto_op.cli.main import main
from pypto_op.scaffold.generate import generate
from pypto_op.spec.folder import find_operator
from pypto_op.verify.runner import Runner
from pypto_op.verify.selection import Selection
from pypto_op.verify.verdict import verify

# A suite started in the background inherits an ignored SIGINT, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def runner():
    """CPU mode on the real PyPTO. A case costs about a tenth of a second."""
    with Runner("cpu") as shared:
        shared.backend.prepare()
        yield shared


@pytest.fixture(autouse=True)
def no_progress_lines(monkeypatch):
    """They depend on the clock, so a slow machine would change what a command prints."""
    monkeypatch.setattr(progress, "_QUIET_SECONDS", math.inf)


@pytest.fixture
def command(capsys):
    """Run a pypto-op command in this process, and return its exit code and all that it printed."""

    def run(*words):
        code = main([str(word) for word in words])
        return code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def new_op(tmp_path):
    """Generate an operator in this test's workspace, and return its folder."""

    def make(kind="reduction", dtype="float32", name="demo"):
        return generate(name, kind, dtype, workspace=tmp_path)

    return make


@pytest.fixture
def verify_op(runner):
    """Verify a folder, with the fields of a Selection as keywords, and return the RunResult."""
    return lambda folder, **selection: verify(runner, [find_operator(folder)], Selection(**selection))
