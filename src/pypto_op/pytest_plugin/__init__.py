"""The pytest plugin's entry point. Every pytest run loads it, so the toolkit is imported only beside an operator."""

from __future__ import annotations

import os
from collections.abc import Iterator

import pytest

EVIDENCE_PROPERTY = "pypto_op_evidence"  # of an item that passed: where its kernel ran


def pytest_addoption(parser: pytest.Parser) -> None:
    # The prefix keeps clear of a --run_mode that a user's conftest.py may add.
    add = parser.getgroup("pypto-op", "PyPTO operators").addoption
    modes = ("auto", "npu", "cpu", "sim")
    add(
        "--pypto-run-mode",
        type=str.lower,
        choices=modes,
        default="auto",
        help="where kernels run; auto is decided on each worker's host",
    )
    add("--pypto-full", action="store_true", help="add an item for each operator's derived cases")
    add(
        "--pypto-chip",
        metavar="A2|A3|A5",
        help="the chip whose rules apply (default: SPEC.md's chips, else this host's, else A2)",
    )
    add("--pypto-strict", action="store_true", help="make each warning about the device an error")
    add("--pypto-wait", action="store_true", help="queue for a chip when all are busy")
    seconds = os.environ.get("PYPTO_OP_TIMEOUT") or None
    add("--pypto-timeout", type=_positive, default=seconds, metavar="SECONDS", help="the time limit for each case")
    add("--pypto-memory", type=_positive, metavar="GIB", help="the memory limit for each case")


def pytest_configure(config: pytest.Config) -> None:
    if getattr(pytest, "version_tuple", None):  # pytest 7 and later; an older one would reject the hooks
        from pypto_op.pytest_plugin.hooks import Hooks

        config.pluginmanager.register(Hooks())


@pytest.fixture
def pypto_interpret(request: pytest.FixtureRequest) -> Iterator[None]:
    """In this test, PyPTO launches compute real values on the CPU."""
    import pypto_op

    option = request.config.getoption
    with pypto_op.interpret(chip=option("--pypto-chip"), strict=option("--pypto-strict")):
        yield


def _positive(text: str) -> float:
    from pypto_op.cli.options import positive

    return positive(float)(text)


_positive.__name__ = "positive number"  # argparse names the type in its complaint
