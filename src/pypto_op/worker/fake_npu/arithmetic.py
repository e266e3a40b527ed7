"""Where torch computes otherwise on an NPU than on the CPU, in ways that PyPTO's own tests rely on."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

_PRODUCTS = {"matmul", "__matmul__", "mm", "bmm", "linear"}
_HALVES = ({torch.float16}, {torch.bfloat16})


def call(function: Callable[..., Any], name: str, args: Any, kwargs: dict[str, Any], given: list[torch.Tensor]) -> Any:
    if name in _PRODUCTS and {tensor.dtype for tensor in given} in _HALVES and "out" not in kwargs:
        # On a device, torch and a kernel multiply on the same unit. So here they take the same steps.
        args, kwargs = tree_map_only(torch.Tensor, torch.Tensor.float, (args, kwargs))
        return function(*args, **kwargs).to(given[0].dtype)
    if name == "topk" and "out" not in kwargs:
        return _topk(*args, **kwargs)
    if name == "rand" and kwargs.get("dtype") in (torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64):
        return function(*args, **kwargs | {"dtype": torch.float32}).to(kwargs["dtype"])
    return function(*args, **kwargs)


def _topk(input: torch.Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    """A device sorts in any case, and keeps equal values in order."""
    ordered = torch.sort(input, stable=True, dim=dim, descending=largest)
    values, indices = (each.narrow(dim, 0, k).contiguous() if each.dim() else each for each in ordered)
    return torch.return_types.topk((values, indices))
