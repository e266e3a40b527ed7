"""The hooks that tell the observers what PyPTO records."""

import functools
import sys
from collections.abc import Callable
from types import BuiltinFunctionType, FrameType, SimpleNamespace
from typing import Any

import pypto
from pypto import pypto_impl

from pypto_op.host.sites import is_users
from pypto_op.records.outcome import Site
from pypto_op.worker.adapter.jit import unknown_pypto
from pypto_op.worker.adapter.tracing.observers import record, tell
from pypto_op.worker.adapter.versions import internals

_NOT_OPERATIONS = ("Get", "Set", "Print", "ToFile", "Is", "Begin", "End", "Launch", "Copy", "Device", "Operator")
_OPERATIONS_ALL_THE_SAME = ("GetTensorData", "SetTensorData", "CopySign", "IsFinite")

unobserved: Any = SimpleNamespace(**vars(pypto_impl))  # for the operations that we add to a kernel


def current_site() -> Site | None:
    """The user's line that is being recorded."""
    frame: FrameType | None = sys._getframe(1)
    while frame and not (site := site_in(frame, frame.f_lineno)):
        frame = frame.f_back
    return site


def site_in(frame: FrameType, line: int) -> Site | None:
    file = frame.f_code.co_filename
    return Site(file, line) if is_users(file) else internals.statement_site(frame)


def install(mode: str) -> None:
    """Call this before the user's code imports names from pypto."""
    if hook := internals.missing_hook():
        raise unknown_pypto(mode, hook)
    _install()


def are_installed() -> bool:
    return bool(_install.cache_info().currsize)


def observe_operations(part_of_name: str = "") -> None:
    for name, function in list(vars(pypto_impl).items()):
        is_operation = not name.startswith(_NOT_OPERATIONS) or name in _OPERATIONS_ALL_THE_SAME
        if isinstance(function, BuiltinFunctionType) and is_operation and part_of_name in name:
            setattr(pypto_impl, name, _observed_operation(name, function))


@functools.cache
def _install() -> None:
    observe_operations()
    internals.observe_front_end()
    stock_init, stock_move = pypto.Tensor.__init__, pypto.Tensor.move

    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        stock_init(self, *args, **kwargs)
        tell("declare", self.base())

    def move(self: Any, other: Any) -> None:
        if not isinstance(other, pypto.Tensor):
            return stock_move(self, other)  # type: ignore[no-any-return]
        tell("move", self.base(), other.base())
        record("Move", pypto_impl.Tensor.Move, self.base(), other.base())
        return None

    pypto.Tensor.__init__, pypto.Tensor.move = init, move
    pypto_impl.MatmulExtendParam = _readable_extend_params()


def _readable_extend_params() -> type:
    """PyPTO's class shows none of its fields."""

    class Readable(pypto_impl.MatmulExtendParam):  # type: ignore[misc]
        def __init__(self, **given: Any) -> None:
            super().__init__(**given)
            if given:  # no tensor is kept, since one that is held stays in the graph
                self.options = SimpleNamespace(
                    is_scaled=bool(given["scale"]) or not given["scale_tensor"].IsEmpty(),
                    has_relu=given["relu_type"].name == "RELU",
                    trans_mode=given["trans_mode"].name,
                )

    return Readable


def _observed_operation(name: str, stock: Callable[..., Any]) -> Callable[..., Any]:
    def operation(*args: Any, **kwargs: Any) -> Any:
        arguments = (*args, *kwargs.values())
        tell("before_operation", name, arguments)
        result = record(name, stock, *args, **kwargs)
        tell("after_operation", name, arguments, result)
        return result

    return operation
