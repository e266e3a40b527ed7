"""PyPTO 9.2, whose default front end, `pypto.pil`, builds an IR of its own. A kernel may still ask for the old one."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import pypto

from pypto_op.records.outcome import Site
from pypto_op.worker.adapter.tracing.observers import paused, tell, telling_only_refusals
from pypto_op.worker.adapter.versions.interface import Rewrite
from pypto_op.worker.adapter.versions.v0_2 import JIT, SHARED_HOOKS
from pypto_op.worker.adapter.versions.v9_1 import Pypto91
from pypto_op.worker.debugger import ignoring_breakpoints

_PIL_HOOKS = {
    "compile_pipeline": ("setup_verify_data",),
    "pil2ir": ("collect_store_names", "pil2ir", "dispatch_block"),
    "ops": ("_dyn_for", "_loop_unroll", "_if_else_stmt", "dispatch_block", "pypto_loop_impl", "_patch_methods"),
    "dispatcher": ("dispatch_call", "call_function", "_is_pypto"),
    "parser": ("Source", "ast2pil"),
    "pir": ("BuildContext.wrap", "BuildContext.unwrap", "BuildContext.create_var_like", "ReturnSignal", "Scope"),
    "op_registry": ("impl",),
}


class Pypto92(Pypto91):
    version = "master"
    hooks = (
        *SHARED_HOOKS,
        f"{JIT}._check_input_defs_match_tensors",
        "pypto.frontend.parser.entry:setup_verify_data",
        *(f"pypto.pil.{module}:{name}" for module, names in _PIL_HOOKS.items() for name in names),
    )

    def __init__(self) -> None:
        super().__init__()
        self._is_recording = False
        self._bodies: list[Any] = []  # of the open loops
        # Each is by id, and holds its object so that the id stays unique.
        self._identities: dict[int, tuple[Any, int]] = {}
        self._current: dict[int, Any] = {}

    @contextlib.contextmanager
    def storing_scatters(self) -> Iterator[None]:
        stores = _pil("ops")._patch_methods  # a loop carries only the tensors that these are given
        stores.append((pypto, "scatter_update", 0))
        try:
            yield
        finally:
            stores.pop()

    def skip_staging(self) -> None:
        for module in (pypto.frontend.parser.entry, _pil("compile_pipeline")):
            module.setup_verify_data = lambda tensors: None

    def observe_front_end(self) -> None:
        super().observe_front_end()
        _pil("op_registry").impl(pypto.loop)(_pil("ops").pypto_loop_impl)  # it knows a loop by identity
        is_pypto = _pil("dispatcher")._is_pypto  # it would take our functions for parts of the kernel
        _pil("dispatcher")._is_pypto = lambda module: is_pypto(module) or module.startswith("pypto_op.")
        self._observe_kernels()
        self._observe_loops()
        self._observe_branches()
        self._follow_tensors()

    def in_own_scope(self, add_operations: Callable[[], object]) -> None:
        if not self._is_recording:
            return super().in_own_scope(add_operations)
        context = _pil("pir").BuildContext.current()
        context.emit_tensor_stmts()
        with paused():
            _pil("dispatcher").call_function(_pil("parser").ast2pil(_scope, False), (add_operations,), {}, context)
        return tell("change_scope")

    def statement_site(self, frame: FrameType) -> Site | None:
        call = frame.f_locals.get("call") if frame.f_code.co_name == "dispatch_call" else None
        if call is None:
            return super().statement_site(frame)
        return None if call.span.filename == __file__ else Site(call.span.filename, call.span.begin_line)

    def variables_in(self, frame: FrameType) -> dict[str, Any]:
        if frame.f_code.co_name != "dispatch_call":
            return super().variables_in(frame)
        scope, variables = frame.f_locals["scope"], dict[str, Any]()
        while scope:
            variables = {name: value for name, value in scope.locals.items() if value is not None} | variables
            scope = scope.parent
        return variables

    def identity(self, tensor: Any) -> int:
        return self._identities.get(id(tensor), (None, id(tensor)))[1]

    def current(self, tensor: Any) -> Any:
        return self._current.get(self.identity(tensor), tensor)

    def rewrite_kernels(self, rewrite: Rewrite) -> None:
        super().rewrite_kernels(rewrite)

        @_around(_pil("parser").Source, "__init__")
        def _(stock: Any, source: Any, function: Any) -> None:
            stock(source, function)
            if function is not _scope:
                rewrite(source.func_def, source.filename)

    def _observe_kernels(self) -> None:
        arguments: dict[str, Any] = {}

        @_around(_pil("pil2ir"), "collect_store_names")
        def _(stock: Any, *args: Any) -> None:
            # The body is traced twice, and the first graph is thrown away.
            with telling_only_refusals(), ignoring_breakpoints():
                stock(*args)

        @_around(_pil("pil2ir"), "pil2ir")
        def _(stock: Any, function: Any, values: Any, tensors: Any) -> Any:
            nonlocal arguments
            arguments, self._is_recording = {tensor.name: tensor.base() for tensor in tensors}, True
            try:
                return stock(function, values, tensors)
            finally:
                self._is_recording, self._bodies, self._identities, self._current = False, [], {}, {}

        @_around(_pil("pil2ir"), "dispatch_block")
        def _(stock: Any, *args: Any) -> None:
            tell("begin_kernel", list(arguments.values()))
            try:
                stock(*args)
            except _pil("pir").ReturnSignal:
                for name, argument in arguments.items():  # each gets what its name last holds
                    value = _pil("pir").Scope.current()[name]
                    if isinstance(value, pypto.Tensor) and self.identity(value.base()) != self.identity(argument):
                        tell("move", argument, value.base())
                tell("end_kernel")

    def _observe_loops(self) -> None:
        def in_loop(body: Any, bounds: Any, options: dict[str, Any], record: Callable[[], None]) -> None:
            tell("enter_loop", (1,) if list(map(str, bounds)) == ["0", "1", "1"] else bounds, options)
            self._bodies.append(body)
            record()
            self._bodies.pop()
            tell("leave_loop")

        @_around(_pil("ops"), "_dyn_for")
        def _(stock: Any, body: Any, loop: Any, context: Any) -> None:
            record = functools.partial(stock, body, loop, context)
            if loop.batch:  # `_loop_unroll` tells of each part
                record()
            else:
                in_loop(body, (loop.start, loop.stop, loop.step), vars(loop), record)

        @_around(_pil("ops"), "_loop_unroll")
        def _(stock: Any, body: Any, loop: Any, factor: int, start: Any, stop: Any, ctx: Any) -> None:
            """`loop_unroll` is one loop for each factor."""
            record = functools.partial(stock, body, loop, factor, start, stop, ctx)
            if loop.batch:
                in_loop(body, (start, stop, loop.step * factor), vars(loop) | {"unroll_list": [1]}, record)
            else:
                record()

        @_around(_pil("ops"), "dispatch_block")
        def _(stock: Any, block: Any, is_static: bool) -> Any:
            if self._bodies and block is self._bodies[-1]:
                index = _pil("pir").Scope.current().varmap[block.args[0].id]
                tell("begin_body", index[0] if isinstance(index, tuple) else index)
            result = stock(block, is_static)
            if not is_static:
                tell("change_scope")
            return result

    def _observe_branches(self) -> None:
        branches: list[tuple[Any, Any]] = []  # of each open `if`

        def assigned() -> tuple[dict[str, Any], dict[str, Any]]:
            scope, (first, second) = _pil("pir").Scope.current(), branches[-1]
            values = {name: scope[name] for name in first.store_names | second.store_names}
            tensors = {name: value.base() for name, value in values.items() if isinstance(value, pypto.Tensor)}
            scalars = {name: value for name, value in values.items() if isinstance(value, int | pypto.SymbolicScalar)}
            return tensors, scalars

        @_around(_pil("ops"), "_if_else_stmt")
        def _(stock: Any, condition: Any, first: Any, second: Any, context: Any) -> None:
            tell("enter_if")
            branches.append((first, second))
            try:
                stock(condition, first, second, context)
                tensors, scalars = assigned()
                tell("leave_if", condition, tensors, scalars)
                for name, value in scalars.items():
                    _pil("pir").Scope.current().store(name, value)
            finally:
                branches.pop()

        @_around(_pil("ops"), "dispatch_block")
        def _(stock: Any, block: Any, is_static: bool) -> Any:
            result = stock(block, is_static)
            if branches and any(block is branch for branch in branches[-1]):
                tell("end_branch", *assigned())
            return result

    def _follow_tensors(self) -> None:
        """A tensor that a loop or a branch writes gets a new variable there, and with it a new native object."""
        context = _pil("pir").BuildContext

        def inherit(heir: Any, earlier: Any) -> None:
            self._identities[id(heir)] = heir, self.identity(earlier)
            self._identities.setdefault(id(earlier), (earlier, id(earlier)))

        @_around(context, "unwrap")
        def _(stock: Any, builder: Any, value: Any) -> Any:
            expression = stock(builder, value)
            if isinstance(value, pypto.Tensor) and not value.is_empty():
                inherit(expression, value.base())
            return expression

        @_around(context, "create_var_like")
        def _(stock: Any, builder: Any, name: str, expression: Any) -> Any:
            variable = stock(builder, name, expression)
            inherit(variable, expression)
            return variable

        @_around(context, "wrap")
        def _(stock: Any, builder: Any, expression: Any) -> Any:
            value = stock(builder, expression)
            if isinstance(value, pypto.Tensor) and value is not expression:
                inherit(value.base(), expression)
                self._current[self.identity(expression)] = value.base()
            return value


def _scope(add_operations: Callable[[], object]) -> None:
    """The front end reads this as part of the kernel."""
    for _ in pypto.loop(1):
        add_operations()


def _pil(module: str) -> Any:
    return sys.modules[f"pypto.pil.{module}"]


def _around(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replace a function of PyPTO's with one that is given the original first."""

    def replace(replacement: Callable[..., Any]) -> None:
        stock = getattr(owner, name)
        setattr(owner, name, lambda *args, **kwargs: replacement(stock, *args, **kwargs))

    return replace
