import ast
from collections.abc import Iterator
from itertools import takewhile

from pypto_op.lint.analysis.events import Definition, Program, Traced
from pypto_op.lint.analysis.values import External, Kernel, Tensor
from pypto_op.lint.examples import FIXED, impl
from pypto_op.lint.rule import Problem, Rule
from pypto_op.lint.rules._shared import is_meant_as_tensor, names_read

rule = Rule(
    "tensor-annotation",
    "error",
    "PyPTO tells a tensor parameter by its annotation, which must be a `pypto.Tensor(...)` object. It takes any other "
    "parameter for a scalar, and refuses a tensor there. Parameters cannot share one such object through a type alias. "
    "On 0.2.0, `from __future__ import annotations` turns every "
    "annotation into a string, and a bare `@jit` cannot see a factory's variable that only the annotations use.",
    "Annotate it as `pypto.Tensor([...], dtype)`.",
    bad=impl(parameters=f"x: {FIXED},\nout: torch.Tensor"),
    good=impl(),
)


@rule.on(Definition)
def check_definition(event: Definition) -> Iterator[Problem]:
    kernel = event.kernel
    for parameter in kernel.parameters:
        annotation = parameter.annotation
        name = annotation.name if isinstance(annotation, External) and parameter.role == "tensor" else None
        if name == "pypto.Tensor" or (name and not kernel.inline):
            message = f"`{parameter.name}` is annotated with the class {name}, so the kernel cannot be called"
            yield Problem(message, parameter.node, is_unconditional=True)
    yield from _shared_annotations(kernel)
    if kernel.old_front_end and not kernel.inline:
        yield from _unreadable_annotations(event.where.run.program, kernel)


@rule.on(Traced)
def check_use(event: Traced) -> Iterator[Problem]:
    for parameter in event.kernel.parameters:
        if parameter.role == "scalar" and is_meant_as_tensor(event.kernel, parameter, event.where.run):
            message = f"`{parameter.name}` is a tensor but is not annotated as one, so the launch raises RuntimeError"
            yield Problem(message, parameter.node)


def _shared_annotations(kernel: Kernel) -> Iterator[Problem]:
    first: dict[Tensor, str] = {}
    for parameter in kernel.parameters if not kernel.inline else ():
        if (
            isinstance(shared := parameter.annotation, Tensor)
            and first.setdefault(shared, parameter.name) != parameter.name
        ):
            alias = ast.unparse(parameter.node.annotation or parameter.node)
            message = f"the type alias `{alias}` annotates both `{first[shared]}` and `{parameter.name}`, "
            fix = "Write `pypto.Tensor(...)` out for each parameter, or make the alias a function that returns one."
            yield Problem(
                message + "so PyPTO takes them for one tensor", parameter.node, is_unconditional=True, fix=fix
            )
            return


def _unreadable_annotations(program: Program, kernel: Kernel) -> Iterator[Problem]:
    tensors = [parameter.node for parameter in kernel.parameters if parameter.role == "tensor"]
    for event in takewhile(lambda event: event.name.startswith("__future__."), program.imports):
        if event.name == "__future__.annotations" and tensors:
            message = "this makes the kernel's annotations strings, so PyPTO sees no tensor parameter"
            yield Problem(message, event.node, is_unconditional=True, fix="Remove the import.")
    scope = kernel.function.scope
    if kernel.is_bare and scope is not program.globals:
        visible = names_read(*kernel.node.body) | program.globals.names.keys()
        for node in tensors:
            for name in sorted(names_read(node) - visible):
                if scope.find(name) is not None and name != "pypto":
                    message = f"`{name}` is used only in annotations, which a bare `@jit` cannot see: NameError"
                    yield Problem(message, node, fix="Write the decorator with parentheses: `@pypto.frontend.jit()`.")
                    return
