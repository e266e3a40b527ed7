"""What the analysis saw. Rules subscribe to these, and run once the whole module has been walked."""

from __future__ import annotations

import ast
from typing import Literal

from msgspec import Struct, field

from pypto_op.lint.analysis.values import (
    UNKNOWN,
    Arguments,
    Data,
    Kernel,
    LoopRange,
    Node,
    NoResult,
    Scope,
    Tensor,
    Value,
)
from pypto_op.lint.api import Api
from pypto_op.lint.layout import Role
from pypto_op.lint.source import Source
from pypto_op.spec.signature import Signature

Construct = Literal["if", "while", "assert", "a conditional expression", "and/or", "not", "a chained comparison"]


def _unknown() -> Value:
    return UNKNOWN


class Program(Struct, eq=False):
    source: Source
    api: Api
    chips: tuple[str, ...] = ()  # none, if nothing says which the file is for
    globals: Scope = field(default_factory=Scope)
    events: list[Event] = []
    kernels: list[Kernel] = []
    runs: list[Run] = []
    imports: list[Import] = []
    gave_up_at: Node | None = None

    @property
    def calls(self) -> list[Call]:
        return [call for run in self.runs for call in run.calls]


class Run(Struct, eq=False):
    """One walk from one entry point: the module's top level, a host function, or a kernel."""

    program: Program
    name: str
    kernel: Kernel | None = None
    is_reached: bool = False  # False for a function that nothing here is known to call
    old_front_end: bool = False
    ops: list[Op] = []
    writes: list[Write] = []
    calls: list[Call] = []
    arguments: dict[str, Value] = {}
    # A kernel's trace
    escapes: list[Tensor] = []
    live: set[Tensor] = set()  # the tensors that reach an argument, or code that cannot be seen
    is_opaque: bool = False  # something may be written unseen
    is_specialised: bool = False  # it uses constants that a caller passed
    skipped_a_branch: bool = False
    # A host function
    inputs: list[Data] = []
    returned: set[Data] = set()
    launches: list[Launch] = []
    records_graph: bool = False  # it uses `with pypto.function(...)`

    @property
    def is_wrapper(self) -> bool:
        return self.kernel is None and self.name.endswith("_wrapper")


class Where(Struct, eq=False):
    """The state at one point of a run. It is replaced, never changed, so events can keep it."""

    run: Run
    certain: bool = True  # False under a Python condition whose value is unknown
    parsed: bool = False  # in a body that 0.2.0's parser reads, as opposed to a helper that Python runs
    region: int = 0  # changes with each branch or loop that may run any number of times
    branches: int = 0
    body: int = 0  # changes at each start and end of a pypto.loop
    loop: Loop | None = None
    in_python_loop: bool = False
    vector_tile: Op | Value | None = field(default_factory=_unknown)  # the call that set it; None if none has
    cube_tile: Op | Value | None = field(default_factory=_unknown)
    moved: dict[Tensor, Write] = {}


class Event(Struct, eq=False):
    node: Node
    where: Where


class Op(Event):
    """A PyPTO operation, whether spelt as a function, a method, an operator or a slice."""

    name: str
    args: dict[str, Value]
    inputs: list[Value]  # the values of `args`, in the order of the parameters
    operands: list[Tensor]
    time: int
    result: Value
    is_slice: bool = False


class Write(Event):
    kind: Literal["move", "assemble", "update"]
    target: Tensor
    source: Value
    offsets: Value
    time: int
    is_slice: bool = False
    reads: frozenset[Tensor] = frozenset()  # the stored tensors that feed the source within this loop body


class Loop(Event):
    """A `for` over pypto.loop or pypto.loop_unroll. `where.loop` is the loop around it."""

    statement: ast.For
    range: LoopRange
    scope: Scope
    item: Value = field(default_factory=_unknown)
    is_innermost: bool = True
    before: dict[str, Value] = {}  # the earlier value of each name that the body sets
    rebinds: list[Rebind] = []


class Rebind(Event):
    name: str
    old: Value
    new: Value
    scope: Scope


class Call(Event):
    """A call outside PyPTO. A host tensor's methods and operators are named `Tensor.<name>`."""

    name: str
    arguments: Arguments
    time: int
    result: Value = field(default_factory=_unknown)


class ApiCall(Event):
    """A call of a PyPTO function or method, as written."""

    name: str
    signature: Signature
    arguments: Arguments


class Launch(Event):
    """A call of a jit kernel or of a frontend.function."""

    kernel: Kernel
    arguments: Arguments
    result: NoResult
    is_whole_statement: bool
    time: int


class Definition(Event):
    kernel: Kernel


class Traced(Event):
    """The end of a jit kernel's trace."""

    kernel: Kernel


class Missing(Event):
    """A use of a name that the target's table lacks."""

    owner: str
    name: str


class Truth(Event):
    """Python asks whether a value is true."""

    value: Value
    construct: Construct


class Lookup(Event):
    """A Python container is indexed with a symbolic value."""


class Discarded(Event):
    """A statement computes a value, writes nothing, and drops the value."""

    value: Value


class Syntax(Event):
    """A construct, in a parsed body, that the parser may not accept."""


class Import(Event):
    name: str  # dotted, including what `from` takes


class Assertion(Event):
    """An `assert` or `if` on the host that judges the difference between two tensors."""


class Finished(Event):
    """The end of the module."""

    role: Role
