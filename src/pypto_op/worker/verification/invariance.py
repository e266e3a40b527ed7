"""In a child process: what a traced run says about how the kernel cuts up its work."""

import itertools

import torch

from pypto_op.records.cases import KernelAxis, LengthsInput, Profile
from pypto_op.records.reasons import Reason
from pypto_op.spec.manifest import Manifest
from pypto_op.worker.device import Execution
from pypto_op.worker.loaded_operator import LoadedOperator
from pypto_op.worker.numerics.compare import dtype_name
from pypto_op.worker.verification.outputs import Pair


def profile(execution: Execution, loaded: LoadedOperator, pairs: list[Pair]) -> Profile:
    inputs = {name: value for name, value in execution.inputs.items() if torch.is_tensor(value)}
    names, manifest = execution.input_names, loaded.operator.manifest
    axes = []
    for launch in execution.launches:
        for index, argument in enumerate(launch.arguments):
            name = names.get(argument.address)
            as_given = name in inputs and list(inputs[name].shape) == argument.shape
            for axis, size in enumerate(argument.shape):
                blocks = tuple(sorted(launch.block_sizes(index, axis)))
                origin = (name, axis) if name and as_given else None
                axes.append(
                    KernelAxis(size, axis in argument.dynamic_axes, blocks, origin, axis in argument.static_axes)
                )
    shapes = {name: list(tensor.shape) for name, tensor in inputs.items()}
    integers = {name: tensor for name, tensor in inputs.items() if tensor.dtype in (torch.int32, torch.int64)}
    return Profile(
        axes,
        loaded.partition,
        shapes,
        input_bytes=sum(tensor.nbytes for tensor in inputs.values()),
        dtypes={pair.name: dtype_name(pair.expected) for pair in pairs} | {n: dtype_name(t) for n, t in inputs.items()},
        in_place=[pair.declared_name for pair in pairs if pair.path.startswith("inputs")],
        lengths={
            name: found for name, each in integers.items() if (found := _lengths(name, each, execution, manifest))
        },
        has_padded_indices=any((tensor < 0).any() for tensor in integers.values()),
        bounds=tuple(bound for launch in execution.launches for bound in launch.bounds),
        scalars=loaded.scalars(execution.inputs),
    )


def _lengths(name: str, tensor: torch.Tensor, execution: Execution, manifest: Manifest) -> LengthsInput | None:
    """The kernel may get them in another dtype, or summed up to offsets."""
    traced = [
        (at, each, launch)
        for launch in execution.launches
        for at, each in launch.lengths.items()
        if execution.input_names.get(launch.arguments[at].address, name) == name
    ]
    is_declared = name in manifest.inputs and manifest.inputs[name].kind in ("lengths", "offsets")
    if not is_declared and all(abs(len(each.values) - tensor.numel()) > 1 for _, each, _ in traced):
        return None
    values = tensor.flatten().tolist()
    sums = list(itertools.accumulate(values, initial=0))
    differences = [after - before for before, after in itertools.pairwise(values)]
    uses = [(at, each, launch) for at, each, launch in traced if each.values in (values, sums, sums[1:], differences)]
    if not is_declared and not uses:
        return None
    blocks = sorted({block for _, each, _ in uses for block in each.blocks})
    places_blocks = any(
        each.values == differences or (each.values == values and at in launch.offsets) for at, each, launch in uses
    )
    return LengthsInput(values, tuple(blocks), places_blocks)


def why_order_may_differ(first: Execution, second: Execution) -> Reason | None:
    """None where two partitions must do the same arithmetic in the same order."""
    launches = [*first.launches, *second.launches]
    if not all(launch.operations for launch in launches):
        return Reason("untraced")
    if any(launch.multiplies_matrices for launch in launches):
        return Reason("matmul_order")
    if any(launch.carries_state for launch in launches) or max(len(first.launches), len(second.launches)) > 1:
        return Reason("carried_state")
    reductions = [{each for launch in run.launches for each in launch.reductions} for run in (first, second)]
    if reductions[0] != reductions[1] or any(axis != -1 for axis, _ in reductions[0]):
        return Reason("reduction_across_blocks")
    return None
