"""A job for the worker."""


def customary_check(device, operator):
    """One round shape, unit-normal values and allclose, as people test today."""
    import torch

    from pypto_op.worker.loaded_operator import LoadedOperator
    from pypto_op.worker.numerics.leaves import tensor_leaf_pairs

    loaded = LoadedOperator(device, operator, operator.target)
    inputs = loaded.inputs(operator.cases[0])
    pairs = tensor_leaf_pairs(loaded.run_wrapper(inputs).outputs, loaded.run_golden(inputs)[0])
    limit = 1e-2 if pairs[0][2].dtype == torch.bfloat16 else 3e-3
    return all(torch.allclose(actual.float(), expected.float(), limit, limit) for _, actual, expected in pairs)
