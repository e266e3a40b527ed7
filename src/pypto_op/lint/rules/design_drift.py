from collections.abc import Iterator, Mapping, Sequence

from pypto_op.errors import UserError
from pypto_op.lint.analysis.events import Op, Run
from pypto_op.lint.analysis.shapes import TILE_SETTERS, tile_shape
from pypto_op.lint.analysis.values import UNKNOWN, Symbol
from pypto_op.lint.examples import looping
from pypto_op.lint.folder import Folder
from pypto_op.lint.rule import Problem, Rule
from pypto_op.lint.rules._shared import tensor_arguments

_DESIGN = "---\nop_name: demo\ndynamic_axes: [M]\ntile_shapes: {vector: [[8, 64]]}\n---\n"

rule = Rule(
    "design-drift",
    "warning",
    "The kernel's tile shapes or dynamic axes differ from the front matter of DESIGN.md, so one of the two is out of "
    "date.",
    "Change the kernel, or record the new decision in DESIGN.md.",
    bad={"DESIGN.md": _DESIGN.replace("8, 64", "32, 64")} | looping(),
    good={"DESIGN.md": _DESIGN} | looping(),
    fails_on_pypto=False,
    is_convention=True,
)


@rule.on(Folder)
def check(folder: Folder) -> Iterator[Problem]:
    from pypto_op.spec.design import read_design

    operator = folder.operator
    try:
        design = read_design(operator.design)
    except UserError as error:
        yield Problem(str(error), path=operator.design, fix="Fix the file.")
        return
    program = folder.program_of(operator.impl)
    runs = [run for run in program.runs if run.kernel and not run.kernel.inline] if program else []
    if design is None or not runs:
        return
    if design.tile_shapes:
        for setter, kind in TILE_SETTERS.items():
            used = {op: tile_shape(op) for run in runs for op in run.ops if op.name == setter}
            yield from _tile_drift(folder, kind, used, getattr(design.tile_shapes, kind))
    yield from _axis_drift(folder, runs[0], len(design.dynamic_axes))


def _tile_drift(folder: Folder, kind: str, used: Mapping[Op, object], designed: Sequence[object]) -> Iterator[Problem]:
    unlisted = {op: shape for op, shape in used.items() if shape is not None and shape not in designed}
    for op, shape in unlisted.items():
        yield Problem(f"the {kind} tile {shape} is not in DESIGN.md", op.node, path=folder.operator.impl)
    unused = [shape for shape in designed if shape not in used.values()]
    if unused and not unlisted and None not in used.values():
        yield Problem(f"the kernel does not use the {kind} tile {unused[0]}", path=folder.operator.design)


def _axis_drift(folder: Folder, run: Run, designed: int) -> Iterator[Problem]:
    """Annotations do not name their dynamic axes, so only the numbers can be compared."""
    tensors = tensor_arguments(run)
    counts = [sum(isinstance(size, Symbol) for size in tensor.dims) for tensor in tensors]
    is_all_known = all(tensor.ranked and UNKNOWN not in tensor.dims for tensor in tensors)
    if run.kernel and ((any(counts) and not designed) or (is_all_known and sum(counts) < designed)):
        message = (
            f"DESIGN.md lists {designed} dynamic axes, but a tensor of the kernel has at most {max(counts, default=0)}"
        )
        yield Problem(message, run.kernel.node, path=folder.operator.impl)
