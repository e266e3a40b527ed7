"""What the analysis knows about a value. All compare by identity.

The busiest code asks `type(value) is Tensor`, since a failing `isinstance` is five times slower on a Struct.
"""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from msgspec import Struct

from pypto_op.spec.signature import Signature

if TYPE_CHECKING:
    from pypto_op.lint.analysis.events import Launch, Loop, Write

Node = ast.expr | ast.stmt | ast.arg | ast.alias


class Value(Struct, eq=False):
    """Anything at all."""


class Static(Value):
    """A plain Python value, fixed when the kernel is traced, that the source does not reveal."""

    used_as_tensor: bool = False


UNKNOWN = Value()
STATIC = Static()


class Const(Value):
    value: Any
    size_of: Axis | None = None  # computed from this fixed axis of an argument
    rounded_up: bool = False


NONE = Const(None)


class Axis(Struct, frozen=True):
    tensor: Tensor
    position: int


class Symbol(Value):
    """A SymbolicScalar: an integer that is known only when the kernel runs."""

    atoms: frozenset[Hashable]  # the loops, axes and tensor elements that it depends on
    terms: dict[Hashable, int | None] | None = None  # its linear form, with None for what is not known
    constant: int | None = 0
    index_of: Loop | None = None
    drops_remainder: bool = False  # it is `size // block`


class Items(Value):
    """A list, tuple or other sequence. An incomplete one has unknown items after the known."""

    known: list[Value]
    complete: bool = True
    kind: Literal["list", "tuple", "iterator"] = "list"
    region: int = -1
    opened: bool = False  # it has been unpacked, indexed or passed on


class Table(Value):
    """A dict with constant keys, or an object's attributes."""

    entries: dict[Any, Value]
    complete: bool = True
    region: int = -1


class Slice(Value):
    start: Value
    stop: Value
    step: Value


class External(Value):
    """Something imported or built in, by its full dotted name."""

    name: str


class Scope(Struct, eq=False):
    parent: Scope | None = None
    names: dict[str, Value] = {}
    is_class: bool = False
    journal: dict[str, Value | None] | None = None  # the earlier value of each name set in a branch or loop

    def find(self, name: str) -> Value | None:
        scope: Scope | None = self
        while scope is not None:
            if name in scope.names:
                return scope.names[name]
            scope = scope.parent
        return None


class Function(Value):
    node: ast.FunctionDef | ast.Lambda
    name: str
    scope: Scope
    signature: Signature
    defaults: dict[str, Value]
    binding: str = ""  # staticmethod, classmethod or property


class Arguments(Struct):
    positional: list[Value]
    keywords: dict[str, Value] = {}
    complete: bool = True  # False after a `*` or `**` whose contents are unknown

    @property
    def values(self) -> list[Value]:
        return [*self.positional, *self.keywords.values()]

    def get(self, index: int, keyword: str) -> Value | None:
        return self.positional[index] if index < len(self.positional) else self.keywords.get(keyword)


class Partial(Value):
    """A bound method, or the result of functools.partial."""

    callee: Value
    arguments: Arguments


class Method(Value):
    """A method of something that the analysis models itself."""

    receiver: Value
    name: str


class Class(Value):
    members: Scope
    fields: list[str]
    is_named_tuple: bool = False


class Instance(Value):
    attributes: Table
    of: Class | None = None


class Tensor(Value):
    """A pypto.Tensor. `dims` is its whole shape if `ranked`, else the leading part."""

    kind: Literal["argument", "buffer", "computed", "view", "alias", "host", "unknown"]
    node: Node
    dtype: str | None = None
    dims: tuple[Value, ...] = ()
    ranked: bool = False
    rank_is_claimed: bool = False  # the rank comes from an annotation that PyPTO does not check
    sources: list[Tensor] = []  # all that has ever flowed into it
    base: Tensor | None = None  # what a view or alias was taken from
    body: int = 0  # the loop body that produced it
    reads: frozenset[Tensor] = frozenset()  # the stored tensors that feed it within that body
    time: int = 0
    name: str = ""
    writes: list[Write] = []
    escaped: bool = False  # code that the analysis cannot see may read or write it
    is_partial: bool = False  # its valid shape is known only at run time

    @property
    def root(self) -> Tensor:
        tensor = self
        while tensor.base is not None:
            tensor = tensor.base
        return tensor

    @property
    def rank(self) -> int | None:
        return len(self.dims) if self.ranked and not self.rank_is_claimed else None

    def size(self, axis: int) -> Value:
        return self.dims[axis] if (-len(self.dims) if self.ranked else 0) <= axis < len(self.dims) else UNKNOWN


class Data(Value):
    """A torch tensor or numpy array on the host, or an argument that may be one."""

    sources: list[Data] = []
    is_tensor: bool = False
    is_array: bool = False
    dtype: str | None = None
    is_allocation: bool = False
    is_blank: bool = False  # allocated without values
    is_strided: bool = False
    is_piece: bool = False  # a slice, cut in a host loop
    is_difference: bool = False  # it comes from subtracting one tensor from another


class Element(Value):
    """A pypto.Element."""


class Condition(Value):
    """The result of pypto.cond."""


class NoResult(Value):
    """The None that a kernel launch returns."""

    used: bool = False


class LoopRange(Value):
    """The result of pypto.loop or pypto.loop_unroll."""

    start: Value
    stop: Value
    step: Value
    unroll_list: Value | None
    yields_factor: bool
    wrapped: bool = False  # in enumerate or zip


class Jit(Value):
    """frontend.jit or frontend.function, given its options but not yet its function."""

    inline: bool
    new_ir: bool


class Parameter(Struct, eq=False):
    node: ast.arg
    annotation: Value | None
    role: Literal["tensor", "scalar", "undetermined"]

    @property
    def name(self) -> str:
        return self.node.arg


class Kernel(Value):
    """A function under frontend.jit, or, if `inline`, under frontend.function."""

    function: Function
    node: ast.FunctionDef
    parameters: list[Parameter]
    inline: bool
    old_front_end: bool
    is_bare: bool  # decorated without parentheses
    launches: list[Launch] = []


Flow = TypeVar("Flow", Tensor, Data)


def upstream(ends: Iterable[Flow]) -> set[Flow]:
    """`ends`, and everything that flows into them."""
    found = set(ends)
    pending = list(found)
    while pending:
        for source in pending.pop().sources:
            if source not in found:
                found.add(source)
                pending.append(source)
    return found


def integer(value: Value | None) -> int | None:
    return value.value if type(value) is Const and type(value.value) is int else None


def integers(value: Value | None) -> list[int] | None:
    """The sequence's items, if every one is a known integer."""
    if not isinstance(value, Items) or not value.complete:
        return None
    numbers = [number for item in value.known if (number := integer(item)) is not None]
    return numbers if len(numbers) == len(value.known) else None


def known_items(value: Value | None) -> list[Value]:
    return value.known if type(value) is Items else []


def length(value: Value | None) -> int | None:
    return len(value.known) if type(value) is Items and value.complete else None


def is_none(value: Value | None) -> bool:
    """True for None, and for an argument that was not given."""
    return value is None or (type(value) is Const and value.value is None)


def contents(values: Iterable[Value]) -> list[Value]:
    """`values`, with each container replaced by what it holds, one level deep."""
    found: list[Value] = []
    for value in values:
        if type(value) is Items:
            found += value.known
        elif type(value) is Table:
            found += value.entries.values()
        else:
            found.append(value)
    return found


def name_set(text: str) -> frozenset[str]:
    return frozenset(text.split())
