"""The one record of a benchmark. The tables, the efficiency and the roofline plot are all views of it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from pypto_op.errors import UserError
from pypto_op.spec.chip_profile import Positive, Unit
from pypto_op.spec.text import read_json

REPORT_VERSION = 1

Role = Literal["operator", "sweep", "golden", "competitor"]
Method = Literal["device", "cost_model"]


class Entry(msgspec.Struct):
    """One function on one case. An `incomparable` one did not match the golden, and was never timed."""

    name: str
    role: Role
    status: Literal["timed", "incomparable", "not_timed"]
    reason: str = ""
    partition: dict[str, int] = {}  # the wrapper's block sizes
    kernels: list[str] = []  # the PyPTO kernels that each timed call launched, in order
    microseconds: Positive | None = None  # of a whole call: the median of the samples. Or the estimate
    quartiles: tuple[float, float] | None = None
    samples: list[float] = []
    kernel_microseconds: Positive | None = None  # of a call's kernels on the device: the median of kernel_samples
    kernel_samples: list[float] = []
    ratio: float | None = None  # its time over the operator's; only for times measured on the same chip
    rank: int | None = None
    traces: list[str] = []  # the profiler's, or the cost model's for each launch
    chip: int | None = None
    log: str = ""


class CaseReport(msgspec.Struct):
    id: str
    input_shapes: dict[str, list[int]]
    dtype: str  # of the largest input
    unit: Unit  # cube, if a kernel multiplies matrices
    entries: list[Entry]  # the operator comes first
    values: dict[str, int | float] = {}  # the dimensions and scalars that a formula may name
    flops: Positive | None = None  # from the roofline formulas in SPEC.md
    bytes: Positive | None = None
    winner: dict[str, int] = {}  # from `tune`: the best sizes that passed the operator's other cases too

    def time_of(self, entry: Entry) -> float | None:
        """What ranks and rooflines use: the kernels' time, unless the operator has none."""
        return entry.kernel_microseconds if self.entries[0].kernel_microseconds else entry.microseconds


class BenchReport(msgspec.Struct):
    """What `bench --json` and `tune --json` write. `cost_model` times are estimates, good for ranking only."""

    timing_method: Method
    op: str
    status: Literal["timed", "fail", "error"]
    run_mode: Literal["npu", "cpu"]  # in which the operator was verified
    versions: dict[str, str] = {}
    evidence: str = ""  # the hash of what was verified and timed
    warmup: int = 0
    repeats: int = 0
    roofline: dict[str, str] = {}  # the formulas
    cases: list[CaseReport] = []
    notes: list[str] = []
    error: str = ""
    schema_version: int = REPORT_VERSION

    @property
    def exit_code(self) -> int:
        return {"timed": 0, "fail": 1, "error": 2}[self.status]


def read_report(path: Path) -> BenchReport:
    try:
        report = msgspec.convert(read_json(path), BenchReport)
    except msgspec.ValidationError as error:
        raise UserError(f"{path} is not a report from `pypto-op bench --json`: {error}") from None
    if report.schema_version != REPORT_VERSION:
        raise UserError(f"{path} has schema_version {report.schema_version}, but this pypto-op reads {REPORT_VERSION}")
    return report


@dataclass(frozen=True)
class Candidate:
    name: str
    role: Role
    partition: dict[str, int] = field(default_factory=dict)
    source: Path | str = ""  # a competitor's file or module
    function: str = ""

    @property
    def is_baseline(self) -> bool:
        return self.role in ("golden", "competitor")


@dataclass(frozen=True)
class Timing:
    warmup: int = 5
    repeats: int = 30


@dataclass(frozen=True)
class Measurement:
    microseconds: list[float]  # the samples, or the one estimate
    kernels: list[str]
    traces: list[str]
    dtype: str
    has_matmul: bool
    kernel_microseconds: list[float] = field(default_factory=list)
    chip: str = ""  # its model


@dataclass(frozen=True)
class WrapperSizes:
    """A wrapper's block and tile sizes on one case."""

    defaults: dict[str, int]
    chosen: dict[str, int]  # by a call that names none: the defaults, or a winner's
    tensors: dict[str, tuple[str, list[int]]]  # dtype and shape, by parameter


@dataclass(frozen=True)
class Point:
    case: CaseReport
    entry: Entry
    intensity: float  # operations a byte
    tflops: float
    peak_tflops: float  # of the unit and dtype
    roof_tflops: float  # at this intensity

    @property
    def efficiency(self) -> float:
        return self.tflops / self.roof_tflops

    @property
    def bound(self) -> str:
        return "memory" if self.roof_tflops < self.peak_tflops else self.case.unit
