"""PyPTO 0.2.0, whose front end walks a kernel's syntax tree."""

import ast
import contextlib
import functools
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import pypto
from pypto.frontend.parser import diagnostics
from pypto.frontend.parser.entry import JitCallableWrapper

from pypto_op.records.outcome import Site
from pypto_op.worker.adapter.tracing.observers import tell
from pypto_op.worker.adapter.versions.interface import Internals, Rewrite


class Pypto02(Internals):
    jit_class = JitCallableWrapper
    native = pypto.pypto_impl
    dump_folders = "*/verify_*"

    def has_annotated_dtype(self, definition: Any) -> bool:
        return definition.status_dtype is not None

    def scalar(self, value: Any) -> Any:
        if isinstance(value, self.native.SymbolicScalar):
            return pypto.SymbolicScalar.from_base(value)
        return pypto.SymbolicScalar(value if isinstance(value, pypto.SymbolicScalar) else int(value))

    def native_scalar(self, value: Any) -> Any:
        return self.scalar(value).base()

    def observe_front_end(self) -> None:
        pypto.function = _observed_function(pypto.function)
        pypto.loop = pypto._controller.loop = _observed_loop(pypto.loop)

    def statement_site(self, frame: FrameType) -> Site | None:
        if frame.f_code.co_name != "visit":
            return None
        parser: Any = frame.f_locals.get("self")
        node = frame.f_locals.get("node")
        is_statement = isinstance(node, ast.stmt) and hasattr(parser, "source_name")
        return Site(parser.source_name(), node.lineno) if node and is_statement else None

    def identity(self, tensor: Any) -> int:
        return id(tensor)

    def rewrite_kernels(self, rewrite: Rewrite) -> None:
        stock_init = diagnostics.Source.__init__

        def init(source: Any, program: Any) -> None:
            stock_init(source, program)
            rewrite(source.as_ast(), source.source_name)

        diagnostics.Source.__init__ = init

    def silence_diagnostics(self) -> None:
        # It often prints a later error's text, and with a native backtrace.
        item, level = diagnostics.DiagnosticItem, diagnostics.DiagnosticLevel
        render = item.render_to_console
        item.render_to_console = lambda each: None if each.level in (level.BUG, level.ERROR) else render(each)


def _observed_function(stock: Callable[..., Any]) -> Callable[..., Any]:
    @contextlib.contextmanager
    def function(name: str, *tensors: Any) -> Iterator[Any]:
        with stock(name, *tensors) as recorded:
            tell("begin_kernel", [tensor.base() for tensor in tensors if isinstance(tensor, pypto.Tensor)])
            yield recorded
            tell("end_kernel")

    return function


def _observed_loop(stock: Callable[..., Iterator[Any]]) -> Callable[..., Iterator[Any]]:
    @functools.wraps(stock)
    def loop(*bounds: Any, **options: Any) -> Iterator[Any]:
        if options.get("name") == "default_loop_1":  # the front end's own, around every body
            yield from stock(*bounds, **options)
            return
        tell("enter_loop", bounds, options)
        for index in stock(*bounds, **options):
            tell("begin_body", index)
            yield index
        tell("leave_loop")

    return loop
