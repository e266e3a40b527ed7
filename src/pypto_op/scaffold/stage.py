"""Starting the next stage of an operator, and making the last one its production kernel."""

import contextlib
import itertools
from dataclasses import dataclass
from pathlib import Path

from pypto_op.errors import UserError
from pypto_op.files import shown
from pypto_op.scaffold.interfaces import first_interfaces, with_further_module
from pypto_op.scaffold.journal import finish_interrupted, write_together
from pypto_op.scaffold.render import render
from pypto_op.spec.folder import Operator, Target
from pypto_op.spec.interfaces import read_interfaces
from pypto_op.spec.layout import workspace_root
from pypto_op.spec.memory import STAGED_FILES, Memory, editing
from pypto_op.spec.stage_names import stage_name
from pypto_op.spec.stage_source import difference_from_last_stage, production_form, renamed
from pypto_op.spec.stages import MAX_MODULES, Staging, find_stages, interfaces_file, read_staging
from pypto_op.verification import stage_status
from pypto_op.verification.selection import Selection


@dataclass(frozen=True)
class StartedStage:
    number: int
    module_count: int
    files: list[Path]


@dataclass(frozen=True)
class FinishedStage:
    stage: Target
    changed: bool
    backup: Path | None = None


def start_next(operator: Operator) -> StartedStage:
    """Copy the last stage, or else the operator itself. A stage past `module_count` adds a module."""
    _require_memory(operator)
    resumed = [path for path in finish_interrupted(operator.path) if path != operator.memory]
    if any(path.parent.name == "modules" for path in resumed):
        staging = read_staging(operator)
        return StartedStage(len(staging.stages), staging.module_count, resumed)
    with editing(operator.memory) as memory:
        staging = read_staging(operator)
        number = len(staging.stages) + 1
        if number > MAX_MODULES:
            raise UserError(f"an operator has at most {MAX_MODULES} modules")
        previous = staging.stages.get(number - 1, operator.target)
        if previous.module:
            _require_pass(operator, previous, memory)
        elif find_stages(operator):
            raise UserError(f"stage files exist already; set module_count in {shown(operator.memory)} to use them")
        count = max(staging.module_count, number, _planned_count(operator))
        stage, files = _next_stage(operator, previous, number)
        interfaces = _interfaces(operator, staging, count)
        memory.set_status("decomposition_level", "L1")
        memory.set_status("module_count", count)
        names = ", ".join(f"`{path.relative_to(operator.path).as_posix()}`" for path in files)
        memory.append_note(names, STAGED_FILES)
        stage_status.update_status(operator, Staging(count, {**staging.stages, number: stage}), memory)
        write_together(operator.path, files | interfaces | memory.take_changes())
    return StartedStage(number, count, [*files, *interfaces])


def finish(operator: Operator) -> FinishedStage:
    """Write the last stage as <op>_impl.py. Whatever that file held is kept beside it."""
    _require_memory(operator)
    finish_interrupted(operator.path)
    with editing(operator.memory) as memory:
        staging = read_staging(operator)
        stage = staging.last
        if stage is None:
            done = f"only {len(staging.stages)} of {staging.module_count} stages" if staging.stages else "no stages"
            raise UserError(f"{operator.name} has {done}; `pypto-op stage` starts the next")
        _require_pass(operator, stage, memory)
        with contextlib.suppress(UserError, OSError):  # an impl that is missing or broken is not equal
            if not difference_from_last_stage(operator, staging):
                return FinishedStage(stage, changed=False)
        source = production_form(operator, stage, stage.impl.read_bytes())
        backup = _backup_name(operator.impl) if operator.impl.exists() else None
        files = {backup: operator.impl.read_bytes()} if backup else {}
        kept = f"; the earlier one is {backup.name}" if backup else ""
        memory.append_note(f"Made {stage.name} the production kernel{kept}.")
        memory.set_status("correctness", "golden_ok")
        write_together(operator.path, {**files, operator.impl: source, **memory.take_changes()})
    return FinishedStage(stage, changed=True, backup=backup)


def _planned_count(operator: Operator) -> int:
    """Interfaces that were written ahead of the stages give the count. Otherwise there are at least two modules."""
    path = interfaces_file(operator)
    return len(read_interfaces(path, operator.name).modules) if path.exists() else 2


def _require_memory(operator: Operator) -> None:
    if not operator.memory.exists():
        raise UserError(f"{shown(operator.memory)} is missing, and it records the stages; `pypto-op adopt` writes it")


def _require_pass(operator: Operator, stage: Target, memory: Memory) -> None:
    state = stage_status.state_of(operator, stage, memory)
    if state.state != "passed":
        raise UserError(f"{stage.name} must pass first ({state}). Run: {Selection().command(operator)}")


def _next_stage(operator: Operator, previous: Target, number: int) -> tuple[Target, dict[Path, bytes]]:
    """A stage in the older form, of one file, is followed by another of that form."""
    name = stage_name(operator.name, number)
    folder, is_one_file = operator.path / "modules", previous.impl == previous.golden
    impl, golden = (name, name) if is_one_file else (f"{name}_impl", f"{name}_golden")
    sources = {folder / f"{impl}.py": previous.impl, folder / f"{golden}.py": previous.golden}
    for source in sources.values():
        if not source.is_file():
            raise UserError(f"{shown(source)} is missing, and the first stage starts as a copy of it")
    files = {path: renamed(source.read_bytes(), previous, name) for path, source in sources.items()}
    depth = operator.path.parents.index(root) + 1 if (root := workspace_root(operator.path)) != operator.path else 0
    facts = {"name": name, "depth": depth, "golden": [golden, f"{name}_golden"], "wrapper": [impl, f"{name}_wrapper"]}
    files[folder / f"test_{name}.py"] = render("stage_test.py.jinja", facts).encode()
    # A golden or a script that the user wrote ahead of the kernel is the one to use.
    absent = {path: content for path, content in files.items() if not path.exists() and not path.is_symlink()}
    return Target(name, folder / f"{impl}.py", folder / f"{golden}.py", module=number), absent


def _interfaces(operator: Operator, staging: Staging, count: int) -> dict[Path, bytes]:
    path = interfaces_file(operator)
    if not path.exists():
        return {} if staging.stages else {path: first_interfaces(operator, count).encode()}
    if staging.interfaces and count > staging.module_count:
        return {path: with_further_module(path, staging.interfaces)}
    return {}


def _backup_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.bak{number or ''}") for number in itertools.count())
    return next(name for name in names if not name.exists() and not name.is_symlink())
