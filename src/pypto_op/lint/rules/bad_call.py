from collections.abc import Iterator

from pypto_op.errors import closest
from pypto_op.lint.analysis.events import ApiCall, Launch, Write
from pypto_op.lint.analysis.shapes import dtype_of
from pypto_op.lint.analysis.values import Arguments, Const, Element, Items, Symbol, Tensor, is_none
from pypto_op.lint.examples import impl
from pypto_op.lint.rule import Problem, Rule
from pypto_op.spec.signature import Signature

rule = Rule(
    "bad-call",
    "error",
    "The call does not fit what PyPTO defines: a missing or unknown argument, a number where a tensor belongs, a "
    "tensor passed to a kernel by keyword, or a use of a kernel's result, which is None. Most raise TypeError or "
    "RuntimeError, but a misspelt keyword of `pypto.loop` is silently ignored.",
    "Match the call to the function's parameters.",
    bad=impl("out[:] = pypto.sub(1.0, x)"),
    good=impl("out[:] = 1.0 - x"),
)

_LOOP_KEYWORDS = ("name", "idx_name", "unroll_list", "submit_before_loop")


@rule.on(ApiCall)
def check_signature(event: ApiCall) -> Iterator[Problem]:
    signature, given, api = event.signature, event.arguments, event.where.run.program.api
    count = len(given.positional)
    if given.complete and (missing := signature.missing(count, given.keywords)):
        yield _mismatch(event, f"needs `{missing[0]}`", is_uncertain=not api.is_exact and missing[0] != "out_dtype")
    if not api.is_exact:  # later versions accept more
        return
    if surplus := signature.surplus(count, given.keywords):
        yield _mismatch(event, surplus)
    for name, value in signature.bind(given.positional, given.keywords).items() if signature.tensors else ():
        if name in signature.tensors and type(value) in (Const, Symbol, Element) and not is_none(value):
            fix = "Put the tensor first, or use an operator: `1.0 - x`."
            yield Problem(
                f"`{name}` of `{event.name}` must be a tensor, not a scalar, so this raises an error", fix=fix
            )


@rule.on(ApiCall, "pypto.loop", "pypto.loop_unroll")
def check_loop(event: ApiCall) -> Iterator[Problem]:
    given = event.arguments
    if given.complete and not 1 <= len(given.positional) <= 3:
        yield Problem(f"`{event.name}` takes one to three positional arguments, so this raises TypeError")
    for keyword in given.keywords:
        if keyword in _LOOP_KEYWORDS:
            continue
        meant = closest(keyword, _LOOP_KEYWORDS, cutoff=0.7)
        if meant or event.where.run.old_front_end:
            fix = f"Write `{meant}`." if meant else f"Its keywords are {', '.join(_LOOP_KEYWORDS)}."
            is_uncertain = keyword == "parallel" or not event.where.run.old_front_end
            yield Problem(
                f"`{event.name}` silently ignores the keyword `{keyword}`", is_uncertain=is_uncertain, fix=fix
            )


@rule.on(ApiCall, "pypto.zeros", "pypto.ones", "pypto.min", "pypto.max", "pypto.assemble")
def check_lookalikes(event: ApiCall) -> Iterator[Problem]:
    name, given = event.name.removeprefix("pypto."), event.arguments.positional
    if name in ("zeros", "ones") and any(map(dtype_of, given)):
        yield Problem(
            f"`{event.name}` takes its dtype only by keyword, so this raises TypeError", fix="Write `dtype=...`."
        )
    elif name in ("min", "max") and any(isinstance(value, Tensor) for value in event.arguments.values):
        yield Problem(
            f"`{event.name}` is for symbolic scalars, and fails on a tensor",
            fix=f"Use `pypto.{name}imum` or `pypto.a{name}`.",
        )
    elif name == "assemble" and given and isinstance(given[0], Tensor) and event.arguments.complete:
        is_misordered = len(given) != 3 or isinstance(given[1], Tensor) or isinstance(given[2], Items)
        if is_misordered:
            yield Problem(
                "these are not the arguments of `pypto.assemble`, so this raises an error",
                fix="Write `pypto.assemble(value, offsets, target)`.",
            )


@rule.on(Write)
def check_move(write: Write) -> Iterator[Problem]:
    if write.kind == "move" and isinstance(write.source, Const) and write.where.run.old_front_end:
        what = "None" if write.source.value is None else "a scalar"
        yield Problem(
            f"{what} cannot be moved into a tensor, so this raises TypeError",
            fix="Assign a tensor, such as one from `pypto.full`.",
        )


@rule.on(Launch)
def check_launch(launch: Launch) -> Iterator[Problem]:
    kernel, given, run = launch.kernel, launch.arguments, launch.where.run
    name = f"`{kernel.node.name}`"
    if launch.result.used:
        yield Problem(f"{name} returns None, not its output", fix="Use the output tensor that you passed to it.")
    if kernel.inline:
        if run.old_front_end and run.kernel:
            yield from _inlining_problems(launch, name)
    elif run.kernel:
        fix = "Make it a `frontend.function` or a plain helper."
        yield Problem(
            f"{name} is a jit kernel, which another kernel cannot call", is_uncertain=not run.old_front_end, fix=fix
        )
    elif by_keyword := [p.name for p in kernel.parameters if p.role == "tensor" and p.name in given.keywords]:
        yield Problem(
            f"the tensor `{by_keyword[0]}` is passed by keyword, so {name} raises RuntimeError",
            fix="Pass tensors by position.",
        )
    elif problem := _arity_problem(kernel.function.signature, given):
        yield Problem(f"{name} {problem}, so it raises RuntimeError")


def _inlining_problems(launch: Launch, name: str) -> Iterator[Problem]:
    given, count = launch.arguments, len(launch.kernel.parameters)
    if not launch.where.parsed or not launch.is_whole_statement:
        fix = "Call it by its name, as a statement of the kernel's own body, or make it a plain helper."
        yield Problem(f"{name} is a `frontend.function`, which Python cannot call, so this raises TypeError", fix=fix)
    elif given.keywords or (given.complete and len(given.positional) != count):
        yield Problem(f"{name} is a `frontend.function`, so it needs all {count} arguments by position")


def _arity_problem(signature: Signature, given: Arguments) -> str | None:
    missing = signature.missing(len(given.positional), given.keywords) if given.complete else []
    return signature.surplus(len(given.positional), given.keywords) or (f"needs `{missing[0]}`" if missing else None)


def _mismatch(event: ApiCall, problem: str, *, is_uncertain: bool = False) -> Problem:
    names = ", ".join(name for name in event.signature.names if name != "self" or "Tensor" not in event.name)
    return Problem(
        f"`{event.name}` {problem}, so this raises TypeError",
        is_uncertain=is_uncertain,
        fix=f"Its parameters are: {names}.",
    )
