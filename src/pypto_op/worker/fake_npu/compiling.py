"""torch.compile. It traces and compiles for the CPU, where the tensors really are."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from pypto_op.worker.fake_npu import tensors


def install() -> None:
    stock = torch.compile

    @functools.wraps(stock)
    def compile(model: Any = None, **options: Any) -> Any:
        if model is None:
            return functools.partial(compile, **options)
        _hide_the_accelerator()
        compiled: Any = stock(model, **options)
        if not isinstance(compiled, torch.nn.Module):
            return _unmapped(compiled)
        compiled.forward = _unmapped(compiled.forward)
        return compiled

    torch.compile = compile


def _hide_the_accelerator() -> None:
    """The compiler would ask it for its streams."""
    torch.accelerator.is_available = lambda: False
    torch.accelerator.current_accelerator = lambda check_available=False: None


def _unmapped(compiled: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(compiled)
    def call(*args: Any, **kwargs: Any) -> Any:
        is_on_npu = any(getattr(each, "is_npu", False) for each in tree_leaves((args, kwargs)))
        with tensors.unmapped():
            result = compiled(*args, **kwargs)
        for each in tree_leaves(result) if is_on_npu else ():
            if isinstance(each, torch.Tensor):
                tensors.put_on_npu(each)
        return result

    return call
