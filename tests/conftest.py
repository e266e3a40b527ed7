"""Fixtures for all tests. Those that verify do so through the public interface, which keeps its worker warm."""

import math
import signal

import pytest

import pypto_op
from pypto_op.cli import progress
from pypto_op.cli.main import main
from pypto_op.scaffold.generate import generate
from pypto_op.verification.runner import Runner

# A suite started in the background inherits an ignored SIGINT, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def runner():
    """CPU mode, for tests that send jobs of their own. It also builds the calculator, before anything is timed."""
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

    def run(*words, entry_point=main):
        capsys.readouterr()
        code = entry_point([str(word) for word in words])
        return code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def new_op(tmp_path):
    """Generate an operator in this test's workspace, and return its folder."""

    def make(kind="reduction", dtype="float32", name="demo"):
        return generate(name, kind, dtype, workspace=tmp_path)

    return make


@pytest.fixture
def verify_op():
    """`pypto_op.verify` on the real PyPTO's interpreter. A case costs about a tenth of a second."""
    return lambda *folders, **options: pypto_op.verify(*folders, **{"run_mode": "cpu", **options})
