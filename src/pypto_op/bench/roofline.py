"""The work in a case, from SPEC.md's formulas, and how near a time comes to a chip's roofline."""

import math
from typing import Any

from pypto_op.errors import UserError
from pypto_op.records.benchmark import BenchReport, Point
from pypto_op.spec.cases import Case
from pypto_op.spec.chip_profile import ChipProfile
from pypto_op.spec.expressions import evaluate
from pypto_op.spec.manifest import Manifest

NO_FORMULAS = "a roofline needs formulas in SPEC.md, such as `roofline: {flops: 5 * M * N, bytes: 8 * M * N}`"


def case_values(manifest: Manifest, case: Case, input_shapes: dict[str, list[int]]) -> dict[str, int | float]:
    given = {**manifest.default_params, **case.inputs.values, **manifest.dims_of(input_shapes), **case.dims}
    return {name: value for name, value in given.items() if type(value) in (int, float) and abs(value) < math.inf}


def add_work(report: BenchReport, manifest: Manifest) -> None:
    """Count each case's operations and bytes, or raise UserError and change nothing."""
    if manifest.roofline is None:
        raise UserError(NO_FORMULAS)
    formulas = {"flops": str(manifest.roofline.flops), "bytes": str(manifest.roofline.bytes)}
    amounts = [[_amount(key, formula, case.values) for key, formula in formulas.items()] for case in report.cases]
    report.roofline = formulas
    for case, amount in zip(report.cases, amounts, strict=True):
        case.flops, case.bytes = amount


def points(report: BenchReport, profile: ChipProfile) -> list[Point]:
    found = []
    for case in report.cases:
        for entry in case.entries:
            if case.flops and case.bytes and case.dtype and (microseconds := case.time_of(entry)):
                intensity, peak = case.flops / case.bytes, profile.peak_tflops(case.unit, case.dtype)
                roof = min(peak, intensity * profile.memory_gb_per_s / 1000)
                found.append(Point(case, entry, intensity, case.flops / microseconds / 1e6, peak, roof))
    if not found:
        raise UserError(report.error or "; ".join([NO_FORMULAS, *report.notes]))
    return found


def _amount(key: str, formula: str, names: dict[str, Any]) -> float | None:
    where = f"SPEC.md: roofline.{key}"
    amount = evaluate(formula, names, where)
    if type(amount) not in (int, float) or not 0 <= amount < math.ldexp(1, 100):
        raise UserError(f"{where}: {formula!r} must give a number that is not negative")
    return float(amount) or None  # an empty batch has no place on a roofline
