"""The one record of a run. Console text, JSON, JUnit, HTML and MEMORY.md's rows are all views of it."""

import math
from collections.abc import Iterable
from typing import Literal

import msgspec

from pypto_op.host.explain import Explanation
from pypto_op.records.outcome import Mode, SanitizerFinding, Site
from pypto_op.records.reasons import Reason

REPORT_VERSION = 1
MAP_NOT_FINITE = 255

# `unchecked` compiled in sim mode; `not_run` is a derived case or check that does not apply.
Status = Literal["pass", "fail", "error", "unchecked", "not_run"]
Category = Literal["precision", "structural", "runtime", "infra", "other"]


class LeafResult(msgspec.Struct):
    """One output. A difference is null where it is not finite."""

    name: str
    shape: list[int]
    dtype: str
    all_close: bool
    rtol: float
    atol: float
    elements: int
    wrong_elements: int
    max_abs_diff: float | None
    max_rel_diff: float | None
    mismatch: Reason | None = None
    clues: list[Reason] = []  # where the wrong elements lie, and how they differ
    outliers: list[Reason] = []  # these hold values of the golden
    problem: str = ""  # those three, in words
    diagnosis: list[str] = []
    worst: list[str] = []
    error_map: list[bytes] = []  # a cell is 0, or 1 + the powers of ten past the tolerance, or MAP_NOT_FINITE


class CaseResult(msgspec.Struct):
    id: str
    level: int
    status: Status
    derived: bool = False
    category: Category | None = None
    reason: Reason | None = None  # null for a pass
    message: str = ""  # the reason, in words
    site: Site | None = None
    step: str = ""  # what was running when it stopped: inputs, golden or kernel
    explanation: Explanation | None = None
    lint: list[str] = []  # what the linter says of `site`
    input_shapes: dict[str, list[int]] = {}
    kernels: list[str] = []
    leaves: list[LeafResult] = []
    findings: list[SanitizerFinding] = []
    remarks: list[Reason] = []
    notes: list[str] = []  # the remarks, in words
    advice: Reason | None = None  # of a derived case: what to state, if the operator is not meant for it
    shrunk_from: str = ""
    replay: str = ""
    log: str = ""
    files: str = ""  # on an NPU: a folder with the logs, and the sources and traces that PyPTO generated
    output: str = ""  # what the case printed; kept only with --verbose
    chip: int | None = None
    seconds: float = 0.0

    @property
    def headline(self) -> str:
        return self.message.partition("\n")[0]


class TargetResult(msgspec.Struct):
    """One wrapper against its golden: the operator's own, or a stage's."""

    name: str
    file: str
    evidence: str  # the hash of what was verified
    command: str
    cases: list[CaseResult]
    is_complete: bool  # every declared case was selected
    module: int | None = None
    chips: list[str] = []  # whose rules it was held to. On an NPU, that chip's family, if it is known
    loaded: list[str] | None = (
        None  # from the operator's folder, the further files that `evidence` covers; null if they are its imports
    )
    spec_evidence: str = ""  # the hash of what SPEC.md says beside the tolerance and the inputs

    @property
    def status(self) -> Status:
        return worst(case.status for case in self.cases)


class OperatorResult(msgspec.Struct):
    op: str
    path: str
    status: Status
    targets: list[TargetResult] = []
    error: str = ""  # why the operator stopped, outside any case
    notes: list[str] = []
    failing_module_boundary: int | None = None  # the first stage that did not pass
    goldens_evidence: str = ""  # the hash of goldens that were found to agree, or "failed"
    subjects: list[TargetResult] = []  # `targets`, under its earlier name

    def __post_init__(self) -> None:
        self.targets = self.subjects = self.targets or self.subjects

    @property
    def cases(self) -> list[CaseResult]:
        return [case for target in self.targets for case in target.cases]


class RunResult(msgspec.Struct):
    """What `pypto_op.verify` returns, and `pypto-op verify --json` writes.

    It is true, and `passed`, if values were compared and all matched: not in sim mode, nor if `changed` found no
    operator. `status` is pass, fail, error or unchecked, and `exit_code` the command's. `warnings` are the findings
    that did not stop a pass, each with `rule`, `message` and `site`. `error` says why nothing could run. Each of
    `operators` has `error`, `notes` and `cases`. A case has `id`, `status`, `message`, `reason.code`, `replay` and
    `leaves`, one for each output.
    """

    status: Status
    run_mode: Mode
    versions: dict[str, str]
    operators: list[OperatorResult]
    error: str = ""  # why nothing could run
    schema_version: int = REPORT_VERSION

    def __bool__(self) -> bool:
        """Otherwise `assert pypto_op.verify(...)` could never fail."""
        return self.passed

    @property
    def passed(self) -> bool:
        """Whether values were compared and all of them matched. A run in sim mode compares none."""
        return self.status == "pass"

    @property
    def warnings(self) -> list[SanitizerFinding]:
        """One for each rule and line."""
        found = [each for operator in self.operators for case in operator.cases for each in case.findings]
        return list({(each.rule, each.site): each for each in found if each.severity == "warning"}.values())

    @property
    def exit_code(self) -> int:
        return {"pass": 0, "unchecked": 0, "fail": 1}.get(self.status, 2)


def worst(statuses: Iterable[Status]) -> Status:
    """A wrong result outweighs a crash, and nothing at all is an error."""
    found = set(statuses)
    order: tuple[Status, ...] = ("fail", "error", "unchecked", "pass")
    return next((status for status in order if status in found), "error")


def finite(difference: float) -> float | None:
    """JSON has no infinity."""
    return difference if math.isfinite(difference) else None
