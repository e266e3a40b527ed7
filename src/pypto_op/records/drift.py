"""What a search for drift found."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from pypto_op.records.run import REPORT_VERSION

# `differs` is not like the golden's value of that name, yet does not make an output wrong.
ValueStatus = Literal["matches", "drifts", "inherits", "differs"]


class Iteration(msgspec.Struct):
    """The worst of one iteration, over any outer loops. A difference is null where it is not finite."""

    iter: int
    max_abs_diff: float | None
    max_rel_diff: float | None
    all_close: bool


class LoopIndex(msgspec.Struct):
    name: str
    value: int  # of the loop's variable
    iteration: int  # counted from 0
    line: int


class Drift(msgspec.Struct):
    name: str
    line: int
    iteration: int | None  # of the innermost pypto.loop; null outside every loop
    file: str
    loops: list[LoopIndex]  # outermost first
    problem: str
    module: int | None = None  # of a staged operator
    unchecked_sources: list[str] = []  # values that it is computed from, which could not be compared


class Compared(msgspec.Struct):
    name: str
    line: int
    status: ValueStatus
    onset: int | None  # the first iteration that is wrong; null outside every loop
    alignment: str
    per_iter: list[Iteration]
    is_output: bool = False


class Unpaired(msgspec.Struct):
    name: str
    line: int
    side: Literal["kernel", "golden"]
    reason: str


class Findings(msgspec.Struct):
    first_drift: Drift | None = None
    values: list[Compared] = []
    unpaired: list[Unpaired] = []
    notes: list[str] = []


class BisectReport(Findings, kw_only=True):
    """What `pypto-op bisect --json` writes."""

    # `unlocated`: the kernel fails, but no value shows why.
    status: Literal["clean", "drift", "unlocated", "error"]
    op: str
    target: str = ""  # the operator, or one of its stages
    case: str = ""
    outputs_match: bool | None = None
    message: str = ""
    run_mode: str = "cpu"
    schema_version: int = REPORT_VERSION
    subject: str = ""  # `target`, under its earlier name

    def __post_init__(self) -> None:
        self.target = self.subject = self.target or self.subject

    @property
    def exit_code(self) -> int:
        return {"clean": 0, "error": 2}.get(self.status, 1)


class Inspection(msgspec.Struct):
    name: str
    per_iter: list[Iteration]  # one for each slice of the buffer
    drift_onset_iter: int | None  # the wrong slice that was written first


def largest(differences: Iterable[float | None]) -> float | None:
    """None, for a difference that is not finite, outweighs every number."""
    found = list(differences)
    return None if None in found else max(filter(None, found), default=0.0)
