import json
import re

import pytest
from editing import edit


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
