"""In a child process: what a traced run says about how the kernel cuts up its work."""

import torch

from pypto_op.records.cases import KernelAxis, Profile
from pypto_op.records.reasons import Reason
from pypto_op.worker.device import Execution


def profile(execution: Execution, partition: dict[str, int]) -> Profile:
    inputs = {name: value for name, value in execution.inputs.items() if torch.is_tensor(value)}
    names = execution.input_names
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
    return Profile(axes, partition, shapes, sum(tensor.nbytes for tensor in inputs.values()))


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
