"""Jobs for the interpreter patch's tests: kernels that use the interpreter in different ways."""

import pypto
import torch

F32 = pypto.DT_FP32


@pypto.frontend.jit
def update_in_place(x: pypto.Tensor([], F32), y: pypto.Tensor([], F32)):
    pypto.set_vec_tile_shapes(16, 64)
    for _ in pypto.loop(3):
        y[:] = x * 2.0
        x[:] = x + 1.0


@pypto.frontend.jit
def scatter_rows(cache: pypto.Tensor([], F32), rows: pypto.Tensor([], pypto.DT_INT32), new: pypto.Tensor([], F32)):
    pypto.set_vec_tile_shapes(16, 64)
    cache.move(pypto.scatter_update(cache, -2, rows, new))


@pypto.frontend.jit
def through_workspace(x: pypto.Tensor([], F32), n: pypto.Tensor([1], pypto.DT_INT32), y: pypto.Tensor([], F32)):
    pypto.set_vec_tile_shapes(16, 64)
    spare = pypto.tensor([32, 64], F32)
    for i in pypto.loop(n[0]):
        spare[i * 8 : i * 8 + 8, :] = x[i * 8 : i * 8 + 8, :] + 1.0
        for _ in pypto.loop(1, submit_before_loop=True):
            y[i * 8 : i * 8 + 8, :] = spare[i * 8 : i * 8 + 8, :] * spare[0:8, :]


def every_result(device):
    torch.manual_seed(0)
    x, y = torch.randn(2, 32, 64)
    launches = [
        (update_in_place, [x, y]),
        (scatter_rows, [x, torch.tensor([[3, 1]], dtype=torch.int32), y[:2]]),
        (through_workspace, [x, torch.tensor([4], dtype=torch.int32), y]),
    ]
    runs = [device.call(lambda own, kernel=kernel: kernel(*own["all"]), {"all": all}) for kernel, all in launches]
    return [tensor.numpy().tobytes() for run in runs for tensor in run.inputs["all"]]


def outputs_of(device, operator):
    from pypto_op.worker.loaded_operator import LoadedOperator
    from pypto_op.worker.numerics.leaves import leaves

    loaded = LoadedOperator(device, operator, operator.target)
    outputs = loaded.run_wrapper(loaded.inputs(operator.cases[1])).outputs
    return [leaf.view(torch.uint8).numpy().tobytes() for leaf in leaves(outputs).values()]


def canary_without_results(device):
    from pypto_op.worker.adapter.arguments import StagedArguments

    StagedArguments._write_back = lambda arguments, tensors: setattr(arguments, "are_returned", True)
    device.prove_values_return()
