import ast
from collections.abc import Iterator

from pypto_op.lint.analysis.events import Finished, Program
from pypto_op.lint.analysis.host import is_harmless
from pypto_op.lint.examples import ADD_ONE, edited, impl
from pypto_op.lint.rule import Problem, Rule

rule = Rule(
    "missing-entry-point",
    "error",
    "An impl needs a jit kernel and an `<op>_wrapper`. Without the decorator, the first PyPTO call raises TypeError, "
    "and a body that uses only operators silently runs as torch.",
    "Put `@pypto.frontend.jit` on the kernel, and launch it from `<op>_wrapper`.",
    bad=edited(impl(ADD_ONE), "@pypto.frontend.jit\n", ""),
    good=impl(ADD_ONE),
    is_convention=True,
)


@rule.on(Finished)
def check(event: Finished) -> Iterator[Problem]:
    program = event.where.run.program
    role = event.role
    if role.kind != "impl":
        return
    wrapper = f"{role.op}_wrapper"
    kernels = [kernel for kernel in program.kernels if not kernel.inline]
    if not kernels and not _may_have_unseen_kernel(program):
        meant = max(reversed(program.source.functions.values()), key=_resemblance_to_kernel, default=None)
        yield Problem("no function here is a jit kernel, so nothing is compiled for the NPU", meant)
    if role.in_workspace and program.globals.find(wrapper) is None and not _imports_all_of_an_impl(program):
        message = f"there is no `{wrapper}`, so the operator cannot be called or verified"
        yield Problem(
            message,
            kernels[0].node if kernels else None,
            fix=f"Add `{wrapper}`, which allocates the outputs and launches the kernel.",
        )


def _may_have_unseen_kernel(program: Program) -> bool:
    """The kernel, or the decorator, may come from another of the user's modules."""
    return (
        program.gave_up_at is not None
        or any(not is_harmless(call.name) and not call.name.endswith("_golden") for call in program.calls)
        or _imports_all_of_an_impl(program)
    )


def _resemblance_to_kernel(function: ast.FunctionDef) -> tuple[bool, bool, bool]:
    has_shapes = any(isinstance(parameter.annotation, ast.Call) for parameter in function.args.args)
    return function.name.endswith("kernel"), has_shapes, not function.name.endswith("_wrapper")


def _imports_all_of_an_impl(program: Program) -> bool:
    return any(event.name.endswith("_impl.*") for event in program.imports)
