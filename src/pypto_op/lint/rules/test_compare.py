import ast
import re
from collections.abc import Iterator

from pypto_op.lint.analysis.events import Assertion, Finished, Program
from pypto_op.lint.examples import script
from pypto_op.lint.rule import Problem, Rule
from pypto_op.lint.rules._shared import comparisons, uses_runner

rule = Rule(
    "test-compare",
    "error",
    "A test compares with the toolkit's runner, `detailed_tensor_compare` or `assert_allclose`. A bare threshold or "
    "`allclose` hides where and how far the values differ, and mishandles NaN or broadcasts a wrong shape, so it "
    "gets a warning. Only a test that compares nothing gets an error.",
    "Use `pypto_op.cli.script`, `detailed_tensor_compare` or `numpy.testing.assert_allclose`.",
    bad=script("assert_allclose(got, want, rtol=1e-3, atol=1e-3)", "print(got, want)"),
    good=script(),
    fails_on_pypto=False,
    is_convention=True,
)


_COMPARISON = re.compile(
    "compar|close|similar|cosine|_loss|diff|equal|match|verify|check_(res|out|prec)|^(eq|ne|sub|dist)$", re.IGNORECASE
)
_ABOUT_NO_VALUE = re.compile(r"shape|dtype|device|time|counter|args\.|len\(")


@rule.on(Finished)
def check(event: Finished) -> Iterator[Problem]:
    program = event.where.run.program
    if event.role.kind != "test":
        return
    has_comparator = bool(comparisons(program))
    problems = [
        Problem("the difference is judged by a bare threshold", found.node, is_uncertain=True)
        for found in program.events
        if isinstance(found, Assertion) and (isinstance(found.node, ast.Assert) or not has_comparator)
    ]
    loose = [
        call
        for call in program.calls
        if call.name.endswith((".allclose", ".isclose")) and not call.name.startswith("math.")
    ]
    problems += [
        Problem(f"`{call.name}` says nothing about a mismatch", call.node, is_uncertain=True) for call in loose
    ]
    yield from problems
    if not (problems or has_comparator or uses_runner(program) or _compares_by_hand(program)):
        wrapper_call = next((call.node for call in program.calls if call.name.endswith("_wrapper")), None)
        yield Problem("the test never compares the result with the golden's", wrapper_call)


def _compares_by_hand(program: Program) -> bool:
    """It subtracts or equates two values that are no constants, or calls something that is named for that."""

    def compares(node: ast.AST) -> bool:
        match node:
            case ast.BinOp(left, ast.Sub(), right) | ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]):
                return not any(
                    isinstance(side, ast.Constant) or _ABOUT_NO_VALUE.search(ast.unparse(side))
                    for side in (left, right)
                )
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
                return bool(_COMPARISON.search(name)) and name not in program.source.functions  # its body is read
        return False

    return any(map(compares, ast.walk(program.source.tree)))
