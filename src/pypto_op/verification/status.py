"""An operator's status report, and the criteria by which it is done. Nothing here runs the operator."""

import ast
import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pypto_op.errors import UserError
from pypto_op.files import shown
from pypto_op.spec.folder import Operator, Target
from pypto_op.spec.interfaces import Port
from pypto_op.spec.python_source import read_source
from pypto_op.spec.signature import signature_of
from pypto_op.spec.stage_names import stage_name
from pypto_op.spec.stage_source import difference_from_last_stage
from pypto_op.spec.stages import (
    Staging,
    find_stages,
    interfaces_file,
    read_staging,
    reference_files,
    stage_script,
    stated_count,
)
from pypto_op.verification import stage_status
from pypto_op.verification.goldens import goldens_hash, has_several
from pypto_op.verification.selection import Selection


@dataclass(frozen=True)
class StatusReport:
    sections: dict[str, list[str]]
    unmet: list[str]


def status_report(operator: Operator) -> StatusReport:
    facts = _Facts(operator)
    sections = {
        "Golden summary": facts.golden_summary(),
        "Module map": facts.module_map(),
        "Status of each module": facts.module_status(),
        "Frozen checkpoints": facts.frozen(),
        "Architecture decision": facts.architecture(),
        "Integrated result": facts.integrated(),
        "Optimisation status": facts.optimisation(),
        "Known limits": facts.prose("Known limit") or ["None recorded."],
        "Command to run": [Selection().command(operator, "npu")],
    }
    return StatusReport(sections, list(facts.unmet()))


class _Facts:
    def __init__(self, operator: Operator) -> None:
        self.operator, self.memory = operator, stage_status.read_memory(operator)
        self.status = self.memory.status if self.memory else {}
        self.fault = ""
        try:
            self.staging = read_staging(operator)
        except UserError as error:  # a folder in disorder needs its report the most
            stages = find_stages(operator)
            self.staging, self.fault = Staging(max([stated_count(operator) or 1, *stages]), stages), str(error)
        self.is_staged = self.staging.module_count > 1
        self.numbers = range(1, self.staging.module_count + 1)
        self.states = {number: self._state_of(stage) for number, stage in self.staging.stages.items()}
        self.production = self._state_of(operator.target)

    def golden_summary(self) -> list[str]:
        operator, manifest = self.operator, self.operator.manifest
        lines = [f"{shown(operator.golden)}: {_summary_of(operator)}"]
        for label, tensors in (("Inputs", manifest.inputs), ("Outputs", manifest.outputs)):
            described = [str(Port.of(name, spec)) for name, spec in tensors.items()]
            lines += [f"{label}: {', '.join(described)}"] if described else []
        if has_several(operator, self.staging):
            others = [path.name for path in reference_files(operator)] + ["the stages' goldens"] * self.is_staged
            lines.append(f"Agreement with {' and '.join(others)}: {self._disagreement() or 'checked'}")
        return lines

    def module_map(self) -> list[str]:
        if not self.is_staged:
            return [f"One module: {shown(self.operator.impl)}"]
        if not self.staging.interfaces:
            return [f"module {number}: {stage_name(self.operator.name, number)}" for number in self.numbers]
        return [
            f"{self.staging.title(number)}: {', '.join(port.name for port in module.inputs)} -> "
            f"{', '.join(map(str, module.outputs))}. {module.description}".strip()
            for number, module in enumerate(self.staging.interfaces.modules, start=1)
        ]

    def module_status(self) -> list[str]:
        if not self.is_staged:
            return [f"module 1: {self.production}"]
        return [f"{self.staging.title(number)}: {self.states.get(number, 'not started')}" for number in self.numbers]

    def frozen(self) -> list[str]:
        files = [(self.staging.stages[number].impl, each) for number, each in self.states.items()]
        files.append((self.operator.impl, self.production))
        return [f"{path.name}: {each.evidence}" for path, each in files if each.state == "passed"] or ["None."]

    def architecture(self) -> list[str]:
        path = f"Staged (L1), in {len(self.numbers)} modules" if self.is_staged else "One module (L0)"
        complexity = self.status.get("total_complexity")
        return [path + (f"; complexity {complexity}." if complexity else "."), *self.prose("Module decomposition")]

    def integrated(self) -> list[str]:
        lines = [f"{shown(self.operator.impl)}: {self.production}"]
        if self.production.state == "passed" and self.production.mode == "cpu":
            lines.append("This is CPU evidence; not yet run on an NPU.")
        return lines

    def optimisation(self) -> list[str]:
        target = self.operator.manifest.perf_target
        return [str(self.status.get("optimization") or "not_started"), *([f"Target: {target}"] if target else [])]

    def prose(self, title: str) -> list[str]:
        """A section of MEMORY.md, without its tables, headings and comments."""
        text = re.sub(r"<!--.*?-->", "", self._section(title), flags=re.DOTALL)
        lines = [line.strip().removeprefix("- ") for line in text.splitlines()]
        return [line for line in lines if line.strip("-") and line[0] not in "|#"]

    def unmet(self) -> Iterator[str]:
        if self.fault:
            yield f"The stages are in order: {self.fault}"
        if problem := self._disagreement():
            yield f"The goldens agree: {problem}"
        if problem := self._undocumented():
            yield f"The decomposition and its reason are recorded: {problem}"
        for target in [*self.staging.stages.values(), self.operator.target]:
            if problem := _not_one_kernel(target):
                yield f"{target.impl.name} is one jit kernel: {problem}"
        if self.is_staged:
            yield from self._unmet_by_stages()
        if (self.production.state, self.production.mode) != ("passed", "npu"):
            so_far = "it has passed only on the CPU" if self.production.state == "passed" else self.production
            yield f"{self.operator.impl.name} passes on an NPU, on every output: {so_far}"
        if blockers := self.status.get("blockers"):
            yield f"Nothing blocks it: {'; '.join(map(str, blockers)) if isinstance(blockers, list) else blockers}"

    def _unmet_by_stages(self) -> Iterator[str]:
        if not interfaces_file(self.operator).exists():
            yield f"The contracts are recorded: {shown(interfaces_file(self.operator))} is missing"
        for number in self.numbers:
            stage = self.staging.stages.get(number)
            if stage is None:
                yield f"Every stage is present: {stage_name(self.operator.name, number)} is missing"
                continue
            if stage.impl != stage.golden and not stage_script(stage).exists():
                yield f"Every stage is present: {shown(stage_script(stage))} is missing"
            if self.states[number].state != "passed":
                yield f"Every stage has passed and is logged: {stage.name}: {self.states[number]}"
        with contextlib.suppress(UserError, OSError):  # a file that cannot be read is listed already
            if self.staging.last and (difference := difference_from_last_stage(self.operator, self.staging)):
                yield f"The last stage equals the impl: {difference}"

    def _disagreement(self) -> str:
        if not has_several(self.operator, self.staging):
            return ""
        recorded = self.status.get(stage_status.GOLDENS_KEY)
        if recorded == stage_status.DISAGREE:
            return "the last check failed"
        if recorded != goldens_hash(self.operator, self.staging):
            return "stale: a golden, the interfaces or the cases have changed" if recorded else "not checked yet"
        return "the last stage's golden does not exist yet" if self.is_staged and not self.staging.last else ""

    def _undocumented(self) -> str:
        if self.memory is None:
            return "there is no MEMORY.md; `pypto-op adopt` writes one"
        rows = [line for line in self._section("Module decomposition").splitlines() if re.match(r"\s*\|.*\w", line)]
        if self.is_staged and len(rows) - 1 < len(self.numbers):
            return f"the table under 'Module decomposition' in MEMORY.md needs {len(self.numbers)} rows"
        reasons = [re.sub(r"(?i)rationale|\W", "", line) for line in self.prose("Module decomposition")]
        return "" if any(reasons) else "MEMORY.md gives no rationale under 'Module decomposition'"

    def _section(self, title: str) -> str:
        return (self.memory.section(title) if self.memory else None) or ""

    def _state_of(self, target: Target) -> stage_status.EvidenceState:
        return stage_status.state_of(self.operator, target, self.memory)


def _not_one_kernel(target: Target) -> str:
    if not target.impl.is_file():
        return "it is missing"
    try:
        count = read_source(target.impl).jit_count
    except UserError as error:
        return str(error)
    return "" if count == 1 else f"it has {count}"


def _summary_of(operator: Operator) -> str:
    """The golden's call, and the first line of its docstring or of its file's."""
    with contextlib.suppress(UserError):
        source = read_source(operator.golden)
        if golden := source.functions.get(f"{operator.name}_golden"):
            sentence = (ast.get_docstring(golden) or ast.get_docstring(source.tree) or "").partition("\n")[0]
            return f"{golden.name}({', '.join(signature_of(golden.args).names)}). {sentence}".strip()
    return f"{operator.name}_golden cannot be read"
