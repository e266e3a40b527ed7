"""Imports, functions and classes."""

import ast

from pypto_op.lint.analysis import access, pypto_calls
from pypto_op.lint.analysis.calls import call
from pypto_op.lint.analysis.events import Import
from pypto_op.lint.analysis.machine import Machine, handles
from pypto_op.lint.analysis.values import UNKNOWN, Arguments, Class, External, Function, Node, Scope, Value
from pypto_op.spec.signature import defaults_of, signature_of

_BINDINGS = {"builtins.staticmethod", "builtins.classmethod", "builtins.property"}
_PLAIN_BASES = {"builtins.object", "typing.NamedTuple", "torch.nn.Module"}
_CLASS_MODULES = {"pypto.tensor", "pypto.symbolic_scalar"}  # modules in an import, and classes anywhere else


@handles(ast.Import)
def _import(m: Machine, node: ast.Import) -> None:
    m.note_syntax(node)
    for alias in node.names:
        _note_import(m, alias.name, node)
        top = alias.name.partition(".")[0]
        m.assign(alias.asname or top, External(alias.name if alias.asname else top), node)


@handles(ast.ImportFrom)
def _import_from(m: Machine, node: ast.ImportFrom) -> None:
    m.note_syntax(node)
    module = "." * node.level + (node.module or "")
    for alias in node.names:
        _note_import(m, f"{module}.{alias.name}", node)
        if alias.name == "*":
            for name in m.api.namespaces.get(module, ()):
                m.assign(name, pypto_calls.member(m, module, name, node), node)
            continue
        is_reexported = module in _CLASS_MODULES and alias.name[0].isupper() and not m.api.lacks("pypto", alias.name)
        owner = External("pypto" if is_reexported else module)
        m.assign(alias.asname or alias.name, access.get_attribute(m, owner, alias.name, alias), node)


def _note_import(m: Machine, name: str, node: Node) -> None:
    event = Import(node, m.where, name)
    m.emit(event)
    m.program.imports.append(event)


@handles(ast.Lambda)
def _function(m: Machine, node: ast.FunctionDef | ast.Lambda) -> Function:
    defaults = {name: m.evaluate(default) for name, default in defaults_of(node.args).items()}
    scope = m.scope.parent if m.scope.is_class and m.scope.parent else m.scope
    return Function(node, getattr(node, "name", "<lambda>"), scope, signature_of(node.args), defaults)


@handles(ast.FunctionDef)
def _definition(m: Machine, node: ast.FunctionDef) -> None:
    m.note_syntax(node)
    function = _function(m, node)
    m.functions.append(function)
    m.assign(node.name, _decorated(m, function, node), node)


@handles(ast.ClassDef)
def _class(m: Machine, node: ast.ClassDef) -> None:
    m.note_syntax(node)
    outer, bases = m.scope, [m.evaluate(base) for base in node.bases]
    cls = Class(Scope(outer, is_class=True), [])
    for base in reversed(bases):
        if isinstance(base, Class):
            cls.members.names |= base.members.names
            cls.fields += base.fields
    for line in node.body:
        match line:
            case ast.AnnAssign(ast.Name(name), annotation) if "ClassVar" not in ast.unparse(annotation):
                if name not in cls.fields:
                    cls.fields.append(name)
    external = {base.name if isinstance(base, External) else "" for base in bases if not isinstance(base, Class)}
    cls.is_named_tuple = "typing.NamedTuple" in external
    m.scope = cls.members
    m.execute(node.body)
    m.scope = outer
    # Any other base, such as Enum, may give the members another meaning.
    m.assign(node.name, _decorated(m, cls, node) if external <= _PLAIN_BASES else UNKNOWN, node)


def _decorated(m: Machine, value: Value, node: ast.FunctionDef | ast.ClassDef) -> Value:
    for expression in reversed(node.decorator_list):
        decorator = m.evaluate(expression)
        if isinstance(value, Function) and isinstance(decorator, External) and decorator.name in _BINDINGS:
            value.binding = decorator.name.removeprefix("builtins.")
        else:
            value = call(m, decorator, Arguments([value]), expression)
    return value
