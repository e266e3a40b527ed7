"""The hooks that tell the observers what PyPTO records."""

import functools
import sys
from collections.abc import Callable
from types import BuiltinFunctionType, FrameType
from typing import Any

import pypto
from pypto import pypto_impl

from pypto_op.host.sites import is_users
from pypto_op.records.outcome import Site
from pypto_op.worker.adapter.tracing.observers import tell
from pypto_op.worker.adapter.versions import internals

_NOT_OPERATIONS = ("Get", "Set", "Print", "ToFile", "Is", "Begin", "End", "Launch", "Copy", "Device", "Operator")
_OPERATIONS_ALL_THE_SAME = ("GetTensorData", "SetTensorData", "CopySign")


def current_site() -> Site | None:
    """The user's line that is being recorded."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if is_users(frame.f_code.co_filename):
            return Site(frame.f_code.co_filename, frame.f_lineno)
        if site := internals.statement_site(frame):
            return site
        frame = frame.f_back
    return None


@functools.cache
def install() -> None:
    """Call this before the user's code imports names from pypto."""
    for name, function in list(vars(pypto_impl).items()):
        is_operation = not name.startswith(_NOT_OPERATIONS) or name in _OPERATIONS_ALL_THE_SAME
        if isinstance(function, BuiltinFunctionType) and is_operation:
            setattr(pypto_impl, name, _observed_operation(name, function))
    internals.observe_front_end()
    stock_init, stock_move = pypto.Tensor.__init__, pypto.Tensor.move

    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        stock_init(self, *args, **kwargs)
        tell("declare", self.base())

    def move(self: Any, other: Any) -> None:
        if isinstance(other, pypto.Tensor):
            tell("move", self.base(), other.base())
        stock_move(self, other)

    pypto.Tensor.__init__, pypto.Tensor.move = init, move


def _observed_operation(name: str, stock: Callable[..., Any]) -> Callable[..., Any]:
    def operation(*args: Any, **kwargs: Any) -> Any:
        arguments = (*args, *kwargs.values())
        tell("before_operation", name, arguments)
        result = stock(*args, **kwargs)
        tell("after_operation", name, arguments, result)
        return result

    return operation
