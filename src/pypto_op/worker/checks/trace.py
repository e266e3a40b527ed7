"""What one kernel launch did, as plain data."""

from dataclasses import dataclass, field

from pypto_op.records.outcome import InterpreterLimit, SanitizerFinding, Severity, Site
from pypto_op.spec.device_limits import OperationCall, TensorType


@dataclass(eq=False)
class KernelLoop:
    index_name: str
    trips: int | None  # None where the bounds depend on data or on another loop
    submits: bool  # submit_before_loop
    is_parallel: bool
    outer: tuple["KernelLoop", ...]
    body: int  # the number of the last body before it
    site: Site | None
    is_unrolled: bool = False  # one task holds several iterations


@dataclass(eq=False)
class Buffer:
    """A tensor that the kernel views or assembles into."""

    name: str
    argument: int | None = None
    is_workspace: bool = False  # made by pypto.tensor()
    loops: tuple[KernelLoop, ...] = ()  # around its declaration, or the operation that computed it
    is_view: bool = False
    fed_by: int = 0  # a bit for each of the trace's accesses whose data has flowed into it
    replaced: bool = False  # by `move` or `[:] =`
    opaque: bool = False  # used by an operation whose footprint is not traced


@dataclass(eq=False)
class Access:
    """A view, an assemble, or an operation on a whole workspace, where it stands in the source."""

    buffer: Buffer
    writes: bool
    block: list[int]
    loops: tuple[KernelLoop, ...]
    site: Site | None
    body: int  # counts up at each start and end of a loop
    is_scalar: bool = False
    is_chained: bool = False  # a store by `assemble`'s list form, which takes its target as an operand
    is_ordered: bool = False  # a store that a repair has the interpreter run in its place
    bit: int = 0
    fed_by: int = 0  # of a write, as of a Buffer


@dataclass(eq=False)
class Operation:
    """Any step of the kernel, where it stands in the source."""

    name: str  # the native one
    call: OperationCall
    site: Site | None
    loops: tuple[KernelLoop, ...]
    body: int
    reads: list[Buffer]
    writes: Buffer | None = None  # an existing tensor that it moves, assembles or scatters into
    result: Buffer | None = None
    is_in_place: bool = False  # of a reshape
    reduces_split_tail: bool = False  # along an axis that is not whole, and that has several tiles


@dataclass
class AccessEvent:
    """One execution of an access."""

    access: Access
    iteration: list[int]
    offsets: list[int]
    valid: list[int]
    extent: list[int]

    @property
    def axis_outside(self) -> int | None:
        """The first axis on which the block leaves its tensor."""
        bounds = enumerate(zip(self.offsets, self.valid, self.extent, strict=True))
        return next((axis for axis, (offset, size, extent) in bounds if offset < 0 or offset + size > extent), None)

    @property
    def label(self) -> str:
        pairs = zip(self.access.loops, self.iteration, strict=True)
        return ", ".join(f"{loop.index_name}={value}" for loop, value in pairs)


@dataclass
class Argument:
    name: str
    shape: list[int]
    dtype: str
    dynamic_axes: list[int]
    address: int
    static_axes: list[int]  # annotated pypto.STATIC: any size, compiled anew for each


@dataclass
class Lengths:
    """An integer argument whose values bound a loop or a valid shape."""

    blocks: set[int] = field(default_factory=set)  # in which the kernel walks what it bounds
    values: list[int] = field(default_factory=list)


@dataclass
class Trace:
    kernel: str
    site: Site
    arguments: list[Argument]
    operations: list[Operation] = field(default_factory=list)
    parameters: dict[Buffer, TensorType] = field(default_factory=dict)  # as the kernel began
    reductions: set[tuple[int, int]] = field(default_factory=set)  # (axis counted from the end, length)
    loops: list[KernelLoop] = field(default_factory=list)
    buffers: list[Buffer] = field(default_factory=list)
    accesses: list[Access] = field(default_factory=list)
    events: list[AccessEvent] = field(default_factory=list)
    limits: list[InterpreterLimit] = field(default_factory=list)
    findings: list[SanitizerFinding] = field(default_factory=list)
    lost_valid_shape: Site | None = None  # where a tail block is first used outside the loop body that computed it
    overwrites_in_task: list[Site | None] = field(default_factory=list)  # racing stores that no repair has ordered
    are_concats_only_stored: list[bool] = field(default_factory=list)
    concats_to_split: set[int] = field(default_factory=set)  # by their place in an earlier recording's list
    chosen_valid_shape: Site | None = None  # where a block is first computed with a valid shape that an `if` chose
    padding_reads: list[Site] = field(default_factory=list)  # where padding was poisoned
    lengths: dict[int, Lengths] = field(default_factory=dict)  # by argument
    offsets: set[int] = field(default_factory=set)  # the arguments whose values say where a block starts
    bounds: set[float] = field(default_factory=set)  # the constants that the kernel starts from, or compares with
    multiplies_matrices: bool = False
    writes_in_place: bool = False  # otherwise than by assembling

    @property
    def carries_state(self) -> bool:
        """Whether one iteration may build on another's result, so that the partition orders the arithmetic."""
        written = {access.buffer for access in self.accesses if access.writes}
        reread = any(access.buffer in written for access in self.accesses if not access.writes)
        reads_scalars = any(access.is_scalar for access in self.accesses)
        return (
            reread
            or reads_scalars
            or any(buffer.replaced or buffer.opaque or buffer.is_workspace for buffer in self.buffers)
        )

    def add_limit(self, limit: InterpreterLimit) -> None:
        if all(known.pattern != limit.pattern for known in self.limits):
            self.limits.append(limit)

    def block_sizes(self, argument: int, axis: int) -> set[int]:
        """The sizes of the blocks in which the kernel walks one axis of an argument."""
        walked = [access for access in self.accesses if access.buffer.argument == argument and access.loops]
        return {access.block[axis] for access in walked if axis < len(access.block) and access.block[axis] > 0}

    def report_at_each(self, name: str, rule: str, severity: Severity, message: str) -> None:
        """The calculator does not say which call it is at, so each line that has the operation is named."""
        for site in dict.fromkeys(each.site for each in self.operations if each.call.name == name):
            if all((each.rule, each.site) != (rule, site) for each in self.findings):
                self.findings.append(SanitizerFinding.of(rule, severity, message, site))
