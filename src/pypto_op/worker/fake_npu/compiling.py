"""torch.compile and custom operators. torch sees the CPU, where the tensors really are, and their bodies the NPU."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from pypto_op.worker.fake_npu import tensors

_DEVICE_KEYS = ("CompositeExplicitAutograd", "CPU")


def install() -> None:
    stock = torch.compile
    register: Callable[..., None] = torch.library.Library.impl

    @functools.wraps(register)
    def impl(library: Any, op_name: Any, fn: Any, dispatch_key: str = "", **options: Any) -> None:
        """torch leaves its function modes, of which the mapping is one, before it enters an operator."""
        is_body = dispatch_key in _DEVICE_KEYS and fn is not torch.library.fallthrough_kernel
        register(library, op_name, tensors.mapping(True)(fn) if is_body else fn, dispatch_key, **options)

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

    torch.compile, torch.library.Library.impl = compile, impl  # type: ignore[method-assign,assignment]


def unmapped() -> AbstractContextManager[None]:
    _hide_the_accelerator()
    return tensors.mapping(False)


def _hide_the_accelerator() -> None:
    """The compiler would ask it for its streams."""
    torch.accelerator.is_available = lambda: False
    torch.accelerator.current_accelerator = lambda check_available=False: None


def _unmapped(compiled: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(compiled)
    def call(*args: Any, **kwargs: Any) -> Any:
        is_on_npu = any(getattr(each, "is_npu", False) for each in tree_leaves((args, kwargs)))
        with tensors.mapping(False):
            result = compiled(*args, **kwargs)
        for each in tree_leaves(result) if is_on_npu else ():
            if isinstance(each, torch.Tensor):
                tensors.put_on_npu(each)
        return result

    return call
