from collections.abc import Iterator

from pypto_op.lint.analysis.events import Call
from pypto_op.lint.analysis.values import Symbol, Tensor, contents
from pypto_op.lint.examples import impl
from pypto_op.lint.rule import Problem, Rule

rule = Rule(
    "python-min-max",
    "error",
    "Python's `min` and `max` return one of their operands. On tensors that silently gives wrong values. On 0.2.0 they "
    'raise "Not concrete value" for a symbolic scalar, and on 9.1 they do so in a helper. Plain numbers are fine.',
    "Use `pypto.minimum` or `pypto.maximum` for tensors, and `a.min(b)` or `a.max(b)` for symbolic scalars.",
    bad=impl("out[:] = max(x * 1.0, x * 0.1)"),
    good=impl("out[:] = pypto.maximum(x * 1.0, x * 0.1)"),
)


@rule.on(Call, "builtins.min", "builtins.max")
def check(event: Call) -> Iterator[Problem]:
    name, given = event.name.removeprefix("builtins."), event.arguments.positional
    values = contents(given) if len(given) == 1 else given
    if "key" in event.arguments.keywords or (len(values) < 2 and not isinstance(event.arguments.get(0, ""), Tensor)):
        return
    run = event.where.run
    is_replaced = event.where.parsed and len(given) == 2 and run.program.api.replaces_min_and_max
    if any(isinstance(value, Tensor) for value in values):
        yield Problem(
            f"Python's `{name}` picks one whole tensor, whatever its values",
            fix=f"Use `pypto.{name}imum`, or `pypto.a{name}` along an axis.",
        )
    elif run.old_front_end and run.kernel and not is_replaced and any(isinstance(value, Symbol) for value in values):
        yield Problem(
            f'Python\'s `{name}` cannot compare a symbolic scalar: "Not concrete value"',
            fix=f"Use `a.{name}(b)` or `pypto.{name}(a, b)`.",
        )
