"""In a child process: which tensors a case compares, and whether a kernel really made them."""

from dataclasses import dataclass
from typing import Any

import torch

from pypto_op.errors import UserError
from pypto_op.records.reasons import Reason
from pypto_op.spec.manifest import Manifest
from pypto_op.worker.checks.provenance import DataSource
from pypto_op.worker.device import Execution
from pypto_op.worker.numerics.compare import as_tensor, same_values
from pypto_op.worker.numerics.leaves import StructureMismatch, leaves, positional_outputs, tensor_leaf_pairs, tensors


@dataclass(frozen=True)
class Pair:
    name: str
    path: str  # in the golden's result, or under "inputs" for one that is updated in place
    actual: torch.Tensor
    expected: torch.Tensor

    @property
    def declared_name(self) -> str:
        return self.name.removesuffix(" (in place)").removeprefix("output['").removesuffix("']")


@dataclass(frozen=True)
class Reference:
    """The inputs as they were made, and what the golden did with its copy of them."""

    inputs: dict[str, Any]
    outputs: Any
    inputs_after: dict[str, Any]


def pair_up(execution: Execution, reference: Reference, manifest: Manifest) -> list[Pair]:
    """Raises StructureMismatch for other nesting or keys, and for an input that should not have changed."""
    after = leaves(execution.inputs, "inputs")
    golden_after = leaves(reference.inputs_after, "inputs")
    declared = _declared_in_place(reference, manifest)
    found = tensor_leaf_pairs(result_of(execution, reference, manifest), reference.outputs)
    paths = positional_outputs(reference.outputs, len(manifest.outputs))
    is_positional = len(paths) == len(manifest.outputs) and not isinstance(reference.outputs, dict)
    names = dict(zip(paths, manifest.outputs, strict=True)) if is_positional else {}
    pairs = [_pair(names.get(path, path), path, *both) for path, *both in found]

    for name, value in reference.inputs.items():
        for path, before in leaves(value, f"inputs[{name!r}]").items():
            if not isinstance(before, torch.Tensor):
                continue
            changed, golden_changed = not same_values(after[path], before), not same_values(golden_after[path], before)
            if golden_changed and not changed and found and name not in declared:
                raise StructureMismatch(
                    f"the golden changes the input {name} in place, and the wrapper leaves it as it was. "
                    "If the change is not meant, let the golden work on a clone"
                )
            in_place = name in declared or golden_changed  # a golden that updates an input declares it by doing so
            is_returned = any(same_values(pair.actual, after[path]) for pair in pairs) if changed else False
            if in_place and (golden_changed or not is_returned):
                pairs.append(_pair(f"{name} (in place)", path, after[path], golden_after[path]))
            elif changed and not in_place:
                raise StructureMismatch(
                    f"the input {name} was changed. If that is meant, give it `inplace: true` under `inputs` in SPEC.md"
                )
    if not pairs:
        raise UserError("the golden returns nothing and updates no input, so there is nothing to compare")
    return pairs


def result_of(execution: Execution, reference: Reference, manifest: Manifest) -> Any:
    """A wrapper may return nothing, where the golden returns what both update in place."""
    declared = _declared_in_place(reference, manifest)
    if execution.outputs is not None or not declared or len(leaves(reference.outputs)) != len(declared):
        return execution.outputs
    updated = [execution.inputs[name] for name in declared]
    return updated if isinstance(reference.outputs, tuple | list) else updated[0]


def _declared_in_place(reference: Reference, manifest: Manifest) -> list[str]:
    return [name for name, spec in manifest.inputs.items() if spec.inplace and name in reference.inputs]


def torch_maths(execution: Execution, pairs: list[Pair]) -> Reason | None:
    """Why the result is refused, if torch did arithmetic on the way to it."""
    for pair in pairs:
        if maths := execution.provenance.origin(pair.actual).maths:
            return Reason.of("torch_maths", output=pair.name, maths=maths)
    return None


def only_copied(execution: Execution, pairs: list[Pair], reference: Reference) -> list[str]:
    """The outputs that torch arranged, and that the kernels then passed on as it was."""
    originals = [tensor.flatten() for tensor in tensors(reference.inputs)]
    return [
        pair.name
        for pair in pairs
        if (origin := execution.provenance.origin(pair.actual)).sources & DataSource.KERNEL
        and not origin.sources & DataSource.KERNEL_RESULT
        and not any(same_values(pair.actual.flatten(), original) for original in originals)
    ]


def bypassed_kernel(execution: Execution, pairs: list[Pair], reference: Reference) -> Reason | None:
    """Why a result that matches is refused all the same, if no kernel wrote it."""
    filled = [pair for pair in pairs if pair.actual.numel()]
    foreign = [pair for pair in filled if DataSource.KERNEL not in execution.provenance.origin(pair.actual).sources]
    for pair in foreign:
        # Beside real outputs, a wrapper may hand back an input, a count or a constant.
        is_constant = bool((pair.actual == pair.actual.flatten()[0]).all())
        is_incidental = is_constant or any(same_values(pair.actual, tensor) for tensor in tensors(reference.inputs))
        if len(foreign) == len(filled) or not is_incidental:
            return Reason.of("bypassed_kernel", output=pair.name)
    return None


def comparable(returned: Any, inputs_after: dict[str, Any]) -> dict[str, torch.Tensor]:
    """Every tensor that could be compared, by its Pair's path."""
    found = {**leaves(returned), **leaves(inputs_after, "inputs")}
    return {path: leaf.detach() for path, leaf in found.items() if torch.is_tensor(leaf)}


def _pair(name: str, path: str, actual: Any, expected: Any) -> Pair:
    try:
        wanted = as_tensor(expected).cpu()
    except TypeError as error:
        raise UserError(f"the golden's {name}: {error}") from None
    try:
        return Pair(name, path, actual if isinstance(actual, torch.Tensor) else as_tensor(actual), wanted)
    except TypeError:
        raise StructureMismatch(f"{name} is a {type(actual).__name__}, but the golden gives a tensor") from None
