"""`pypto-op adopt`: the missing files of an operator that has a golden and an impl."""

import ast
from collections.abc import Callable

from msgspec.structs import replace

from pypto_op.errors import UserError
from pypto_op.files import shown
from pypto_op.records.signature import Inputs
from pypto_op.scaffold.answers import DTYPES, Answers
from pypto_op.scaffold.generate import add_missing
from pypto_op.scaffold.journal import finish_interrupted
from pypto_op.scaffold.own_code import golden_source, own_facts
from pypto_op.scaffold.own_code.golden_source import GoldenParameter
from pypto_op.scaffold.own_code.guesses import DEFAULT_WIDTH, guesses
from pypto_op.scaffold.own_code.kernel_source import KernelSource
from pypto_op.scaffold.own_code.signature import axes_of, discover
from pypto_op.scaffold.own_code.skeleton import width_names
from pypto_op.scaffold.render import Facts, operator_files
from pypto_op.scaffold.workspace.pin import own_pin
from pypto_op.scaffold.workspace.updates import add_workspace_files
from pypto_op.spec.folder import Operator
from pypto_op.spec.layout import OPERATORS
from pypto_op.spec.python_source import PythonSource, read_source

Say = Callable[[str], object]
MOST_WIDTHS = 8


def adopt(operator: Operator, given: Inputs, say: Say) -> None:
    for path in (operator.golden, operator.impl):
        if not path.is_file():
            raise UserError(f"{shown(path)} is missing; adopt needs a golden and an impl. Try `pypto-op new --golden`")
    resumed = finish_interrupted(operator.path)
    facts = _facts(operator, given, say)
    # These may be elsewhere in an older layout, where a new file would hide them.
    present = [operator.golden.name, operator.impl.name]
    if operator.cases_file.exists():
        present.append("eval/test_cases.json")
    has_signature = facts["manifest"]["inputs"] or operator.manifest.inputs
    if operator.inputs_file.exists() or not has_signature:
        present.append("eval/test_inputs.py")
    added = resumed + add_missing(operator.path, operator_files(facts, without=present))
    if added and facts["manifest"]["inputs"]:
        say(own_facts.summary(facts))
    names = ", ".join(str(path.relative_to(operator.path)) for path in added)
    say(f"Added to {shown(operator.path)}: {names}" if added else f"{shown(operator.path)} lacks no file.")
    if operator.path.parent.name == OPERATORS:
        for note in add_workspace_files(operator.path.parents[1], own_pin()):
            say(note)


def _facts(operator: Operator, given: Inputs, say: Say) -> Facts:
    reference, impl = read_source(operator.golden), read_source(operator.impl)
    golden_name, golden = _entry_point(reference, f"{operator.name}_golden")
    wrapper_name, wrapper = _entry_point(impl, f"{operator.name}_wrapper")
    kernel = KernelSource(impl)
    inputs: Inputs = {}
    outputs: Inputs = {}
    scalars: dict[str, object] = {}
    fixed: dict[str, int] = {}
    if not _makes_its_own_inputs(operator):
        parameters, annotated = _matched(golden_source.parameters(golden, reference.tree), wrapper, impl.tree, kernel)
        annotated, fixed = _in_own_names(annotated, operator)
        declared = own_facts.declared_inputs(parameters, annotated, given)
        scalars = own_facts.scalars_of(parameters, declared)
        floats = [t.dtype for t in declared.values() if t.dtype and "float" in t.dtype]
        dtypes = [*floats, *kernel.dtypes(), *(each.torch for each in DTYPES)]
        widths = [
            *kernel.widths(),
            DEFAULT_WIDTH,
            *golden_source.widths(reference.tree),
            *golden_source.widths(impl.tree),
        ]
        tries = guesses(declared, dtypes, list(dict.fromkeys(widths))[:MOST_WIDTHS])
        try:
            signature = discover(operator, operator.golden, golden_name, scalars, tries, wrapper_name)
            inputs, outputs = signature.inputs, own_facts.named_outputs(golden, parameters, signature)
        except UserError as error:
            if not all(tensor.shape for tensor in declared.values()):
                raise
            say(f"warning: SPEC.md lists no outputs, since {error}")
            inputs = tries[0]

    if not (operator.spec.exists() or operator.cases_file.exists()):
        fixed = width_names([*inputs.values(), *outputs.values()], {*inputs, *outputs, *scalars})
    answers = Answers(operator.name, "own", DTYPES[0], "")
    facts = own_facts.own_facts(answers, golden, inputs, outputs, scalars, kernel.tile_shapes(), fixed)
    if not inputs:
        facts |= _from_cases(operator, facts)
    elif operator.spec.exists() and not operator.manifest.inputs:  # it is the user's, so the cases hold the shapes
        for case in facts["cases"]:
            case["shape"] |= {name: tensor.shape for name, tensor in inputs.items()}
    return facts | {
        "golden": [operator.golden.stem, golden_name],
        "wrapper": [operator.impl.stem, wrapper_name],
        "folder": shown(operator.path),
        "is_adopted": True,
        "origin": "Adopted: the golden and the impl came first.",
    }


def _entry_point(source: PythonSource, name: str) -> tuple[str, ast.FunctionDef]:
    """Its name, which may be an alias as in `add_wrapper = add_4`, and its definition."""
    defined = dict(source.functions)
    for statement in source.tree.body:
        match statement:
            case ast.Assign([ast.Name(alias)], ast.Name(original)) if original in defined:
                defined[alias] = defined[original]
    suffix = name[name.rindex("_") :]
    choices = [name] if name in defined else [other for other in defined if other.endswith(suffix)]
    if len(choices) != 1:
        raise UserError(f"{shown(source.path)} defines no function {name}; give the entry point that name")
    return choices[0], defined[choices[0]]


def _makes_its_own_inputs(operator: Operator) -> bool:
    """Such an operator needs no signature, and a guessed one could contradict its cases."""
    if not operator.cases_file.exists():
        return False
    return operator.inputs_file.exists() or any(case.inputs.shapes for case in operator.cases)


def _from_cases(operator: Operator, facts: Facts) -> Facts:
    cases = operator.cases
    varying = [axis for axis, length in cases[0].dims.items() if any(c.dims.get(axis) != length for c in cases)]
    typical = next((case for case in cases if case.level == 1), cases[0])
    shapes = [*typical.inputs.shapes.values(), typical.dims]
    dtypes = list(dict.fromkeys(dtype for case in cases for dtype in case.inputs.dtypes.values()))
    manifest = facts["manifest"] | {"dynamic_axes": varying, "p0_shapes": shapes[:1]}
    return {"manifest": manifest, "dtypes": dtypes or facts["dtypes"]}


def _matched(
    parameters: list[GoldenParameter], wrapper: ast.FunctionDef, impl: ast.Module, kernel: KernelSource
) -> tuple[list[GoldenParameter], Inputs]:
    """The golden's parameters with what the wrapper adds, and the kernel's annotations under the golden's names."""
    theirs = golden_source.parameters(wrapper, impl)
    by_name, annotations = {parameter.name: parameter for parameter in theirs}, kernel.inputs(wrapper)
    matched, annotated = [], {}
    for index, parameter in enumerate(parameters):
        twin = by_name.get(parameter.name) or (theirs[index] if index < len(theirs) else parameter)
        if twin.name in annotations:
            annotated[parameter.name] = annotations[twin.name]
        elif parameter.default is None and not twin.is_tensor:
            parameter = GoldenParameter(parameter.name, is_tensor=False, value=twin.value)
        matched.append(parameter)
    return matched, annotated


def _in_own_names(annotated: Inputs, operator: Operator) -> tuple[Inputs, dict[str, int]]:
    """Call the axes what an existing SPEC.md or the existing cases call them. Also return the fixed ones' lengths."""
    fixed: dict[str, int] = {}
    renamed = dict(annotated)
    for name, stated in operator.manifest.inputs.items():
        lengths = annotated.get(name, stated).shape or []
        pairs = zip(stated.shape or [], lengths, strict=False)
        fixed |= {axis: n for axis, n in pairs if isinstance(axis, str) and axis.isidentifier() and isinstance(n, int)}
    for name, stated in operator.manifest.inputs.items():
        renamed[name] = replace(stated, shape=[fixed.get(str(axis), axis) for axis in stated.shape or []] or None)
    if operator.manifest.inputs or not operator.cases_file.exists():
        return renamed, fixed
    used = {axis for tensor in annotated.values() for axis in tensor.shape or []}
    free = [axis for axis in operator.cases[0].dims if any(c.dims.get(axis) not in used for c in operator.cases)]
    names: dict[int | str, str] = dict(zip(axes_of(annotated), free, strict=False))
    return {n: replace(t, shape=t.shape and [names.get(a, a) for a in t.shape]) for n, t in annotated.items()}, fixed
