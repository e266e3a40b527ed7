import json
import re
import textwrap

import pytest

_HEADER = """\
import pypto
import torch

F32 = pypto.DT_FP32
jit = pypto.frontend.jit


def Rows(dtype=F32, width=64):
    return pypto.Tensor([pypto.DYNAMIC, width], dtype)

"""
# `for start, v in blocks(x):` stands for this. A generator would not do, since PyPTO's new front end cannot follow one.
_BLOCKS = re.compile(r"^( *)for start, v in blocks\((\w+)(?:, (\w+))?\):", re.MULTILINE)
_LOOP = """\
pypto.set_vec_tile_shapes(16, 64)
for i in pypto.loop(({x}.shape[0] + {block} - 1) // {block}):
    start = i * {block}
    rows = ({x}.shape[0] - start).min({block})
    v = pypto.view({x}, [{block}, {x}.shape[1]], [start, 0], valid_shape=[rows, {x}.shape[1]])"""
_WRAPPER = """
def bare_wrapper(x):
    y = torch.empty_like(x)
    kernel(x, y)
    return y
"""


def _loop(match):
    return textwrap.indent(_LOOP.format(x=match[2], block=match[3] or 16), match[1])


@pytest.fixture
def bare_op(tmp_path):
    """A folder with only a golden, an impl and one case in the second form. `golden` is an expression, or a file."""

    def write(impl, golden="x + 1", rows=37, dtype="float32", spec=None, **case):
        folder = tmp_path / "custom/bare"
        folder.mkdir(parents=True, exist_ok=True)
        impl = _HEADER + _BLOCKS.sub(_loop, textwrap.dedent(impl))
        (folder / "bare_impl.py").write_text(impl if "def bare_wrapper" in impl else impl + _WRAPPER)
        golden = textwrap.dedent(golden) if "def " in golden else f"def bare_golden(x):\n    return {golden}\n"
        (folder / "bare_golden.py").write_text(f"import torch\n{golden}")
        case = {"id": "only", "input": {"shape": [rows, 64], "dtype": dtype}, **case}
        (folder / "test_cases.json").write_text(json.dumps({"test_cases": [case]}))
        if spec:
            (folder / "SPEC.md").write_text(f"---\n{spec}\n---\n")
        return folder

    return write


@pytest.fixture
def first_case(verify_op):
    """The first case that did not pass, or else the first."""

    def run(folder, **selection):
        (operator,) = verify_op(folder, **selection).operators
        assert operator.cases, operator.error
        return next((case for case in operator.cases if case.status in ("fail", "error")), operator.cases[0])

    return run
