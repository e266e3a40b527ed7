"""The interpreter's state, and its ways of running a block."""

import ast
import builtins
import enum
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from msgspec.structs import replace

from pypto_op.lint.analysis.events import Event, Program, Rebind, Run, Syntax, Where
from pypto_op.lint.analysis.merging import escape, join
from pypto_op.lint.analysis.values import UNKNOWN, Const, External, Function, Kernel, Node, Tensor, Value

# The steps that a module may take. Beyond them, calls are not followed and loops are not unrolled.
FREE_STEPS = 20_000
STEPS_PER_LINE = 12


class Exit(enum.Enum):
    """How a block ended early."""

    RETURN = enum.auto()
    RAISE = enum.auto()
    BREAK = enum.auto()
    CONTINUE = enum.auto()


Handler = TypeVar("Handler", bound=Callable[..., Any])
Block = Callable[[], Exit | None]
HANDLERS: dict[type, Callable[["Machine", Any], Any]] = {}


def handles(*node_types: type[ast.AST]) -> Callable[[Handler], Handler]:
    """Register the function that evaluates a kind of expression, or executes a kind of statement."""

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(node_types, handler))
        return handler

    return register


class Machine:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.api = program.api
        self.emit: Callable[[Event], None] = program.events.append
        self.scope = program.globals
        self.where = Where(Run(program, ""))
        self.statement: ast.stmt | None = None
        self.returns: list[Value] = []
        self.stack: list[Function] = []
        self.functions: list[Function] = []
        self.kernel_of: dict[Function, Kernel] = {}
        self.generators: set[ast.AST] = set()
        self.entries: Counter[ast.AST] = Counter()
        self.shared_names = program.source.shared_names()
        self.steps_left = FREE_STEPS + STEPS_PER_LINE * len(program.source.lines)
        self._serial = 0

    @property
    def run(self) -> Run:
        return self.where.run

    @property
    def time(self) -> int:
        return len(self.program.events)

    def serial(self) -> int:
        self._serial += 1
        return self._serial

    def update(self, **changes: object) -> None:
        self.where = replace(self.where, **changes)

    def can_afford(self, node: Node) -> bool:
        self.steps_left -= 1
        if self.steps_left < 0:
            self.program.gave_up_at = self.program.gave_up_at or node
        return self.steps_left >= 0

    def evaluate(self, node: ast.expr) -> Value:
        if type(node) is ast.Name:  # names and constants are most expressions
            return self.scope.names.get(node.id) or self.lookup(node.id)
        if type(node) is ast.Constant:
            return Const(node.value)
        value: Value = HANDLERS.get(type(node), _skip_expression)(self, node)
        return value

    def execute(self, block: Iterable[ast.stmt]) -> Exit | None:
        for statement in block:
            self.steps_left -= 1
            self.statement = statement
            ending: Exit | None = HANDLERS.get(type(statement), _skip_statement)(self, statement)
            if ending:
                return ending
        return None

    def maybe(self, block: list[ast.stmt]) -> None:
        """Run a block that may be skipped."""
        if block:
            self.either(lambda: self.execute(block), lambda: None)

    def note_syntax(self, node: Node) -> None:
        if self.where.parsed:
            self.emit(Syntax(node, self.where))

    def lookup(self, name: str) -> Value:
        value = self.scope.find(name)
        if value is not None:
            return value
        return External(f"builtins.{name}") if hasattr(builtins, name) else UNKNOWN

    def assign(self, name: str, value: Value, node: Node) -> None:
        old = self.scope.names.get(name)
        if isinstance(old, Tensor) and old.kind == "argument" and not self.where.run.old_front_end:
            old.escaped = True  # the new front end stores what the name last holds
        if name in self.shared_names:  # some function may set it at any time
            value = self.unseen(value)
        elif old is not None and self.where.run.kernel and isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign):
            rebind = Rebind(node, self.where, name, old, value, self.scope)
            self.emit(rebind)
            if self.where.loop:
                self.where.loop.rebinds.append(rebind)
        if type(value) is Tensor and not value.name:
            value.name = name
        self.store(name, value)

    def store(self, name: str, value: Value) -> None:
        scope = self.scope
        if scope.journal is not None:
            scope.journal.setdefault(name, scope.names.get(name))
        scope.names[name] = value

    def unseen(self, *values: Value) -> Value:
        """The result of handing `values` to something that the analysis does not model."""
        escape(self.where.run, *values)
        return UNKNOWN

    def unseen_call(self, *values: Value) -> Value:
        """Like `unseen`, for code that may also set tile shapes."""
        if self.where.run.kernel:
            self.update(vector_tile=UNKNOWN, cube_tile=UNKNOWN)
        return self.unseen(*values)

    def watch(self, block: Block) -> tuple[Exit | None, dict[str, Value | None]]:
        """Run `block`, and tell what each name that it set held before."""
        scope, outer = self.scope, self.scope.journal
        scope.journal = journal = dict[str, Value | None]()
        ending = block()
        scope.journal = outer
        if outer is not None:
            outer.update({name: old for name, old in journal.items() if name not in outer})
        return ending, journal

    def either(self, first: Block, second: Block, *, both_are_traced: bool = False) -> Exit | None:
        """Run two alternatives from the same state, and merge what they leave.

        PyPTO traces both sides of a symbolic condition. Of a Python condition, one side may be dead.
        """
        start = self.where
        paths = [self._try(block, start, both_are_traced) for block in (first, second)]
        endings = [ending for ending, _, _ in paths]
        open_paths = [path for path in paths if path[0] not in (Exit.RETURN, Exit.RAISE)] or paths
        (_, names, one), (_, other_names, other) = open_paths[0], open_paths[-1]
        for name in names | other_names:
            old = self.scope.names.get(name)
            values = [value for value in (names.get(name, old), other_names.get(name, old)) if value is not None]
            self.store(name, join(start.run, values[0], values[-1]))
        may_leave = any(ending and ending is not Exit.RAISE for ending in endings) and start.run.kernel is not None
        moved_by_both = {tensor: move for tensor, move in one.moved.items() if tensor in other.moved}
        self.where = replace(
            start,
            certain=start.certain and (both_are_traced or not may_leave),
            body=start.body if one.body == other.body == start.body else self.serial(),
            vector_tile=one.vector_tile if one.vector_tile is other.vector_tile else UNKNOWN,
            cube_tile=one.cube_tile if one.cube_tile is other.cube_tile else UNKNOWN,
            moved=one.moved | other.moved if both_are_traced else moved_by_both,
        )
        if None in endings:
            return None
        return next((ending for ending in (Exit.CONTINUE, Exit.BREAK, Exit.RETURN) if ending in endings), Exit.RAISE)

    def _try(self, block: Block, start: Where, certain: bool) -> tuple[Exit | None, dict[str, Value], Where]:
        self.where = replace(
            start, certain=start.certain and certain, region=self.serial(), branches=start.branches + 1
        )
        ending, before = self.watch(block)
        names = self.scope.names
        after = {name: names.pop(name) for name in before if name in names}
        names.update({name: old for name, old in before.items() if old is not None})
        return ending, after, self.where


def _skip_expression(m: Machine, node: ast.expr) -> Value:
    return m.unseen(*(m.evaluate(child) for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)))


def _skip_statement(m: Machine, node: ast.stmt) -> None:
    return None
