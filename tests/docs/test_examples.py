"""The operators under examples/ pass, and the mistakes that people make in them do not."""

import shutil
from pathlib import Path

import pytest
from editing import edit

from pypto_op.lint.linter import Linter
from pypto_op.report.text import case_details

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(tmp_path):
    """A copy, since a verdict is recorded in MEMORY.md."""
    return lambda name: shutil.copytree(EXAMPLES, tmp_path / "custom") / name


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.iterdir() if path.is_dir()))
def test_an_example_passes_in_full_and_lints_clean(name, example, verify_op):
    run = verify_op(example(name), full=True)
    assert run.status == "pass"
    assert sum(case.status == "pass" for case in run.operators[0].cases) >= 25
    assert Linter().lint([EXAMPLES / name]) == []


@pytest.mark.parametrize(
    ("name", "old", "new", "code", "said"),
    [
        (
            "layer_norm",
            "keepdim=True) / N\n        rstd",
            "keepdim=True) / (N - 1)\n        rstd",
            1,
            "factor of 0.9961",
        ),
        ("layer_norm", "return y, mean, rstd", "return y, rstd, mean", 1, "it matches the golden's rstd"),
        ("rope", "load(cos, 1, start", "load(cos, 1, 0", 1, "rows 16 to 99, from block 1 on"),
        ("rope", "pypto.cast(rotated_first, pypto.DT_BF16)", "rotated_first", 2, "requires same dtype"),
        ("quant_int8", "CAST_RINT", "CAST_TRUNC", 1, "only by one: check the rounding mode"),
    ],
)
def test_a_usual_mistake_is_explained(name, old, new, code, said, example, verify_op):
    folder = example(name)
    edit(folder / f"{name}_impl.py", old, new)
    run = verify_op(folder, levels=(1,))
    assert run.exit_code == code
    assert said in "\n".join(case_details(run.operators[0].cases[0]))
