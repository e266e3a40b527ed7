"""`pypto-op package`: verified operators as a wheel that registers them with torch."""

import json
import keyword
import re
import sys
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from packaging.version import InvalidVersion, Version

from pypto_op import __version__
from pypto_op.errors import UserError
from pypto_op.export.vendoring import vendor
from pypto_op.files import own_command, shown, write_atomically
from pypto_op.records.outcome import Outcome
from pypto_op.registration.gradients import backward_of
from pypto_op.registration.source import Registration, checks_source
from pypto_op.report.sentences import put_into_words
from pypto_op.runtime.backend import Backend
from pypto_op.spec.folder import Operator
from pypto_op.verification.stage_status import EvidenceState, read_memory, state_of
from pypto_op.worker import jobs

EVIDENCE_FILE = "evidence.json"
_RESERVED = {
    "torch",
    "torch_npu",
    "pypto",
    "pypto_op",
    "numpy",
    "aten",
    "prims",
    "prim",
    "npu",
    *sys.stdlib_module_names,
}

# No upper bound, so that pip leaves an NPU host's torch and PyPTO as they are.
_PYPROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "{name}"
version = "{version}"
readme = "README.md"
requires-python = ">=3.10"
dependencies = ["pypto", "torch>=2.4"]

[tool.hatch.build.targets.wheel]
packages = ["{name}"]
ignore-vcs = true  # or a .gitignore above the temporary folder would drop files
"""

Say = Callable[[str], object]
_Value = TypeVar("_Value")


def check_names(name: str, version: str) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_]*[a-z0-9]", name) or keyword.iskeyword(name):
        raise UserError(f"--name {name!r} must be a Python name in lower case, such as acme_ops")
    if name in _RESERVED:
        raise UserError(f"--name {name!r} is taken by Python or by torch")
    try:
        Version(version)
    except InvalidVersion:
        raise UserError(f"--version {version!r} is no version; write it as 1.2.0") from None


def verified(operators: Sequence[Operator], say: Say, may_skip: bool) -> dict[Operator, EvidenceState]:
    """With their backwards. One without current evidence is refused, or with `may_skip` left out."""
    found: dict[Operator, EvidenceState] = {}
    for operator in operators:
        try:
            found |= {each: _evidence(each) for each in _with_backwards(operator)}
        except UserError as error:
            if not may_skip:
                raise
            say(f"left out {operator.name}: {error}")
    if not found:
        raise UserError("no operator has current evidence, so there is nothing to package")
    names = [operator.name for operator in found]
    for name in {name for name in names if names.count(name) > 1}:
        raise UserError(f"two operators are called {name}; package one of them")
    return found


def build_wheel(
    backend: Backend, evidence: dict[Operator, EvidenceState], name: str, version: str, out: Path, say: Say
) -> Path:
    from hatchling.builders.wheel import WheelBuilder  # slow to import

    with tempfile.TemporaryDirectory(prefix="pypto-op-") as scratch:
        project = Path(scratch)
        for path, content in _project(backend, evidence, name, version, say).items():
            write_atomically(project / path, content)
        for operator in evidence:
            case = _result(operator, backend.run(jobs.check_packaged, operator, project, name), "the package fails")
            if case.status != "pass":
                raise UserError(f"{operator.name}: the package fails case {case.id}: {put_into_words(case).headline}")
            _evidence(operator)  # a file may have been saved meanwhile
        (built,) = map(Path, WheelBuilder(scratch).build(directory=str(project / "dist"), versions=["standard"]))
        target = out / built.name
        if target.exists() and not _is_ours(target, name):
            raise UserError(f"{shown(target)} exists and is not from pypto-op; remove it, or choose another --out")
        write_atomically(target, built.read_bytes())
    return target


def _with_backwards(operator: Operator) -> list[Operator]:
    """A backward may have one of its own. Each comes before the operator that needs it."""
    chain = [operator]
    while (backward := backward_of(chain[0])) and backward not in chain:
        chain.insert(0, backward)
    return chain


def _evidence(operator: Operator) -> EvidenceState:
    memory = read_memory(operator)
    if (found := state_of(operator, operator.target, memory)).state == "passed":
        return found
    step = "verify" if memory else "adopt"
    cause = found if memory else "no MEMORY.md holds its evidence"
    command = f"{own_command()} {step} {shown(operator.path)}" + f" --{found.flags}" * bool(found.flags)
    raise UserError(f"{operator.name} has no current evidence ({cause}); it must pass `{command}`")


def _project(
    backend: Backend, evidence: dict[Operator, EvidenceState], name: str, version: str, say: Say
) -> dict[Path, str | bytes]:
    files: dict[Path, str | bytes] = {}
    described = {
        each: _result(each, backend.run(jobs.describe_wrapper, each), "its wrapper fails") for each in evidence
    }
    for operator, (interface, loaded) in described.items():
        other = backward_of(operator)
        registration = Registration(operator, interface, Registration(other, described[other][0]) if other else None)
        try:
            vendored = vendor(operator, loaded, f"{name}._kernels.{operator.name}")
            files[Path(name, f"_{operator.name}_op.py")] = registration.source(name, vendored.impl)
        except UserError as error:
            raise UserError(f"{operator.name}: {error}") from None
        files |= vendored.files
        for rule in registration.sizes.unchecked:
            say(f"{operator.name}: note: no call can check the constraint {rule!r}, so it is only in the docstring")
    names = sorted(operator.name for operator in evidence)
    record = {
        operator.name: {"run_mode": state.mode, "evidence": state.evidence, "chips": operator.manifest.chips}
        for operator, state in evidence.items()
    }
    modes = [f"- `{operator.name}`: {evidence_text(state)}" for operator, state in evidence.items()]
    return files | {
        Path("pyproject.toml"): _PYPROJECT.format(name=name, version=Version(version)),
        Path("README.md"): "\n".join(
            [f"PyPTO operators, as `{name}.<op>` and `torch.ops.{name}.<op>`.", "", *modes, ""]
        ),
        Path(name, "__init__.py"): _init(name, names),
        Path(name, "_checks.py"): checks_source(),
        Path(name, "_kernels", "__init__.py"): "",
        Path(name, "py.typed"): "",
        Path(name, EVIDENCE_FILE): json.dumps({"pypto-op": __version__, "operators": record}, indent=2) + "\n",
    }


def evidence_text(state: EvidenceState) -> str:
    return "verified on an NPU" if state.mode == "npu" else "verified on the CPU; not yet run on an NPU"


def _init(package: str, names: list[str]) -> str:
    docstring = f'"""PyPTO operators, also under torch.ops.{package}. {EVIDENCE_FILE} says where each was verified."""'
    imports = "\n".join(f"from {package}._{name}_op import {name}" for name in names)
    return f"{docstring}\n\n{imports}\n\n__all__ = {json.dumps(names)}\n"


def _result(operator: Operator, outcome: Outcome[_Value], what: str) -> _Value:
    if failure := outcome.failure:
        cause = failure if failure.kind == "input" else f"{what}: {failure}"
        raise UserError(f"{operator.name}: {cause}")
    return outcome.result()


def _is_ours(wheel: Path, name: str) -> bool:
    return zipfile.is_zipfile(wheel) and zipfile.Path(wheel, f"{name}/{EVIDENCE_FILE}").exists()
