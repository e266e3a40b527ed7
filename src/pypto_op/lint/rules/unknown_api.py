from collections.abc import Iterator

from pypto_op.errors import closest
from pypto_op.lint.analysis.events import Missing
from pypto_op.lint.api import api_for
from pypto_op.lint.examples import impl
from pypto_op.lint.rule import Problem, Rule

rule = Rule(
    "unknown-api",
    "error",
    "The target version of PyPTO has no such function, method or constant, so the code raises AttributeError. For a "
    "target whose table is not exact, this is a warning.",
    "Build it from the operations in PyPTO's docs/api/operation, or set `target-version` to the PyPTO that you use.",
    bad=impl("out[:] = pypto.silu(x)"),
    good=impl("out[:] = x * pypto.sigmoid(x)"),
)


@rule.on(Missing)
def check(event: Missing) -> Iterator[Problem]:
    api, owner, name = event.where.run.program.api, event.owner, event.name
    if name.startswith("__") and not api.is_exact:
        return
    hint = ""
    if name in api_for("master").namespaces.get(owner, ()):
        hint = "; later versions have it"
    elif owner == "pypto.Tensor" and not api.lacks("pypto", name):
        hint = f"; call `pypto.{name}(...)`"
    elif match := closest(name, api.namespaces[owner], cutoff=0.85):
        hint = f"; did you mean `{match}`?"
    yield Problem(f"PyPTO {api.version} has no `{owner}.{name}`{hint}", is_uncertain=not api.is_exact)
