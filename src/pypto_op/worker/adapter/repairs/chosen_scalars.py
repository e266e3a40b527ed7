"""A scalar that an `if` chooses, on master. It gets a symbol, which a device sets at the end of the branch.

What follows the `if` in the same body is compiled into each branch, ahead of that. Offsets and the views that are only
stored get the branch's value there; the valid shape of a computed block gets the first branch's, or the unset symbol.
The interpreter never sets the symbol, so a later loop gets an expression in its place.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pypto_op.worker.adapter.tracing.hooks import current_site
from pypto_op.worker.adapter.tracing.observers import Observer
from pypto_op.worker.adapter.tracing.tails import either, valid_shape
from pypto_op.worker.adapter.tracing.tracer import tensors_in
from pypto_op.worker.adapter.versions import scalar
from pypto_op.worker.checks.trace import Trace

_NEEDS_ITS_BRANCH = re.compile(r"GetTensorData|[/%] ?[^\d ]")  # elsewhere it may be unread, or divide by zero


class _Choices(Observer):
    def __init__(self) -> None:
        self._branches: list[Mapping[str, Any]] = []  # of the open `if`s

    def end_branch(self, tensors: Mapping[str, Any], scalars: Mapping[str, Any]) -> None:
        self._branches.append(scalars)

    def _choices(self, scalars: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
        """Each variable's values in the two branches of the `if` that has ended."""
        second, first = self._branches.pop(), self._branches.pop()
        names = scalars.keys() & first.keys() & second.keys()
        return {name: (scalar(first[name]), scalar(second[name])) for name in names}


class ChosenScalars(_Choices):
    def leave_if(self, condition: Any, tensors: Mapping[str, Any], scalars: dict[str, Any]) -> None:
        for name, values in self._choices(scalars).items():
            if not any(_NEEDS_ITS_BRANCH.search(str(value)) for value in values):
                scalars[name] = either(condition, *values)


class ChosenValidShapes(_Choices):
    """Finds, in the kernel as it was written, a block that is computed before its valid shape is set."""

    def __init__(self, launch: Trace) -> None:
        super().__init__()
        self._launch = launch
        self._unset: set[str] = set()

    def begin_body(self, index: Any) -> None:
        self._unset.clear()

    def leave_loop(self) -> None:
        self._unset.clear()

    def leave_if(self, condition: Any, tensors: Mapping[str, Any], scalars: dict[str, Any]) -> None:
        choices = self._choices(scalars).items()
        self._unset |= {str(scalars[name]) for name, (first, second) in choices if str(first) != str(second)}

    def after_operation(self, name: str, arguments: Sequence[Any], result: Any) -> None:
        if self._unset and name not in ("View", "Assemble"):
            shapes = " ".join(str(size) for tensor in tensors_in([arguments, result]) for size in valid_shape(tensor))
            if self._unset.intersection(re.findall(r"\w+", shapes)):
                self._launch.chosen_valid_shape = self._launch.chosen_valid_shape or current_site()
