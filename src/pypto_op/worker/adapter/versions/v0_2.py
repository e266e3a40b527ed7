"""PyPTO 0.2.0, whose front end walks a kernel's syntax tree."""

import ast
import contextlib
import functools
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from types import FrameType
from typing import Any

import pypto

from pypto_op.records.outcome import Site
from pypto_op.worker.adapter.jit import jit_class
from pypto_op.worker.adapter.tracing.observers import paused, tell
from pypto_op.worker.adapter.versions.interface import Internals, Rewrite

JIT = "pypto.frontend.parser.entry:JitCallableWrapper"
SHARED_HOOKS = (
    *(f"{JIT}.{name}" for name in ("_convert_tensors_with_metadata", "_run_with_cpu")),
    *(f"pypto.pypto_impl:{name}" for name in ("SetVerifyData", "PrintIf", "ToFile", "View", "Cast", "Full", "Reshape")),
    *(f"pypto.pypto_impl:Tensor.{name}" for name in ("Move", "GetValidShape", "Format")),
    "pypto.pypto_impl:MatmulExtendParam",
    "pypto.frontend.parser.diagnostics:Source.as_ast",
    "pypto.frontend.parser.diagnostics:DiagnosticItem.render_to_console",
    "pypto.runtime:_pto_to_tensor_data",
    "pypto._controller:loop",
    "pypto:Tensor.base",
    "pypto:CompStage.EXECUTE_GRAPH",
)
# For A2 and A3, from UNSUPPORT_BF16_OPS in PyPTO's opcode.h.
BF16_IN_FP32 = {
    *("Add", "Sub", "Mul", "Div", "Fmod", "Remainder", "Maximum", "Minimum", "Clip", "CopySign", "ExpandExpDif"),
    *("Exp", "Sqrt", "Rsqrt", "Reciprocal", "Abs", "Neg", "Sign", "Relu", "LReLU", "PReLU", "Where", "TriU", "TriL"),
    *("Sum", "Amax", "Amin", "Prod"),
}
BF16_ON_A5 = {"Maximum", "Minimum", "Clip", "CopySign", "Neg", "Where", "TriU", "TriL"}  # which it computes as they are


class Pypto02(Internals):
    hooks: tuple[str, ...] = (*SHARED_HOOKS, f"{JIT}._setup_verify_data")
    widened: Mapping[str, Collection[str]] = {"DT_BF16": BF16_IN_FP32, "DT_FP16": {"Fmod", "Remainder"}}
    version = "0.2.0"
    runs_probes_last = False
    reorders_stores = False
    reinfers_valid_shapes = True

    def __init__(self) -> None:
        self._scopes = itertools.count()

    def compile_for_a5(self) -> None:
        self.widened = {**self.widened, "DT_BF16": BF16_IN_FP32 - BF16_ON_A5}  # without a device it knows only one chip

    def annotated_dtype(self, definition: Any) -> Any:
        return None if definition.status_dtype is None else definition.dtype

    def accepts(self, kernel: Any, tensor: Any, definition: Any) -> bool:
        return True  # it checks only in a debug mode

    def skip_staging(self) -> None:
        jit_class._setup_verify_data = lambda *args, **kwargs: None

    def scalar(self, value: Any) -> Any:
        if isinstance(value, pypto.pypto_impl.SymbolicScalar):
            return pypto.SymbolicScalar.from_base(value)
        return pypto.SymbolicScalar(value if isinstance(value, pypto.SymbolicScalar) else int(value))

    def native_scalar(self, value: Any) -> Any:
        return self.scalar(value).base()

    def observe_front_end(self) -> None:
        pypto.function = _observed_function(pypto.function)
        pypto.loop = pypto._controller.loop = _observed_loop(pypto.loop)

    def in_own_scope(self, add_operations: Callable[[], object]) -> None:
        name = f"pypto_op_{next(self._scopes)}"
        with paused():
            for _ in pypto.loop(1, name=name, idx_name=name):
                add_operations()
        tell("change_scope")

    def statement_site(self, frame: FrameType) -> Site | None:
        if frame.f_code.co_name != "visit":
            return None
        parser: Any = frame.f_locals.get("self")
        node = frame.f_locals.get("node")
        is_statement = (
            isinstance(node, ast.stmt) and not isinstance(node, ast.FunctionDef) and hasattr(parser, "source_name")
        )
        return Site(parser.source_name(), node.lineno) if node and is_statement else None

    def variables_in(self, frame: FrameType) -> dict[str, Any]:
        return dict(frame.f_locals["self"].context.get())

    def identity(self, tensor: Any) -> int:
        return id(tensor)

    def current(self, tensor: Any) -> Any:
        return tensor

    def rewrite_kernels(self, rewrite: Rewrite) -> None:
        diagnostics = pypto.frontend.parser.diagnostics
        stock_init = diagnostics.Source.__init__

        def init(source: Any, program: Any) -> None:
            stock_init(source, program)
            rewrite(source.as_ast(), source.source_name)

        diagnostics.Source.__init__ = init

    def silence_diagnostics(self) -> None:
        # It often prints a later error's text, and with a native backtrace.
        diagnostics = pypto.frontend.parser.diagnostics
        item, level = diagnostics.DiagnosticItem, diagnostics.DiagnosticLevel
        render = item.render_to_console
        item.render_to_console = lambda each: None if each.level in (level.BUG, level.ERROR) else render(each)


def _observed_function(stock: Callable[..., Any]) -> Callable[..., Any]:
    @contextlib.contextmanager
    def function(name: str, *tensors: Any) -> Iterator[Any]:
        with stock(name, *tensors) as recorded:
            if name == "__entry__":  # the later front end, which tells the observers by itself
                yield recorded
                return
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
