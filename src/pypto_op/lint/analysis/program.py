"""Walking a whole module: its top level, then its host functions, then each kernel."""

import ast
from collections import Counter
from collections.abc import Callable, Hashable

from pypto_op.lint.analysis import definitions, expressions, loops, statements  # noqa: F401 (they register handlers)
from pypto_op.lint.analysis.calls import enter
from pypto_op.lint.analysis.events import Finished, Program, Run, Traced, Where
from pypto_op.lint.analysis.kernels import is_informative, starting_values
from pypto_op.lint.analysis.machine import Machine
from pypto_op.lint.analysis.values import (
    UNKNOWN,
    Const,
    Data,
    External,
    Function,
    Kernel,
    Node,
    NoResult,
    Tensor,
    Value,
    contents,
    is_none,
    upstream,
)
from pypto_op.lint.api import Api
from pypto_op.lint.layout import role_of
from pypto_op.lint.source import Source

MAX_TRACES = 6  # of one kernel's source, each with other constants
ENTRY_POINTS = ("_wrapper", "_golden")
TOP_OF_FILE = ast.Pass(lineno=1, col_offset=0, end_lineno=1, end_col_offset=0)


def analyse(source: Source, api: Api) -> Program:
    program = Program(source, api)
    m, tracer = Machine(program), _Tracer()
    top = Run(program, "", is_reached=True, old_front_end=api.has_old_front_end)
    _walk(m, Where(top), TOP_OF_FILE, lambda: m.execute(source.tree.body))
    # Last first, since callers tend to follow what they call; only what nothing has called is walked blind.
    walked: set[ast.AST] = set()
    while m.functions:
        function = m.functions.pop()
        if kernel := m.kernel_of.get(function):
            tracer.trace(m, kernel)
        elif function.node not in walked and (not m.entries[function.node] or function.name.endswith(ENTRY_POINTS)):
            walked.add(function.node)
            _run_on_host(m, function)
    for kernel in list(program.kernels):
        tracer.trace(m, kernel)
    m.emit(Finished(TOP_OF_FILE, Where(top), role_of(source, [event.name for event in program.imports])))
    return program


class _Tracer:
    """Traces a kernel with each set of constants that it is launched with, and with none if that leaves code unseen."""

    def __init__(self) -> None:
        self._done: set[tuple[Kernel, Hashable]] = set()
        self._counts = Counter[ast.AST]()

    def trace(self, m: Machine, kernel: Kernel) -> None:
        if kernel.inline and m.entries[kernel.node]:
            return
        launched = _launch_constants(kernel)
        runs = [run for key, given in launched.items() if (run := self._once(m, kernel, key, given))]
        if not launched or any(run.skipped_a_branch for run in runs):
            self._once(m, kernel, (), {})

    def _once(self, m: Machine, kernel: Kernel, key: Hashable, given: dict[str, Value]) -> Run | None:
        if (kernel, key) in self._done or self._counts[kernel.node] >= MAX_TRACES:
            return None
        self._done.add((kernel, key))
        self._counts[kernel.node] += 1
        return _trace(m, kernel, given)


def _walk(m: Machine, where: Where, node: Node, action: Callable[[], object]) -> None:
    scope, m.where = m.scope, where
    m.program.runs.append(where.run)
    try:
        action()
    except RecursionError:
        m.program.gave_up_at = m.statement or node
        m.scope, m.stack, where.run.is_opaque = scope, [], True


def _run_on_host(m: Machine, function: Function) -> None:
    is_reached = function.name.endswith(ENTRY_POINTS) or function.name.startswith("test_") or function.name == "main"
    run = Run(m.program, function.name, is_reached=is_reached, old_front_end=m.api.has_old_front_end)

    def walk() -> None:
        arguments = function.node.args
        parameters = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
        values = {parameter.arg: _host_argument(m, function, parameter) for parameter in parameters}
        values |= {rest.arg: UNKNOWN for rest in (arguments.vararg, arguments.kwarg) if rest}
        run.arguments = values
        run.inputs = [value for value in values.values() if isinstance(value, Data)]
        results = contents([enter(m, function, values)])
        run.returned = upstream([result for result in results if isinstance(result, Data)])
        m.unseen(*(result for result in results if run.is_wrapper or not isinstance(result, NoResult)))
        run.live = upstream(run.escapes)

    _walk(m, Where(run, region=m.serial()), function.node, walk)


def _host_argument(m: Machine, function: Function, parameter: ast.arg) -> Value:
    default = function.defaults.get(parameter.arg)
    if m.run.is_wrapper and default is not None and not is_none(default):
        return default
    scope, m.scope = m.scope, function.scope
    annotation = m.evaluate(parameter.annotation) if parameter.annotation else None
    m.scope = scope
    name = annotation.name if isinstance(annotation, External) else ""
    if name == "pypto.Tensor" or isinstance(annotation, Tensor):
        return Tensor("unknown", parameter, escaped=True, name=parameter.arg) if default is None else UNKNOWN
    if name.startswith("builtins.") or not is_none(default):
        return UNKNOWN
    return Data(is_tensor=name == "torch.Tensor" and default is None)


def _launch_constants(kernel: Kernel) -> dict[Hashable, dict[str, Value]]:
    """The distinct sets of known non-tensor arguments with which the module launches a kernel."""
    function, distinct = kernel.function, {}
    scalars = {parameter.name for parameter in kernel.parameters if parameter.role != "tensor"}
    for launch in kernel.launches if scalars else ():
        given = function.signature.bind(launch.arguments.positional, launch.arguments.keywords)
        given = (function.defaults if launch.arguments.complete else {}) | given
        known = {name: value for name, value in given.items() if name in scalars and is_informative(value)}
        distinct[tuple((name, v.value if isinstance(v, Const) else v) for name, v in known.items())] = known
    return {key: known for key, known in distinct.items() if known}


def _trace(m: Machine, kernel: Kernel, given: dict[str, Value]) -> Run:
    run = Run(m.program, kernel.node.name, kernel, not kernel.inline, kernel.old_front_end)
    run.arguments = starting_values(kernel, given)
    run.is_specialised = bool(given) or kernel.function.scope.parent is not None
    tile = UNKNOWN if kernel.inline else None
    start = Where(run, region=m.serial(), body=m.serial(), vector_tile=tile, cube_tile=tile)

    def walk() -> None:
        unbound = dict.fromkeys(kernel.function.signature.names, UNKNOWN)
        m.unseen(enter(m, kernel.function, unbound | run.arguments, parsed=kernel.old_front_end))
        if not kernel.inline:
            m.emit(Traced(kernel.node, start, kernel))

    _walk(m, start, kernel.node, walk)
    run.live = upstream([*run.escapes, *(value for value in run.arguments.values() if isinstance(value, Tensor))])
    return run
