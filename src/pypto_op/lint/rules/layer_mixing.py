from collections.abc import Iterator

from pypto_op.lint.analysis.events import Finished, Program
from pypto_op.lint.examples import golden
from pypto_op.lint.rule import Problem, Rule

rule = Rule(
    "layer-mixing",
    "error",
    "The golden, the impl and the test must be independent, or the comparison proves nothing. A golden imports neither "
    "PyPTO nor the impl, an impl does not import the golden, and a test imports both and defines no kernel.",
    "Keep torch in the golden, PyPTO in the impl, and only the comparison in the test.",
    bad=golden("demo_wrapper(x)", "from demo_impl import demo_wrapper"),
    good=golden("torch.add(x, 1.0)"),
    fails_on_pypto=False,
    is_convention=True,
)


@rule.on(Finished)
def check(event: Finished) -> Iterator[Problem]:
    program = event.where.run.program
    role = event.role
    for found in program.imports if role.kind in ("golden", "impl") else ():
        parts = found.name.split(".")
        if role.kind == "golden" and (parts[0] == "pypto" or f"{role.op}_impl" in parts or parts[0].endswith("_impl")):
            yield Problem("a golden that uses PyPTO or the impl cannot judge it", found.node)
        elif role.kind == "impl" and any(part.endswith("_golden") for part in parts):
            yield Problem("an impl that uses the golden would be compared with itself", found.node)
    if role.kind == "test":
        yield from _test_problems(program, role.op)


def _test_problems(program: Program, op: str) -> Iterator[Problem]:
    for kernel in program.kernels:
        yield Problem(f"the test defines the kernel `{kernel.node.name}`, which belongs in the impl", kernel.node)
    imported = {part for found in program.imports for part in found.name.split(".")}
    for layer, function in (("golden", "golden"), ("impl", "wrapper")):
        names = {f"{op}_{layer}", f"{op}_{function}"}
        if (
            not names & imported
            and not program.source.mentions(f"{op}_{layer}")
            and not (layer == "impl" and program.kernels)
        ):
            stand_in = program.source.functions.get(f"{op}_{function}")
            yield Problem(f"the test does not import {op}_{layer}.py, so it does not check the operator", stand_in)
