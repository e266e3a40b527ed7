from collections.abc import Iterator

from pypto_op.lint.analysis.events import Launch
from pypto_op.lint.analysis.values import Data, Tensor, integer, upstream
from pypto_op.lint.examples import LAUNCH, impl
from pypto_op.lint.rule import Problem, Rule

rule = Rule(
    "non-contiguous-input",
    "error",
    "A kernel takes only contiguous tensors, and raises an error for a transposed or strided one.",
    "Call `.contiguous()` on it.",
    bad=impl(wrapper=LAUNCH.replace("x, out", "x.t(), out")),
    good=impl(wrapper=LAUNCH.replace("x, out", "x.t().contiguous(), out")),
)


@rule.on(Launch)
def check(launch: Launch) -> Iterator[Problem]:
    for parameter, value in zip(launch.kernel.parameters, launch.arguments.positional, strict=False):
        if isinstance(value, Data) and value.is_strided and isinstance(parameter.annotation, Tensor):
            # Transposing an axis of size 1, or a tensor that was transposed before, leaves it contiguous.
            sizes = [integer(size) or 0 for size in parameter.annotation.dims]
            is_sure = (
                sum(size > 1 for size in sizes) == len(sizes) > 1
                and sum(data.is_strided for data in upstream([value])) == 1
            )
            yield Problem(
                f"`{parameter.name}` gets a transposed or strided tensor, which PyPTO refuses", is_uncertain=not is_sure
            )
