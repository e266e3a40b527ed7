import ast
from collections.abc import Iterator

from pypto_op.errors import closest
from pypto_op.lint.analysis.events import Finished
from pypto_op.lint.examples import ADD_ONE, impl
from pypto_op.lint.rule import Problem, Rule
from pypto_op.spec.device_rules import DEVICE_RULES

rule = Rule(
    "bad-suppression",
    "warning",
    "A `# pypto-op: ignore[...]` comment names no rule, or one that does not exist, so it suppresses nothing.",
    "Name each rule: `# pypto-op: ignore[tail-block, unroll-placement]`.",
    bad=impl(f"{ADD_ONE}  # pypto-op: ignore[tailblock]"),
    good=impl(f"{ADD_ONE}  # pypto-op: ignore[tail-block]"),
    fails_on_pypto=False,
)


@rule.on(Finished)
def check(event: Finished) -> Iterator[Problem]:
    from pypto_op.lint.rules import RULES  # which imports this module

    source = event.where.run.program.source
    for line, names in source.suppressions.items():
        comment = ast.Pass(
            lineno=line,
            col_offset=len(source.lines[line - 1].rpartition("#")[0].encode(errors="replace")),
            end_lineno=line,
        )
        if not names:
            yield Problem("the comment names no rule", comment)
        for name in names:
            if name not in RULES and name not in DEVICE_RULES:
                match = closest(name, [*RULES, *DEVICE_RULES])
                yield Problem(f"there is no rule `{name}`", comment, fix=f"Write `{match}`." if match else "")
