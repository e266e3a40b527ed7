"""The evaluation report, which goes to whoever writes the kernel.

It must reveal no golden value, golden source or input. So it is built from numbers and from the toolkit's own
sentences, and never from the text of an exception, which could hold anything.
"""

import builtins
from pathlib import Path
from typing import Literal

import msgspec

from pypto_op.records.drift import Inspection
from pypto_op.records.run import REPORT_VERSION, CaseResult, Category, LeafResult
from pypto_op.spec.folder import Target

_HIDDEN = "`pypto-op verify` shows the details"


class TensorCheck(msgspec.Struct):
    """A difference is null where it is not finite."""

    name: str
    max_abs_diff: float | None
    max_rel_diff: float | None
    all_close: bool


class EvaluatedCase(msgspec.Struct, omit_defaults=True):
    id: str
    level: int
    precision_checked: bool
    all_close: bool
    per_tensor: list[TensorCheck]
    inspection: Inspection | None = None


class FirstFailure(msgspec.Struct):
    case_id: str | None  # null if no case could start
    failing_module_boundary: int | None
    failure_category: Category
    summary: str
    drift_onset_iter: int | msgspec.UnsetType | None = msgspec.UNSET  # only with --inspect


class EvaluationReport(msgspec.Struct, kw_only=True):
    """eval/evaluation_report.json."""

    op_name: str
    impl_file: str = ""
    up_to_module: int | None = None
    total_modules: int | None = None
    status: Literal["PASS", "FAIL", "ERROR"] = "ERROR"
    cases_total: int = 0
    cases_passed: int = 0
    checks: list[EvaluatedCase] = []
    first_failure: FirstFailure | None = None
    run_mode: str = ""
    versions: dict[str, str] = {}
    schema_version: int = REPORT_VERSION

    @property
    def exit_code(self) -> int:
        return ("PASS", "FAIL", "ERROR").index(self.status)


def check(case: CaseResult) -> EvaluatedCase:
    tensors = [TensorCheck(leaf.name, leaf.max_abs_diff, leaf.max_rel_diff, leaf.all_close) for leaf in case.leaves]
    return EvaluatedCase(case.id, case.level, bool(tensors), case.status == "pass", tensors)


def failure(case: CaseResult, target: Target, boundary: int) -> FirstFailure:
    if case.status == "unchecked":
        return FirstFailure(case.id, None, "infra", "sim mode compiles, but values are not checked")
    if case.step in ("golden", "inputs"):
        culprit = "the golden" if case.step == "golden" else "making the inputs"
        return FirstFailure(case.id, None, "infra", f"{culprit} failed, and not the kernel; {_HIDDEN}")
    return FirstFailure(case.id, boundary, case.category or "other", _summary(case, target))


def _summary(case: CaseResult, target: Target) -> str:
    if wrong := [leaf for leaf in case.leaves if leaf.mismatch]:
        return "; ".join(map(_leaf_summary, wrong))
    if case.category in ("structural", "precision", "other"):  # the toolkit's own refusals
        return case.headline
    is_in_kernel = case.site and Path(case.site.file) == target.impl
    words = [
        "the host or the run mode could not judge the kernel" if case.category == "infra" else "the kernel stopped"
    ]
    words += [f"at line {case.site.line}"] if case.site and is_in_kernel else []
    fields = case.reason.fields if case.reason else {}
    name, code = fields.get("exception", ""), fields.get("error_code")
    words += [f"with {name}"] if isinstance(getattr(builtins, name, None), type) else []
    words += [f"(PyPTO's error {code})"] if code else []
    return f"{' '.join(words)}; {_HIDDEN}"


def _leaf_summary(leaf: LeafResult) -> str:
    if leaf.mismatch and leaf.mismatch.code in ("shapes_differ", "dtypes_differ"):
        return f"{leaf.name}: {leaf.problem}"
    if not leaf.wrong_elements:
        return f"{leaf.name}: some elements were never written"
    return f"{leaf.name}: Not equal to tolerance in {leaf.wrong_elements:,} of {leaf.elements:,} elements"
