"""What commit 2eb728a wrote keeps working.

The archive is a workspace that it made with cookiecutter and `new`, and then ran `verify --all`, `bench`, `bisect` and
the snapshot generator in. Never write it again with a later version.
"""

import ast
import json
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from editing import edit
from schema_check import checked
from template.machines import CHECKOUT, PASS, Machine, contents, pin_of

from pypto_op.files import cache_dir

OPERATORS = ("softmax", "residual", "delta")
REPORTS = ("verify", "bench", "bisect")
RELEASED_NAMES = (
    "pypto_op:__version__",
    "pypto_op.cli.main:main",
    "pypto_op.cli.script:check",
    "pypto_op.cli.script:main",
    "pypto_op.cli.adversarial:main",
    "pypto_op.cli.snapshot:validate_main",
    "pypto_op.cli.snapshot:generate_main",
    "pypto_op.cli.snapshot:bisect_main",
    "pypto_op.pytest_plugin:pytest_configure",
    "detailed_tensor_compare:detailed_tensor_compare",
    "detailed_tensor_compare:tensor_leaf_pairs",
)


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    subprocess.run(["tar", "-xzf", Path(__file__).with_name("workspace-2eb728a.tar.gz"), "-C", tmp_path], check=True)
    monkeypatch.chdir(tmp_path / "workspace")
    return tmp_path / "workspace"


def keys(data, path=""):
    """Every key of a JSON document, with the keys that lead to it."""
    if isinstance(data, list):
        return {key for item in data for key in keys(item, path)}
    items = data.items() if isinstance(data, dict) else ()
    return {each for key, value in items for each in (f"{path}.{key}", *keys(value, f"{path}.{key}"))}


@pytest.mark.parametrize("name", RELEASED_NAMES)
def test_a_released_name_is_importable(name):
    assert pkgutil.resolve_name(name)


def test_all_that_its_files_import_from_the_toolkit_is_importable(workspace):
    nodes = [node for path in workspace.rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    imports = {ast.unparse(node) for node in nodes if isinstance(node, ast.ImportFrom) and "pypto_op" in node.module}
    assert len(imports) == 2
    subprocess.run([sys.executable, "-c", "\n".join([*imports, "_buffers.supplied, _buffers.use"])], check=True)


@pytest.mark.parametrize("op", OPERATORS)
def test_its_evidence_is_current(workspace, command, op):
    status = command("status", op)[1]
    assert f"{op}_impl.py: passed in cpu mode" in status
    assert "stale" not in status and "not checked yet" not in status


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("delta_impl.py", "EPS = 1e-6", "EPS = 1e-5"),
        ("SPEC.md", "range: [-8, 0]", "range: [-9, 0]"),
        ("SPEC.md", "atol: 1.0e-05", "atol: 1.0e-04"),
        ("SPEC.md", "range: [0, 1]", "range: [0, 1], inplace: true"),
    ],
)
def test_an_edit_makes_its_evidence_stale(workspace, command, file, old, new):
    edit(workspace / "custom/delta" / file, old, new)
    assert "delta_impl.py: stale" in command("status", "delta")[1]


@pytest.mark.slow
def test_it_verifies_as_it_did_and_gains_no_row(workspace, command):
    before, released = contents(workspace / "custom"), json.loads((workspace / "reports/verify.json").read_text())
    code, said = command("verify", "--all", "--json", "reports/verify.json", "--junit", "reports/verify.xml")
    assert (code, PASS in said, "note:" in said.replace("note: L5_cancellation", "")) == (0, True, False)
    assert contents(workspace / "custom") == before
    report = checked((workspace / "reports/verify.json").read_text(), "verify_report")
    assert keys(released) <= keys(report)
    evidence = [[each["evidence"] for op in run["operators"] for each in op["subjects"]] for run in (released, report)]
    assert evidence[0] == evidence[1]


@pytest.mark.slow
def test_its_reports_open_and_keep_their_keys(workspace, command):
    reports = {name: checked((workspace / f"reports/{name}.json").read_text(), f"{name}_report") for name in REPORTS}
    assert "L1_typical" in command("bench", "--from", "reports/bench.json")[1]
    assert command("bisect", "softmax", "--json", "reports/bisect.json")[0] == 0
    assert keys(reports["bisect"]) <= keys(json.loads((workspace / "reports/bisect.json").read_text()))


@pytest.mark.slow
def test_its_own_makefile_updates_it(workspace, tmp_path):
    machine = Machine.with_python(sys.executable, tmp_path / "home", cache_dir())
    edit(workspace / "Makefile", "Verify, then time", "Our words")
    operators = contents(workspace / "custom")
    machine.run("make", "update", f"TO={CHECKOUT}", cwd=workspace)

    assert "github.com" not in pin_of(workspace)["source"]
    assert "Our words" in (workspace / "Makefile").read_text()
    assert not list(workspace.rglob("*.new")) and contents(workspace / "custom") == operators
    assert PASS in machine.run("python", "custom/softmax/test_softmax.py", "L0_smoke", cwd=workspace).stdout
    assert "no drift" in machine.run("bash", "custom/delta/_debug/run_snapshot_bisect.sh", cwd=workspace).stdout

    # An older test script must find its way into the environment that the workspace sets up.
    bare = shutil.which("python3", path=str(Path(sys.executable).resolve().parent))
    listing = machine.where(PYPTO_OP_PYTHON=sys.executable).run(
        bare, "custom/softmax/test_softmax.py", "--list", cwd=workspace
    )
    assert "L1_typical" in listing.stdout
