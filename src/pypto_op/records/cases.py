"""A request to run one case, and what the worker learns from it."""

from dataclasses import dataclass, field
from pathlib import Path

from pypto_op.records.outcome import Failure, InterpreterLimit
from pypto_op.records.run import CaseResult
from pypto_op.spec.cases import Case
from pypto_op.spec.folder import Operator, Target
from pypto_op.spec.variations import Variation


@dataclass(frozen=True)
class CaseRequest:
    operator: Operator
    target: Target
    case: Case
    variation: Variation = field(default_factory=Variation)
    needs_trace: bool = False  # other cases will be derived from how the kernel cuts up its work


@dataclass(frozen=True)
class KernelAxis:
    size: int
    is_dynamic: bool
    blocks: tuple[int, ...]
    input_axis: tuple[str, int] | None  # where the wrapper passed an input on as it was
    is_static: bool = False  # annotated pypto.STATIC


@dataclass(frozen=True)
class LengthsInput:
    """An input of lengths, or of the offsets at which they end."""

    values: list[int]
    blocks: tuple[int, ...]  # in which the kernel walks them
    places_blocks: bool  # the kernel also takes a block's start from it


@dataclass(frozen=True)
class Profile:
    """What one run of a declared case showed."""

    axes: list[KernelAxis]
    partition: dict[str, int]  # the wrapper's block keywords, with their defaults
    input_shapes: dict[str, list[int]]
    input_bytes: int
    dtypes: dict[str, str] = field(default_factory=dict)  # of the inputs and the outputs
    in_place: list[str] = field(default_factory=list)
    lengths: dict[str, LengthsInput] = field(default_factory=dict)
    has_padded_indices: bool = False  # some integer input holds a negative number
    bounds: tuple[float, ...] = ()  # the kernel's constants
    scalars: dict[str, float | bool] = field(default_factory=dict)

    def blocks_by_length(self) -> dict[int, set[int]]:
        found: dict[int, set[int]] = {}
        for axis in self.axes:
            found.setdefault(axis.size, set()).update(axis.blocks)
        return found


@dataclass
class CaseRun:
    """What a child hands back: the case's result, and what the runner needs in order to go on."""

    result: CaseResult
    profile: Profile | None = None
    limits: list[InterpreterLimit] = field(default_factory=list)
    failure: Failure | None = None
    loaded: dict[Path, str] = field(default_factory=dict)  # the digest of each of the user's files, as it was read
    stand_in: Path | None = None  # the file that a test script ran in place of the target's own
    only_copied: list[str] = field(default_factory=list)  # outputs that torch arranged, and no kernel changed
    tuned_sizes: dict[str, int] = field(default_factory=dict)  # that a caller would get; the case ran without them


@dataclass(frozen=True, order=True)
class Disagreement:
    module: int  # the first stage that it makes pointless to run; 0 for all of them
    message: str = field(compare=False)


@dataclass
class Agreement:
    """Whether the goldens of an operator agree."""

    disagreements: list[Disagreement] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_complete: bool = True  # every golden ran, on every declared case
