"""What a rule is made of."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal, TypeVar

from msgspec import Struct

from pypto_op.lint.analysis.values import Node

Severity = Literal["error", "warning"]


class Problem(Struct):
    """What a check yields, when a plain message about the event's own node is not enough."""

    message: str
    node: Node | None = None
    is_uncertain: bool = False  # a warning, although the rule's findings are errors
    is_unconditional: bool = False  # an error, even in code that may never run
    fix: str = ""
    path: Path | None = None  # for a folder's rules, with `line`
    line: int = 1


Check = Callable[[Any], Iterable[str | Problem]]
SomeCheck = TypeVar("SomeCheck", bound=Check)


class Rule(Struct, eq=False):
    name: str
    severity: Severity
    summary: str  # what the rule forbids, and what would happen
    fix: str
    bad: dict[str, str]  # example files by name
    good: dict[str, str]
    fails_on_pypto: bool = True  # the bad example raises, crashes or gives other values than the good one
    is_convention: bool = False  # it applies to operator files, whether or not the code runs
    old_front_end_only: bool = False
    is_default: bool = True
    checks: list[tuple[type, frozenset[str], Check]] = []

    def on(self, event: type, *names: str) -> Callable[[SomeCheck], SomeCheck]:
        """Run the decorated check on each event of this type; with `names`, only on events so named."""

        def register(check: SomeCheck) -> SomeCheck:
            self.checks.append((event, frozenset(names), check))
            return check

        return register


class Finding(Struct, frozen=True, order=True):
    path: str
    line: int
    column: int
    rule: str
    severity: Severity
    message: str
    fix: str
    source_line: str = ""
