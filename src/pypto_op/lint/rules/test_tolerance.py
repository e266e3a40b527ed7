import re
from collections.abc import Iterator

from pypto_op.lint.analysis.events import Finished
from pypto_op.lint.analysis.values import Const
from pypto_op.lint.examples import script
from pypto_op.lint.rule import Problem, Rule
from pypto_op.lint.rules._shared import comparisons

rule = Rule(
    "test-tolerance",
    "warning",
    "A loose tolerance lets a wrong kernel pass. Customary limits are 1e-3, or 3e-3 for a complex operator, and an "
    "rtol of 2^-7 for bfloat16.",
    "Tighten it, or give the reason in a comment and suppress this rule there.",
    bad=script("rtol=1e-3, atol=1e-3", "rtol=0.1, atol=0.1"),
    good=script(),
    fails_on_pypto=False,
    is_convention=True,
)

LIMIT = 3e-3
BF16_RTOL_LIMIT = 8e-3


@rule.on(Finished)
def check(event: Finished) -> Iterator[Problem]:
    program = event.where.run.program
    if event.role.kind != "test":
        return
    is_bf16 = re.search("bfloat16|bf16", program.source.text, re.IGNORECASE)
    limits = {"rtol": BF16_RTOL_LIMIT if is_bf16 else LIMIT, "atol": LIMIT}
    for call in comparisons(program):
        rtol_position = 3 if call.name.endswith("detailed_tensor_compare") else 2
        for position, (name, limit) in enumerate(limits.items(), rtol_position):
            given = call.arguments.get(position, name)
            if isinstance(given, Const) and isinstance(given.value, int | float) and given.value > limit:
                yield Problem(f"{name} is {given.value:g}, looser than the customary {limit:g}", call.node)
