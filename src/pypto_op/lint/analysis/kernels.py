"""Defining a kernel, and the values with which its trace starts."""

import ast

from pypto_op.lint.analysis.events import Definition
from pypto_op.lint.analysis.machine import Machine
from pypto_op.lint.analysis.scalars import fresh_symbol
from pypto_op.lint.analysis.values import (
    STATIC,
    UNKNOWN,
    Arguments,
    Axis,
    Class,
    Const,
    External,
    Function,
    Instance,
    Items,
    Jit,
    Kernel,
    Parameter,
    Static,
    Symbol,
    Table,
    Tensor,
    Value,
    integer,
)

# Annotations that are meant for a tensor, although PyPTO does not accept them.
TENSOR_CLASSES = ("pypto.Tensor", "torch.Tensor", "torch.tensor")


def decorate(m: Machine, arguments: Arguments, *, inline: bool) -> Value:
    new_ir = arguments.keywords.get("new_ir", Const(False))
    options = Jit(inline, not isinstance(new_ir, Const) or bool(new_ir.value))
    function = arguments.get(0, "func")
    return options if function is None else define(m, options, function, is_bare=True)


def define(m: Machine, options: Jit, function: Value, *, is_bare: bool = False) -> Value:
    if not isinstance(function, Function) or not isinstance(function.node, ast.FunctionDef):
        return UNKNOWN
    node, caller = function.node, m.scope
    m.scope = function.scope
    parameters = [_parameter(m, arg) for arg in node.args.posonlyargs + node.args.args]
    m.scope = caller
    kernel = Kernel(function, node, parameters, options.inline, m.api.has_old_front_end and not options.new_ir, is_bare)
    m.run.is_reached = True
    m.program.kernels.append(kernel)
    m.kernel_of[function] = kernel
    m.emit(Definition(node, m.where, kernel))
    return kernel


def starting_values(kernel: Kernel, given: dict[str, Value]) -> dict[str, Value]:
    """A tensor for each tensor parameter, and for the rest what a launch has `given`, if anything."""
    values: dict[str, Value] = {}
    for parameter in kernel.parameters:
        value = given.get(parameter.name)
        if parameter.role == "tensor":
            values[parameter.name] = _argument(parameter)
        elif value is not None and is_informative(value):
            values[parameter.name] = value
        else:
            values[parameter.name] = Static() if parameter.role == "scalar" and not kernel.inline else UNKNOWN
    return values


def is_informative(value: Value) -> bool:
    """Whether a launch's non-tensor argument tells a trace anything."""
    return isinstance(value, Const | Items | Table | Instance | Function | External)


def is_dynamic(size: Value) -> bool:
    """Whether a size in an annotation declares a dynamic axis."""
    return (
        isinstance(size, Symbol) or integer(size) == -1 or (isinstance(size, External) and size.name == "pypto.DYNAMIC")
    )


def _parameter(m: Machine, node: ast.arg) -> Parameter:
    if node.annotation is None:
        return Parameter(node, None, "scalar")
    annotation = m.evaluate(node.annotation)
    if isinstance(annotation, Tensor) or (isinstance(annotation, External) and annotation.name in TENSOR_CLASSES):
        return Parameter(node, annotation, "tensor")
    is_plain = isinstance(annotation, External) and annotation.name.startswith(("builtins.", "typing.", "pypto."))
    return Parameter(
        node, annotation, "scalar" if is_plain or isinstance(annotation, Class | Const) else "undetermined"
    )


def _argument(parameter: Parameter) -> Tensor:
    tensor = Tensor("argument", parameter.node, name=parameter.name)
    annotation = parameter.annotation
    if isinstance(annotation, Tensor):
        tensor.dtype, tensor.ranked = annotation.dtype, annotation.ranked
        tensor.dims = tuple(_size(Axis(tensor, axis), size) for axis, size in enumerate(annotation.dims))
        # Working kernels exist whose DYNAMIC and STATIC marks are fewer than the real axes.
        tensor.rank_is_claimed = all(isinstance(size, External) for size in annotation.dims)
    return tensor


def _size(axis: Axis, declared: Value) -> Value:
    if is_dynamic(declared):
        return fresh_symbol(axis)
    if isinstance(declared, Const):
        return Const(declared.value, axis)
    return STATIC if isinstance(declared, External) and declared.name == "pypto.STATIC" else UNKNOWN
