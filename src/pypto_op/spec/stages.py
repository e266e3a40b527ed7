"""The stages of a complex operator. Stage 3 is modules 1, 2 and 3 in one kernel."""

import dataclasses
import re
from dataclasses import dataclass, field
from pathlib import Path

from pypto_op.errors import UserError
from pypto_op.files import shown
from pypto_op.spec.folder import Operator, Target
from pypto_op.spec.interfaces import Interfaces, read_interfaces
from pypto_op.spec.memory import Memory
from pypto_op.spec.python_source import python_text
from pypto_op.spec.stage_names import stage_name

MAX_MODULES = 20
NO_COUNT = "module_count is missing from MEMORY.md, so the staged path (L1) is assumed"
_REFERENCES = ("reference", "original", "golden_original", "golden_orig", "golden_ref")


@dataclass(frozen=True)
class Staging:
    """How an operator is divided. One of a single module has no stages."""

    module_count: int
    stages: dict[int, Target] = field(default_factory=dict)  # those that exist so far, in order
    interfaces: Interfaces | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def last(self) -> Target | None:
        """The stage that holds every module, once it exists."""
        return self.stages.get(self.module_count)

    def title(self, number: int) -> str:
        """Such as "module 2 (online_softmax)"."""
        name = self.interfaces.modules[number - 1].name if self.interfaces else ""
        return f"module {number} ({name})" if name else f"module {number}"


def stage_script(stage: Target) -> Path:
    return stage.impl.with_name(f"test_{stage.name}.py")


def interfaces_file(operator: Operator) -> Path:
    return operator.path / "eval" / "module_interfaces.yaml"


def reference_files(operator: Operator) -> list[Path]:
    """The original references that the user keeps beside the normalised golden."""
    candidates = (operator.golden.with_name(f"{operator.name}_{suffix}.py") for suffix in _REFERENCES)
    return [path for path in candidates if path.is_file()]


def find_stages(operator: Operator) -> dict[int, Target]:
    """The stages that have a kernel file, whatever MEMORY.md and the interfaces say."""
    found = {number: _stage(operator, number) for number in range(1, MAX_MODULES + 1)}
    return {number: stage for number, stage in found.items() if stage}


def find_target(
    operator: Operator, *, module: int | None = None, name: str | None = None, impl: Path | None = None
) -> Target:
    """The operator's own kernel, or the stage that ends with `module` or has `name`.

    With `impl`, that file stands in for the kernel, and the wrapper that it defines says which golden judges it.
    """
    if module is None and name is None and impl is None:
        return operator.target
    staging = read_staging(operator)
    count, stages = staging.module_count, list(staging.stages.values())
    found = [operator.target, *reversed(stages)]
    if module is not None:  # an operator without stages is its own last module
        found = [stage for stage in stages if stage.module == module]
        if module == count:
            found.append(operator.target)
        if not found and module < count:
            raise UserError(f"{operator.name} has no stage {module} yet; `pypto-op stage` starts the next")
        if not found:
            raise UserError(f"{operator.name} has no module {module}; its module_count is {count}")
    if name is not None and not (found := [stage for stage in stages if stage.name == name]):
        known = ", ".join(stage.name for stage in stages) or "none"
        raise UserError(f"there is no stage {name}: module_count is {count}, and the stages are: {known}")
    return _defined_in(impl, found) if impl else found[0]


def read_staging(operator: Operator) -> Staging:
    """Read `module_count`, and check that the stage files and the interfaces agree with it."""
    stages, stated = find_stages(operator), stated_count(operator)
    warnings = [NO_COUNT] if stated is None and operator.memory.exists() else []
    if stated == 1:
        return Staging(1, warnings=["module_count is 1, so the stages are not verified"] if stages else [])
    if not stages and stated is None:
        return Staging(1, warnings=warnings)
    path = interfaces_file(operator)
    interfaces = read_interfaces(path, operator.name) if path.exists() else None
    count = stated or (len(interfaces.modules) if interfaces else max(stages))
    if interfaces and len(interfaces.modules) != count:
        raise UserError(f"{shown(path)} has {len(interfaces.modules)} modules, but module_count is {count}")
    _check_sequence(operator, stages, count)
    warnings += interfaces.warnings if interfaces else [f"{shown(path)} is missing, so no contract is checked"]
    warnings += _strays(operator)
    if len(stages) < count:
        warnings.append(f"only {len(stages)} of {count} stages exist; `pypto-op stage` starts the next")
    for number, stage in stages.items():
        boundary = interfaces.boundary(number) if interfaces else []
        stages[number] = dataclasses.replace(stage, outputs=tuple(port.name for port in boundary))
    return Staging(count, stages, interfaces, warnings)


def stated_count(operator: Operator) -> int | None:
    count = Memory(operator.memory).status.get("module_count") if operator.memory.exists() else None
    if count is None:
        return None
    if not re.fullmatch(r"[0-9]{1,2}(\.0)?", str(count).strip()) or not 1 <= float(count) <= MAX_MODULES:
        where = shown(operator.memory)
        raise UserError(f"{where}: module_count must be a whole number from 1 to {MAX_MODULES}, not {count!r}")
    return int(float(count))


def _defined_in(impl: Path, candidates: list[Target]) -> Target:
    text = python_text(impl)  # not parsed, since a syntax error is the kernel's to report
    for pattern in (r"^def {}_wrapper\b", r"\b{}_wrapper\b"):
        for target in candidates:
            if re.search(pattern.format(re.escape(target.name)), text, re.MULTILINE):
                return dataclasses.replace(target, impl=impl.resolve())
    wanted = " or ".join(f"{target.name}_wrapper" for target in candidates)
    raise UserError(f"{shown(impl)} has no function {wanted}")


def _stage(operator: Operator, number: int) -> Target | None:
    name = stage_name(operator.name, number)
    for folder in (operator.path / "modules", operator.path):
        if (impl := folder / f"{name}_impl.py").is_file():
            return Target(name, impl, folder / f"{name}_golden.py", module=number)
        if (both := folder / f"{name}.py").is_file():
            return Target(name, both, both, module=number)
    return None


def _check_sequence(operator: Operator, stages: dict[int, Target], count: int) -> None:
    for position, (number, stage) in enumerate(stages.items(), start=1):
        if number > count:
            raise UserError(f"{shown(stage.impl)} is stage {number}, but module_count is {count}")
        if number != position:
            missing = operator.path / "modules" / f"{stage_name(operator.name, position)}_impl.py"
            raise UserError(f"{shown(missing)} is missing, and stage {number} cannot be verified before it")
        if not stage.golden.is_file():
            raise UserError(f"{shown(stage.golden)} is missing, so nothing can judge stage {number}")


def _strays(operator: Operator) -> list[str]:
    """Warn of files that look like stages, such as <op>_module2_impl.py, and would be passed over."""
    names = {stage_name(operator.name, number) for number in range(1, MAX_MODULES + 1)}
    pattern = re.compile(rf"({re.escape(operator.name)}_module\d+)(_impl)?\.py")
    files = sorted((operator.path / "modules").glob("*.py"))
    strays = [path for path in files if (match := pattern.fullmatch(path.name)) and match[1] not in names]
    return [f"{shown(path)} is not verified: a stage's suffix joins its modules, as in 1, 12, 123" for path in strays]
