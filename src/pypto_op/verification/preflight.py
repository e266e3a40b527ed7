"""What can be told from an operator's SPEC.md and cases before anything runs."""

from pypto_op.errors import UserError
from pypto_op.files import shown
from pypto_op.runtime.backend import Backend
from pypto_op.spec.cases import ANY_TENSOR
from pypto_op.spec.chip_families import architecture
from pypto_op.spec.folder import Operator
from pypto_op.spec.winners import is_used, stale_keywords
from pypto_op.verification.selection import Selection


def spec_warnings(operator: Operator, selection: Selection) -> list[str]:
    manifest, cases = operator.manifest, selection.declared(operator)
    warnings = [*manifest.warnings, *(warning for case in cases for warning in case.warnings)]
    warnings += [
        f"{case.where} is outside SPEC.md's ranges or constraints" for case in cases if not manifest.admits(case.dims)
    ]
    warnings += [
        f"SPEC.md: the P0 shape {shape} does not fit its inputs and constraints"
        for shape in manifest.impossible_p0_shapes()
    ]
    dtypes = {*manifest.claimed_dtypes, *(manifest.main_dtype(case.inputs.dtypes) for case in cases)}
    dtypes |= {spec.dtype for spec in manifest.outputs.values() if spec.dtype}
    unused = sorted({dtype for _, dtype in manifest.tolerances.stated} - {"", *dtypes})
    warnings += [f"SPEC.md has a tolerance for {dtype}, which no case or declared output has" for dtype in unused]
    warnings += [
        f"every case leaves out the optional input {name!r}, so nothing checks it"
        for name, spec in manifest.inputs.items()
        if spec.optional and all(case.inputs.values.get(name, 0) is None for case in cases)
    ]
    if operator.tuning.exists() and is_used(operator) and (stale := ", ".join(stale_keywords(operator))):
        warnings.append(f"the wrapper has no {stale}, so a winner in {shown(operator.tuning)} is unused; tune again")
    if manifest.op_name not in ("", operator.name, operator.path.name):
        warnings.append(f"SPEC.md is that of {manifest.op_name!r}, by its op_name")
    if not (selection.suite or selection.full):
        for sizes in selection.uncovered(operator):
            shape = ", ".join(f"{axis}={size}" for axis, size in sizes.items())
            warnings.append(f"no case has SPEC.md's P0 shape ({shape}); --full runs it")
    if selection.full and cases[0].dims:
        unread = [rule for rule in manifest.shape_constraints if manifest.holds(rule, cases[0].dims) is None]
        warnings += [f"SPEC.md: derived cases cannot follow the constraint {rule!r}" for rule in unread]
        unknown = [axis for axis in manifest.dynamic_axes if axis not in cases[0].dims]
        warnings += [f"SPEC.md: the dynamic axis {axis!r} is no dimension of the cases" for axis in unknown]
    return warnings


def chip_notes(backend: Backend, operator: Operator) -> list[str]:
    options = backend.options
    first, *others = chips = options.chips_for(operator.manifest.chips)
    if backend.mode == "npu":
        notes = ["--strict changes nothing on an NPU: the rules are checked in cpu mode"] if options.strict else []
        is_other = options.host_chip not in (None, *chips)
        return notes + ([f"SPEC.md names {', '.join(chips)}, and this ran on {options.host_chip}"] if is_other else [])
    return [
        f"for {chip}, only the limits were checked; `--chip {chip}` compiles and computes for it"
        for chip in others
        if architecture(chip) != architecture(first)
    ]


def check_dtypes(operator: Operator, is_full: bool) -> list[str]:
    """Refuses cases that run none of the dtypes that SPEC.md claims, and returns a note if they leave some out."""
    manifest, cases = operator.manifest, operator.cases
    claimed = manifest.claimed_dtypes or [spec.dtype for spec in manifest.inputs.values() if spec.dtype][:1]
    run = {dtype for case in cases for dtype in [*case.inputs.dtypes.values(), *case.outputs.dtypes.values()]}
    if not all(ANY_TENSOR in case.inputs.dtypes for case in cases):  # the others take theirs from SPEC.md
        run |= {*claimed[:1], *(spec.dtype for spec in manifest.inputs.values() if spec.dtype)}
    if claimed and run.isdisjoint(claimed):
        raise UserError(
            f"SPEC.md claims {', '.join(claimed)}, but the cases in {shown(operator.cases_file)} are of "
            f"{', '.join(sorted(run))}. A case that names no dtype takes SPEC.md's"
        )
    missing = [dtype for dtype in claimed if dtype not in run]
    if is_full or not missing:
        return []
    return [f"SPEC.md claims {', '.join(missing)}, which no case has; --full runs it"]
