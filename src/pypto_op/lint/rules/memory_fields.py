from collections.abc import Iterator

from pypto_op.errors import UserError
from pypto_op.lint.folder import Folder
from pypto_op.lint.rule import Problem, Rule

_STATUS = """\
## Agent status

```yaml
phase: implementation
decomposition_level: L0
module_count: 1
total_complexity: 0.3
active_module: 1
current_staged_file: demo_impl.py
modules_pypto_verified: []
next_mandatory_step: make verify OP=demo
correctness: not_started
optimization: not_started
blockers: []
```
"""

rule = Rule(
    "memory-fields",
    "warning",
    'MEMORY.md keeps the operator\'s state in a YAML block under "Agent status". Without `module_count`, for '
    "instance, the operator counts as a staged one.",
    "Add the fields to the block.",
    bad={"MEMORY.md": _STATUS.replace("module_count: 1\n", "")},
    good={"MEMORY.md": _STATUS},
    fails_on_pypto=False,
    is_convention=True,
)


@rule.on(Folder)
def check(folder: Folder) -> Iterator[Problem]:
    from pypto_op.spec.memory import STATUS, STATUS_FIELDS, Memory

    path = folder.operator.memory
    if not path.is_file():
        return
    try:
        status = Memory(path).status
    except UserError as error:
        yield Problem(str(error), path=path, fix="Fix the file.")
        return
    if missing := [field for field in STATUS_FIELDS if field not in status]:
        yield Problem(f'the block under "{STATUS}" lacks {", ".join(missing)}', path=path)
