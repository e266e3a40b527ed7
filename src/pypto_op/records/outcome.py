"""What every job is given, and what comes back from it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar, cast

from pypto_op.files import shown
from pypto_op.host.explain import Explanation
from pypto_op.spec.chip_families import DEFAULT_CHIP

Mode = Literal["npu", "cpu", "sim"]
FailureKind = Literal[
    "input",
    "exception",
    "signature",
    "kernel",
    "device_limit",
    "cannot_judge",
    "crash",
    "timeout",
    "memory",
    "host",
    "unknown_pypto",
]
LOADING = "loading"  # the step in which torch_npu and PyPTO are imported
WRONG_CANARY = "the canary kernel ran, but its values did not come back"
_Value = TypeVar("_Value", covariant=True)


@dataclass(frozen=True)
class Site:
    """A line of the user's code."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{shown(self.file)}:{self.line}"


def brief(site: Site | None) -> str:
    """For a message about another line. It does not depend on the working directory."""
    return f"{Path(site.file).name}:{site.line}" if site else "an unknown line"


Severity = Literal["error", "warning", "hint"]
# The kinds that reports had before rules had names. Any other kind is its rule's name, with underscores.
_RULE_OF_KIND = {
    "uninitialised_read": "uninitialized-read",
    "unwritten": "unwritten-output",
    "annotation": "annotation-mismatch",
}


@dataclass(frozen=True)
class SanitizerFinding:
    """A breach of one of spec/device_rules.py. A `hint` matters only when the result is wrong."""

    kind: str
    severity: Severity
    message: str
    site: Site | None
    iteration: str = ""
    rule: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "rule", _RULE_OF_KIND.get(self.kind) or self.kind.replace("_", "-"))

    @classmethod
    def of(
        cls, rule: str, severity: Severity, message: str, site: Site | None, iteration: str = ""
    ) -> "SanitizerFinding":
        kind = next((kind for kind, name in _RULE_OF_KIND.items() if name == rule), rule.replace("-", "_"))
        return cls(kind, severity, message, site, iteration)

    def __str__(self) -> str:
        place = ", ".join(filter(None, [str(self.site or ""), self.iteration and f"iteration {self.iteration}"]))
        return f"{place}: {self.message} [{self.rule}]" if place else f"{self.message} [{self.rule}]"


@dataclass(frozen=True)
class InterpreterLimit:
    """A pattern that the interpreter is known to misjudge."""

    pattern: str
    workaround: str
    site: Site | None

    def __str__(self) -> str:
        return f"CPU mode cannot judge {self.pattern}. The kernel may be right. Workaround: {self.workaround}."


@dataclass(eq=False)
class Failure(Exception):
    """Why a job gave no result."""

    kind: FailureKind
    message: str
    site: Site | None = None
    findings: list[SanitizerFinding] = field(default_factory=list)
    explanation: Explanation | None = None
    step: str = ""  # what the job last said that it was doing
    log: Path | None = None
    deliberate: bool = False  # the user's own code said `raise` or `assert`
    traced: bool = False  # the sanitizer's probes were in the graph
    exception: str = ""  # the name of its type
    error_code: str = ""  # PyPTO's
    is_compile_error: bool = False
    reason_is_logged: bool = False  # the message itself says nothing

    @property
    def headline(self) -> str:
        return self.message.partition("\n")[0]

    def __str__(self) -> str:
        return f"{self.site}: {self.message}" if self.site else self.message

    def __reduce__(self) -> tuple[Any, ...]:
        return Failure, (self.kind, self.message), vars(self)


@dataclass(frozen=True)
class Options:
    """How a child runs kernels."""

    sanitize: bool = True  # trace every view and assemble, in cpu mode
    discard_saves: bool = False  # torch.save writes no file
    chips: tuple[str, ...] = ()  # from --chip
    host_chip: str | None = None
    strict: bool = False  # warnings are errors
    terminal: tuple[int, ...] = ()  # under --pdb, the descriptors of the user's input and output

    def chips_for(self, stated: tuple[str, ...]) -> tuple[str, ...]:
        """`stated` are SPEC.md's. The kernel is held to the limits of all, and compiled for the first."""
        return self.chips or stated or (self.host_chip or DEFAULT_CHIP,)

    @property
    def flags(self) -> list[str]:
        return [*(["--chip", ",".join(self.chips)] if self.chips else []), *(["--strict"] if self.strict else [])]


@dataclass(frozen=True)
class DeviceSetup:
    mode: Mode
    chip: int | None
    options: Options
    memory_bytes: int
    cwd: str


@dataclass(frozen=True)
class Outcome(Generic[_Value]):
    value: _Value | None
    failure: Failure | None
    output: str  # both streams of the child, with PyPTO's log
    seconds: float
    peak_bytes: int
    exit_code: int = 0  # negative for a signal
    chip: int | None = None
    files: Path | None = None  # on an NPU: the logs, and what PyPTO generated

    def result(self) -> _Value:
        if self.failure:
            raise self.failure
        return cast(_Value, self.value)
