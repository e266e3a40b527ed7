"""What `pypto-op run` learns about a script."""

from dataclasses import dataclass, field

from pypto_op.records.outcome import Failure, InterpreterLimit, SanitizerFinding


@dataclass(frozen=True)
class ScriptRequest:
    command: list[str]  # what would follow `python`: a file, or -m and a module; then the arguments
    libraries: list[str]  # sys.path, after the script's own folder
    streams: list[int]  # file descriptors, to stand for 0, 1 and 2
    journal: int  # the file descriptor to which the worker appends what happens
    cann_home: str | None


@dataclass(frozen=True)
class KernelRun:
    kernel: str
    asked_for_sim: bool
    limits: list[InterpreterLimit]
    findings: list[SanitizerFinding]
    was_tiled: bool = True  # it went through the compiler's tiling checks


@dataclass
class ScriptResult:
    exit_code: int
    launches: list[KernelRun] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)  # torch_npu functions that the script called
    failure: Failure | None = None  # the first launch that failed, or what stopped the script


@dataclass(frozen=True)
class InterpretedLaunch:
    """One launch under `interpret()`, as its process hands it back."""

    contents: dict[int, bytes]  # of each tensor that changed, by its position among the tensors
    findings: list[SanitizerFinding]
    limits: list[InterpreterLimit]
    printed: str
