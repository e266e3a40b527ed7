"""In the user's own process: taking over the calls of kernels, and nothing else of PyPTO."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import pypto

from pypto_op.host.sites import is_users
from pypto_op.records.outcome import Site
from pypto_op.worker.adapter import native
from pypto_op.worker.adapter.jit import jit_class

# A packaged operator reads this attribute of `pypto` to learn that CPU tensors will get real values.
RUN_MODE = "_pypto_op_run_mode"

_stock_call = jit_class.__call__
_stock_names = dict(vars(pypto))


@contextlib.contextmanager
def redirecting_calls(launch: Callable[..., None]) -> Iterator[None]:
    """`launch` gets the kernel, what to call in a fork, the kernel's line and the arguments."""
    before, mode = jit_class.__call__, getattr(pypto, RUN_MODE, None)
    if mode == "cpu":  # under `run` or `verify`, whose process has compiled, and so cannot fork
        yield
        return

    def call(kernel: Any, *args: Any, **kwargs: Any) -> None:
        native.stop_compiler_threads()
        code = kernel._original_func.__code__
        in_fork = functools.partial(_call_in_fork, kernel)
        launch(kernel, in_fork, Site(code.co_filename, code.co_firstlineno), args, kwargs)

    jit_class.__call__ = call
    setattr(pypto, RUN_MODE, "forks")
    try:
        yield
    finally:
        jit_class.__call__ = before
        setattr(pypto, RUN_MODE, mode)


def stock_call() -> Callable[..., Any]:
    """What a fork's launcher is to build on."""
    return _stock_call if getattr(pypto, RUN_MODE, None) == "forks" else jit_class.__call__  # type: ignore[no-any-return]


def _call_in_fork(kernel: Any, /, *args: Any, **kwargs: Any) -> None:
    _bind_hooked_names(kernel)
    kernel(*args, **kwargs)


@functools.cache
def _bind_hooked_names(kernel: Any) -> None:
    """The hooks came after the user's `from pypto import loop`."""
    hooked = {id(stock): now for name, stock in _stock_names.items() if (now := vars(pypto).get(name)) is not stock}
    loaded = (vars(each) for each in list(sys.modules.values()) if isinstance(each, ModuleType))
    for names in [
        kernel._original_func.__globals__,
        *(each for each in loaded if is_users(each.get("__file__") or "")),
    ]:
        names.update(
            {name: hooked[id(value)] for name, value in names.items() if callable(value) and id(value) in hooked}
        )
