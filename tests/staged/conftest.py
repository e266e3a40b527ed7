import functools
import json
import re
import shutil

import pytest
from editing import edit

from pypto_op.scaffold.generate import generate


@pytest.fixture(scope="session")
def workspace_with(tmp_path_factory):
    @functools.cache
    def make(kind, dtype, name):
        workspace = tmp_path_factory.mktemp("generated")
        generate(name, kind, dtype, workspace=workspace)
        return workspace

    return make


@pytest.fixture
def new_op(workspace_with, tmp_path):
    """Copying a workspace is much quicker than rendering it again."""

    def make(kind="reduction", dtype="float32", name="demo"):
        shutil.copytree(workspace_with(kind, dtype, name), tmp_path, dirs_exist_ok=True)
        return tmp_path / "custom" / name

    return make


@pytest.fixture
def small_op(new_op):
    """An operator with only its smallest case, so that verifying every case is quick."""

    def make(kind):
        folder = new_op(kind)
        path = folder / "eval/test_cases.json"
        cases = json.loads(path.read_text())
        path.write_text(json.dumps({**cases, "test_cases": cases["test_cases"][:1]}))
        (folder / "SPEC.md").write_text(re.sub(r"p0_shapes: .*\n", "", (folder / "SPEC.md").read_text()))
        for interfaces in folder.glob("eval/module_interfaces.yaml"):
            edit(interfaces, "seeds: [1, 2]", "seeds: [1]")
        return folder

    return make
