import ast
import re
from collections.abc import Iterator

from pypto_op.lint.analysis.events import Finished, Program
from pypto_op.lint.examples import script
from pypto_op.lint.rule import Problem, Rule
from pypto_op.lint.rules._shared import comparisons, uses_runner

rule = Rule(
    "test-structure",
    "error",
    "Tools read a test's verdict from `[PRECISION_PASS]`, or `[PRECISION_FAIL]` and a non-zero exit code. It is a "
    "warning if the test lacks `test_<op>_l0` and `_l1`, the flags `--list` and `--run_mode`, or a seed.",
    "Call `main` and `check` from `pypto_op.cli.script`, which do all of this.",
    bad=script("        sys.exit(1)\n", ""),
    good=script(),
    fails_on_pypto=False,
    is_convention=True,
)

PASS, FAIL = "[PRECISION_PASS]", "[PRECISION_FAIL]"


@rule.on(Finished)
def check(event: Finished) -> Iterator[Problem]:
    program = event.where.run.program
    role = event.role
    if role.kind != "test":
        return
    lacks = [
        f"`test_{role.op}_l{level}`"
        for level in (0, 1)
        if not any(re.fullmatch(rf"test_.*_(l|level){level}(_.*)?", name) for name in program.source.functions)
    ]
    if not uses_runner(program):
        yield from _verdict_problems(program)
        lacks += _missing_conveniences(program)
    if lacks:
        yield Problem(f"the test lacks {', '.join(lacks)}", is_uncertain=True)


def _verdict_problems(program: Program) -> Iterator[Problem]:
    missing = [marker for marker in (PASS, FAIL) if not program.source.mentions(marker.strip("[]"))]
    if missing:
        yield Problem(
            f"the test never prints {' or '.join(missing)}", next((call.node for call in comparisons(program)), None)
        )
    attempts = (node for node in ast.walk(program.source.tree) if isinstance(node, ast.Try))
    for attempt in (each for each in attempts if not _leaves_on_success(each)):
        for handler in filter(_swallows_failure, attempt.handlers):
            yield Problem(
                f"after {FAIL} the test goes on, and exits with 0", handler.body[0], fix="Call `sys.exit(1)`."
            )


def _leaves_on_success(attempt: ast.Try) -> bool:
    """Then only a failure reaches what follows it, which may exit."""
    return bool(re.match(r"return\b|(sys\.)?exit\(", ast.unparse((attempt.orelse or attempt.body)[-1])))


def _swallows_failure(handler: ast.ExceptHandler) -> bool:
    """It prints the marker, and does nothing else that could lead to a non-zero exit."""
    nodes = list(ast.walk(handler))
    prints_marker = any(isinstance(node, ast.Constant) and FAIL in str(node.value) for node in nodes)
    calls = [
        ast.unparse(node)
        for line in handler.body
        if isinstance(line, ast.Expr) and isinstance(node := line.value, ast.Call)
    ]
    only_reports = all(re.match(r"print|traceback\.|log|sys\.std|(sys\.)?exit\(0?\)", text) for text in calls)
    return prints_marker and only_reports and all(isinstance(line, ast.Expr | ast.Pass) for line in handler.body)


def _missing_conveniences(program: Program) -> list[str]:
    source = program.source
    present = {
        "`--list`": source.mentions("--list"),
        "`--run_mode`": source.mentions("--run_mode") or source.mentions("--run-mode"),
        "a seed": any(
            "seed" in call.name or call.name.endswith(("make_inputs", "default_rng", "Generator"))
            for call in program.calls
        ),
    }
    return [name for name, found in present.items() if not found]
