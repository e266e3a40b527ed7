"""A scalar that an `if` chooses, on master. It gets a symbol, which a device sets at the end of the branch.

What follows the `if` in the same body is compiled into each branch, ahead of that. Offsets, conditions and the views
that are only stored get the branch's value there. The valid shape of a computed block gets the first branch's, or the
unset symbol. The interpreter never sets the symbol, so it gets an expression in its place.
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
        self._unset: set[str] = set()

    def end_branch(self, tensors: Mapping[str, Any], scalars: Mapping[str, Any]) -> None:
        self._branches.append(scalars)

    def _choices(self, scalars: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
        """By variable, the values that differ between the branches of the `if` that has ended."""
        second, first = self._branches.pop(), self._branches.pop()
        both = {
            name: (scalar(first[name]), scalar(second[name])) for name in scalars.keys() & first.keys() & second.keys()
        }
        return {name: values for name, values in both.items() if str(values[0]) != str(values[1])}

    def _mentions_unset(self, text: str) -> bool:
        return not self._unset.isdisjoint(re.findall(r"\w+", text))


class ChosenScalars(_Choices):
    def leave_if(self, condition: Any, tensors: Mapping[str, Any], scalars: dict[str, Any]) -> None:
        for name, values in self._choices(scalars).items():
            text = " ".join(map(str, values))
            if _NEEDS_ITS_BRANCH.search(text) or self._mentions_unset(text):
                self._unset.add(str(scalars[name]))
            else:
                scalars[name] = either(condition, *values)


class ChosenValidShapes(_Choices):
    """Finds, in the kernel as it was written, a block that is computed before its valid shape is set."""

    def __init__(self, launch: Trace) -> None:
        super().__init__()
        self._launch = launch
        self._unset_before: list[set[str]] = []  # each open `if`, since a loop in one branch sets nothing in the other

    def begin_body(self, index: Any) -> None:
        self._unset.clear()

    def leave_loop(self) -> None:
        self._unset.clear()

    def enter_if(self) -> None:
        self._unset_before.append(set(self._unset))

    def end_branch(self, tensors: Mapping[str, Any], scalars: Mapping[str, Any]) -> None:
        super().end_branch(tensors, scalars)
        self._unset = set(self._unset_before[-1])

    def leave_if(self, condition: Any, tensors: Mapping[str, Any], scalars: dict[str, Any]) -> None:
        self._unset = self._unset_before.pop() | {str(scalars[name]) for name in self._choices(scalars)}

    def after_operation(self, name: str, arguments: Sequence[Any], result: Any) -> None:
        if self._unset and name not in ("View", "Assemble"):
            shapes = " ".join(str(size) for tensor in tensors_in([arguments, result]) for size in valid_shape(tensor))
            if self._mentions_unset(shapes):
                self._launch.chosen_valid_shape = self._launch.chosen_valid_shape or current_site()
