"""Evidence describes the run that happened, and MEMORY.md reads the same however it is formatted."""

import re
import shutil
import subprocess
import sys

import pytest
from editing import edit

from pypto_op.errors import UserError
from pypto_op.spec.folder import Operator, all_operators
from pypto_op.spec.memory import Memory, editing
from pypto_op.verification.changes import changed_operators
from pypto_op.verification.stage_status import state_of

HELPERS = {
    "relative import": (
        "from common import SCALE",
        {"common/__init__.py": "from .consts import SCALE\n", "common/consts.py": "SCALE = 1.0\n"},
    ),
    "parent package": (
        "from common.consts import SCALE",
        {"common/consts.py": "from . import SCALE\n", "common/__init__.py": "SCALE = 1.0\n"},
    ),
    "sys.path": (
        "import sys\nsys.path.insert(0, '{root}/lib')\nfrom consts import SCALE",
        {"lib/consts.py": "SCALE = 1.0\n"},
    ),
    "opened to update": ("SCALE = float(open('{root}/scale', 'r+').read())", {"scale": "1.0"}),
    "importlib": ("import importlib\nSCALE = importlib.import_module('consts').SCALE", {"consts.py": "SCALE = 1.0\n"}),
    "json": ("import json\nSCALE = json.load(open('{root}/配置 (a|b).json'))", {"配置 (a|b).json": "1.0"}),
}


def state(folder):
    operator = Operator("demo", folder)
    return state_of(operator, operator.target, Memory(operator.memory)).state


@pytest.fixture
def folder(new_op):
    made = new_op()
    (made / "eval/test_cases.json").write_text('[{"id": "a", "shape": {"M": 32}}, {"id": "b", "shape": {"M": 20}}]')
    return made


@pytest.mark.parametrize("is_recorded", [True, False])
@pytest.mark.parametrize("way", HELPERS)
def test_an_edit_to_anything_loaded_is_noticed(folder, verify_op, tmp_path, way, is_recorded):
    lines, files = HELPERS[way]
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    edit(folder / "demo_impl.py", "N = 128", f"{lines.format(root=tmp_path)}\nN = 128")
    if is_recorded:
        assert verify_op(folder)
        assert state(folder) == "passed"
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "start"]):
        subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@t", *words], cwd=tmp_path, check=True)
    (tmp_path / "unused.py").write_text("")
    assert not changed_operators(all_operators(tmp_path), "HEAD")

    edit(tmp_path / list(files)[-1], "1.0", "2.0")
    assert state(folder) == ("stale" if is_recorded else "unverified")
    assert changed_operators(all_operators(tmp_path), "HEAD")


def test_what_is_never_loaded_or_is_only_written_is_no_evidence(folder, verify_op):
    (folder / "plots.py").write_text("")
    edit(folder / "demo_impl.py", "N = 128", f"N = 128\nopen('{folder}/log', 'a+').write('.')\nif not N: import plots")
    assert verify_op(folder)
    (folder / "plots.py").write_text("A = 1")
    assert state(folder) == "passed"


@pytest.mark.parametrize(
    ("old", "new"), [("y: {shape: [M, N]", "y: {shape: [M, 1]"), ("op_name", "chips: A5\nop_name")]
)
def test_another_claim_in_the_manifest_needs_another_run(folder, verify_op, old, new):
    assert verify_op(folder)
    edit(folder / "SPEC.md", "## Formula", "## The formula")
    assert state(folder) == "passed"
    edit(folder / "SPEC.md", old, new)
    assert state(folder) == "stale"


@pytest.mark.parametrize("is_undone", [False, True])
def test_a_save_during_the_run_voids_it(folder, verify_op, is_undone):
    impl = folder / "demo_impl.py"
    right = impl.read_text()
    edit(impl, "(m + block - 1) // block", "m // block")
    wrong = impl.read_text()
    saves = {1: right, 2: wrong if is_undone else right}
    run = verify_op(folder, jobs=1, on_progress=lambda done, _: impl.write_text(saves.get(done, wrong)))
    assert "was saved during the run" in run.operators[0].error
    assert not Memory(folder / "MEMORY.md").log_rows()


@pytest.mark.slow
def test_a_pass_of_another_file_is_no_evidence(folder):
    shutil.copy(folder / "demo_impl.py", folder / "demo_v2.py")
    edit(folder / "test_demo.py", "from demo_impl", "from demo_v2")
    edit(folder / "demo_impl.py", "weights / row_sum", "weights * row_sum")
    done = subprocess.run([sys.executable, folder / "test_demo.py"], capture_output=True, text=True, check=True)
    assert "so this is no evidence for" in done.stdout
    assert (state(folder), Memory(folder / "MEMORY.md").status["correctness"]) == ("unverified", "golden_ok")


def _indented(pattern, indent):
    return lambda text: re.sub(pattern, lambda found: re.sub(r"(?m)^(?=.)", indent, found[0]), text)


FORMATS = {
    "aligned table": lambda text: text.replace(" | ", "    | "),
    "tight table": lambda text: text.replace(" | ", "|"),
    "no outer bars": lambda text: re.sub(r"(?m)^\| ?(.*?) ?\|$", r"\1", text),
    "indented table": _indented(r"(?m)(^\|.*\n)+", "    "),
    "indented yaml": _indented(r"(?s)(?<=```yaml\n).*?(?=```)", "  "),
    "quoted keys": lambda text: text.replace("\ncorrectness:", '\n"correctness":'),
    "underlined headings": lambda text: re.sub(r"(?m)^## (.*)$", r"\1\n-----", text),
    "escaped underscores": lambda text: text.replace("| demo_impl", "| demo\\_impl"),
}


@pytest.mark.parametrize("style", FORMATS)
def test_a_formatter_changes_nothing(folder, verify_op, style):
    memory = folder / "MEMORY.md"
    assert verify_op(folder)
    formatted = FORMATS[style](memory.read_text())
    assert formatted != memory.read_text()
    memory.write_text(formatted)
    assert state(folder) == "passed"
    assert verify_op(folder)
    assert memory.read_text() == formatted

    edit(folder / "demo_impl.py", "weights / row_sum", "weights * row_sum")
    assert verify_op(folder).status == "fail"
    assert (state(folder), Memory(memory).status["correctness"]) == ("failed", "golden_ok")
    assert len(Memory(memory).log_rows()) == 2


def test_what_could_not_be_read_back_is_not_written(tmp_path):
    text = "## Agent status\n\n```yaml\n{phase: a, correctness: b}\n```\n"
    (tmp_path / "MEMORY.md").write_text(text)
    with pytest.raises(UserError, match="cannot set correctness"), editing(tmp_path / "MEMORY.md") as memory:
        memory.set_status("correctness", "cpu_ok")
    assert (tmp_path / "MEMORY.md").read_text() == text


def test_inputs_that_each_case_saves_and_loads_void_nothing(folder, verify_op):
    lines = ["import torch", "def make_inputs(case):", f"    path = '{folder}/x.pt'"]
    lines += ["    torch.save(torch.randn(case['shape']['M'], 128), path)", "    return {'x': torch.load(path)}"]
    (folder / "eval/test_inputs.py").write_text("\n".join(lines))
    assert verify_op(folder, jobs=1)
