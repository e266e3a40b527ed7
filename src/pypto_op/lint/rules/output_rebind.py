from collections.abc import Iterator

from pypto_op.lint.analysis.events import Rebind, Run
from pypto_op.lint.analysis.values import Tensor
from pypto_op.lint.examples import ADD_ONE, impl
from pypto_op.lint.rule import Problem, Rule
from pypto_op.lint.rules._shared import is_output, may_be_written, tensor_arguments, writes_nothing

rule = Rule(
    "output-rebind",
    "error",
    "`out = ...` and `out += ...` only give the name a new meaning, in the kernel or in a helper. The caller's tensor "
    "is silently left as it was.",
    "Write into the tensor: `out[:] = ...`, `out[:] += ...` or `pypto.assemble`.",
    bad=impl("out = x + 1.0"),
    good=impl(ADD_ONE),
    old_front_end_only=True,
)


@rule.on(Rebind)
def check(event: Rebind) -> Iterator[Problem]:
    run, old, new = event.where.run, event.old, event.new
    if not isinstance(old, Tensor) or old.kind != "argument" or new is old:
        return
    if not (is_output(run, old) or writes_nothing(run)):
        return
    message = f"this rebinds the name `{event.name}`, and the result never reaches the argument `{old.name}`"
    if isinstance(new, Tensor) and new not in run.live and new.root is not old:
        yield Problem(message, is_uncertain=not is_output(run, old) and not _is_last_candidate(run, old))
    elif is_output(run, old) and not may_be_written(old) and not run.is_opaque:
        is_alias = isinstance(new, Tensor) and new.root is old
        if not is_alias and (writes_nothing(run) or not any(old in op.operands for op in run.ops)):
            yield Problem(message, is_uncertain=not writes_nothing(run))


def _is_last_candidate(run: Run, tensor: Tensor) -> bool:
    """With no other sign of an output, the kernel must have meant to change this one."""
    return not any(is_output(run, other) for other in tensor_arguments(run))
