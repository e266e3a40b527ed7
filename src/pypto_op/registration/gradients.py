"""Which argument of a backward operator is which of the forward's, and which result is whose gradient."""

from collections.abc import Sequence
from dataclasses import dataclass

from pypto_op.errors import UserError
from pypto_op.records.registration import WrapperParameter
from pypto_op.spec.folder import Operator, find_operator


@dataclass(frozen=True)
class Gradients:
    saved: list[str]  # the forward's inputs and outputs that the backward takes under the same name
    received: dict[str, str]  # by output, the backward's parameter for its gradient
    returned: dict[str, str]  # by input, the backward's output that is its gradient


def backward_of(operator: Operator) -> Operator | None:
    if not (name := operator.manifest.backward):
        return None
    beside = operator.path.with_name(name)
    try:
        return find_operator(beside if beside.is_dir() else name)
    except UserError as error:
        raise UserError(f"SPEC.md: backward: {error}") from None


def match_gradients(forward: Operator, backward: Operator, parameters: Sequence[WrapperParameter]) -> Gradients:
    """`parameters` are the backward's. Gradients are matched by name, or else in order."""
    inputs, outputs = forward.manifest.inputs, forward.manifest.outputs
    tensors = [each.name for each in parameters if each.type == "Tensor"]
    saved = [name for name in tensors if name in inputs or name in outputs]
    float_inputs, float_outputs = (
        [n for n, spec in specs.items() if "float" in (spec.dtype or "float")] for specs in (inputs, outputs)
    )
    where = f"{backward.name}, the backward of {forward.name},"
    received = _matched([name for name in tensors if name not in saved], float_outputs, f"{where} takes", "output")
    returned = _matched(list(backward.manifest.outputs), float_inputs, f"{where} returns", "input")
    if not (received and returned):
        raise UserError(f"{where} must take the gradient of an output, and list those of the inputs as its outputs")
    return Gradients(saved, received, returned)


def _matched(gradients: list[str], values: list[str], where: str, role: str) -> dict[str, str]:
    spellings = {form.format(name): name for name in values for form in ("d{}", "d_{}", "grad_{}", "{}_grad")}
    found = {spellings[each]: each for each in gradients if each in spellings}
    spare, free = [each for each in gradients if each not in spellings], [name for name in values if name not in found]
    if spare and len(spare) != len(free):
        example = f"grad_{(free or values or ['x'])[0]}"
        raise UserError(
            f"{where} {spare[0]}, which is the gradient of no {role} by its name; call it such as {example}"
        )
    return found | dict(zip(free, spare, strict=False))
