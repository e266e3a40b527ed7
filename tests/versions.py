"""The PyPTO under test is whichever this Python imports. Where the versions differ, a test says what each does."""

from pypto_op.lint.api import installed_version

PYPTO = installed_version()


def by_version(on_0_2, on_9_1, on_master):
    return {"0.2.0": on_0_2, "9.1.0": on_9_1, "master": on_master}[PYPTO]
