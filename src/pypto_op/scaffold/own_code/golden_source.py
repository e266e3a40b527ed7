"""What the source of a user's torch function says about its parameters and results. Nothing here runs it."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pypto_op.errors import UserError, suggestion
from pypto_op.files import shown
from pypto_op.spec.python_source import PythonSource, joined_as_utf_8
from pypto_op.spec.signature import defaults_of

SCALAR_EXAMPLES: dict[str, Any] = {"float": 1.0, "int": 1, "bool": False}
EXAMPLES_BY_NAME: dict[str, Any] = {"eps": 1e-5, "epsilon": 1e-5, "dim": -1, "axis": -1}
_OPTIONAL_TENSOR = re.compile("bias|mask|weight|gamma|beta|residual")


@dataclass(frozen=True)
class GoldenParameter:
    name: str
    is_tensor: bool
    value: Any = None  # of a scalar: its default, or else an example
    default: str | None = None  # as source
    keyword_only: bool = False


def choose_function(source: PythonSource, op: str, wanted: str = "") -> ast.FunctionDef:
    """The function that was asked for, or else the one that is evidently the golden."""
    defined, path = source.functions, source.path
    if wanted:
        if wanted not in defined:
            raise UserError(f"{shown(path)} defines no function {wanted!r}.{suggestion(wanted, defined)}")
        return defined[wanted]
    public = [name for name in defined if not name.startswith(("_", "test_")) and name != "main"]
    helpers = {node.id for name in public for node in ast.walk(defined[name]) if isinstance(node, ast.Name)}
    named = [[name for name in (f"{op}_golden", op) if name in defined][:1], [n for n in public if "golden" in n]]
    for choices in (*named, [name for name in public if name not in helpers]):
        if len(choices) == 1:
            return defined[choices[0]]
    if not public:
        raise UserError(f"{shown(path)} defines no function that could be the golden")
    raise UserError(
        f"{shown(path)} defines {', '.join(public)}; say which is the golden, as in {path.name}:{public[0]}"
    )


def renamed(source: PythonSource, function: ast.FunctionDef, name: str) -> str:
    """The file with `function` under a new name. The rest stays as it was written, but is now UTF-8."""
    lines = [line.encode() for line in source.lines]  # ast counts columns in bytes
    old = function.name.encode()
    places = [(function.lineno, lines[function.lineno - 1].index(old, function.col_offset + len("def")))]
    places += [(node.lineno, node.col_offset) for node in _references(source.tree, function.name)]
    for row, column in sorted(places, reverse=True):
        lines[row - 1] = lines[row - 1][:column] + name.encode() + lines[row - 1][column + len(old) :]
    return joined_as_utf_8(lines).decode()


def parameters(function: ast.FunctionDef, module: ast.Module) -> list[GoldenParameter]:
    arguments = function.args
    if arguments.vararg or arguments.posonlyargs:
        raise UserError(f"{function.name} has parameters that cannot be passed by name; give each input a plain one")
    defaults, known = defaults_of(arguments), _constants(module)
    return [
        _parameter(argument, defaults.get(argument.arg), known, keyword_only=argument in arguments.kwonlyargs)
        for argument in [*arguments.args, *arguments.kwonlyargs]
    ]


def _constants(module: ast.Module) -> dict[str, ast.expr]:
    """The names that the file assigns exactly once."""
    assigned: dict[str, list[ast.expr]] = {}
    for node in ast.walk(module):
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                assigned.setdefault(name, []).append(value)
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                for target, value in zip(targets, values, strict=False):
                    assigned.setdefault(ast.unparse(target), []).append(value)
    return {name: values[0] for name, values in assigned.items() if len(values) == 1}


def returned_names(function: ast.FunctionDef) -> list[str]:
    """What the function calls each of its results, or "" where one is a longer expression."""
    match function.body[-1]:
        case ast.Return(ast.Tuple(values) | ast.List(values)):
            return [_variable(value) for value in values]
        case ast.Return(ast.Dict(keys)):
            return [str(key.value) if isinstance(key, ast.Constant) else "" for key in keys]
        case ast.Return(ast.expr() as value):
            return [_variable(value)]
    return []


def _variable(node: ast.expr) -> str:
    """The `x` of `x`, `x.contiguous()` or `x.to(dtype)`."""
    match node:
        case ast.Name(name):
            return name
        case ast.Call(ast.Attribute(owner, "to" | "contiguous" | "float" | "half" | "type_as" | "npu")):
            return _variable(owner)
    return ""


def widths(module: ast.Module) -> list[int]:
    """The numbers in the file that could be the length of an axis."""
    numbers = (node.value for node in ast.walk(module) if isinstance(node, ast.Constant) and type(node.value) is int)
    return list(dict.fromkeys(number for number in numbers if 8 <= number <= 8192))


def _parameter(
    argument: ast.arg, default: ast.expr | None, known: dict[str, ast.expr], keyword_only: bool
) -> GoldenParameter:
    name, annotation = argument.arg, ast.unparse(argument.annotation) if argument.annotation else ""
    if default is None:
        example = EXAMPLES_BY_NAME.get(name, SCALAR_EXAMPLES.get(annotation))
        return GoldenParameter(name, "Tensor" in annotation or example is None, example, None, keyword_only)
    try:
        value = ast.literal_eval(known.get(ast.unparse(default), default))
    except (ValueError, TypeError):  # computed, so the golden keeps it to itself
        value = None
    is_optional = ast.unparse(default) == "None" and not annotation and bool(_OPTIONAL_TENSOR.search(name))
    return GoldenParameter(name, "Tensor" in annotation or is_optional, value, repr(value), keyword_only)


def _references(node: ast.AST, name: str) -> Iterator[ast.Name]:
    if isinstance(node, ast.FunctionDef | ast.Lambda) and name in (argument.arg for argument in node.args.args):
        return
    if isinstance(node, ast.Name) and node.id == name:
        yield node
    for child in ast.iter_child_nodes(node):
        yield from _references(child, name)
