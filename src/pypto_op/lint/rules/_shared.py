"""Questions that several rules ask."""

import ast
import re
from collections.abc import Iterator

from pypto_op.lint.analysis.events import Call, Event, Loop, Op, Program, Run, Write
from pypto_op.lint.analysis.shapes import VECTOR_OPS
from pypto_op.lint.analysis.values import (
    Const,
    Data,
    Kernel,
    Parameter,
    Static,
    Symbol,
    Tensor,
    Value,
    known_items,
)

_OUTPUT_NAME = re.compile(r"(^|_)(out|output|outputs|res|result|dst)\d*($|_)", re.IGNORECASE)
_GRADIENT_OF_OUTPUT = re.compile(r"(d|grad)_out", re.IGNORECASE)
RUNNER = "pypto_op.cli.script."


def label(value: Value) -> str:
    return f"`{value.name}`" if isinstance(value, Tensor) and value.name else "this tensor"


def tensor_arguments(run: Run) -> list[Tensor]:
    return [value for value in run.arguments.values() if isinstance(value, Tensor) and value.kind == "argument"]


def may_be_written(tensor: Tensor) -> bool:
    return bool(tensor.writes) or tensor.escaped


def writes_nothing(run: Run) -> bool:
    """Whether a jit kernel certainly leaves all its arguments as they were."""
    is_jit = run.kernel is not None and not run.kernel.inline
    return is_jit and not run.is_opaque and not any(map(may_be_written, tensor_arguments(run)))


def is_output(run: Run, tensor: Tensor) -> bool:
    """Whether an argument is written, is named like an output, or is launched with a fresh or returned tensor."""
    if tensor.writes or (_OUTPUT_NAME.search(tensor.name) and not _GRADIENT_OF_OUTPUT.match(tensor.name)):
        return True
    if run.kernel is None or tensor.name not in run.arguments:
        return False
    position = list(run.arguments).index(tensor.name)
    for launch in run.kernel.launches:
        given, host = launch.arguments.get(position, tensor.name), launch.where.run
        is_passed_twice = sum(each is given for each in launch.arguments.values) > 1  # to be updated through the other
        is_returned = given in host.returned and host.is_wrapper and not is_passed_twice
        if isinstance(given, Data) and ((given.is_blank and not given.sources) or is_returned):
            return True
    return False


def is_meant_as_tensor(kernel: Kernel, parameter: Parameter, run: Run | None) -> bool:
    """Whether a parameter that PyPTO takes for a scalar is given a tensor, or used as one."""
    position = kernel.parameters.index(parameter)
    for launch in kernel.launches:
        given = launch.arguments.get(position, parameter.name)
        if isinstance(given, Data) and given.is_tensor and launch.where.certain:
            return True
    value = run.arguments.get(parameter.name) if run else None
    return isinstance(value, Static) and value.used_as_tensor


def reads(event: Op | Write) -> list[Tensor]:
    if isinstance(event, Op):
        return event.operands
    return [event.source] if isinstance(event.source, Tensor) else []


def walks(event: Op | Write) -> Iterator[tuple[Tensor, int, Symbol, Loop]]:
    """Each axis on which a view or assemble moves with a loop: the tensor, the axis, the offset and the loop."""
    tensor, offsets = (
        (event.args.get("input"), event.args.get("offsets")) if isinstance(event, Op) else (event.target, event.offsets)
    )
    if not isinstance(tensor, Tensor):
        return
    for axis, offset in enumerate(known_items(offsets)):
        if type(offset) is Symbol:
            yield from ((tensor, axis, offset, loop) for loop in enclosing_loops(event) if loop in offset.atoms)


def enclosing_loops(event: Event) -> Iterator[Loop]:
    loop = event.where.loop
    while loop:
        yield loop
        loop = loop.where.loop


def has_fixed_trip(loop: Loop) -> bool:
    return all(isinstance(bound, Const) for bound in (loop.range.start, loop.range.stop, loop.range.step))


def host_sets(program: Program, setter: str) -> bool:
    """A tile shape that the host has set is inherited by the kernels that it launches."""
    return any(op.name == setter for run in program.runs if run.is_reached and not run.kernel for op in run.ops)


def uses_runner(program: Program) -> bool:
    """The toolkit's runner compares, prints the markers, parses the flags, seeds, and picks the device."""
    return any(call.name.startswith(RUNNER) for call in program.calls)


def names_read(*nodes: ast.AST) -> set[str]:
    found = (child for node in nodes for child in ast.walk(node))
    return {child.id for child in found if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Load)}


def needs_vector_tile(op: Op) -> bool:
    """A cast to the same dtype records nothing."""
    return op.name in VECTOR_OPS and not (isinstance(op.result, Tensor) and op.result.kind == "unknown")


def comparisons(program: Program) -> list[Call]:
    """The calls of a comparator that a test may use."""
    accepted = ("assert_allclose", "detailed_tensor_compare", "testing.assert_close")
    return [call for call in program.calls if call.name.endswith(accepted)]
