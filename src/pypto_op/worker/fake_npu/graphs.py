"""torch.npu.NPUGraph. As on a device, what is captured takes effect only when it is replayed."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import torch
from torch.utils._pytree import tree_leaves

from pypto_op.worker.checks import poison
from pypto_op.worker.checks.provenance import Interceptor


class NPUGraph:
    capturing: ClassVar["NPUGraph | None"] = None

    def __init__(self) -> None:
        self._steps: list[Callable[[], Any]] = []
        self._intercepting = contextlib.ExitStack()

    def capture_begin(self, *pool: Any, **options: Any) -> None:
        self.reset()
        NPUGraph.capturing = self
        self._intercepting.enter_context(Interceptor(self._capture))

    def capture_end(self) -> None:
        self._intercepting.close()
        NPUGraph.capturing = None

    def replay(self) -> None:
        with torch.no_grad():
            for step in self._steps:
                step()

    def reset(self) -> None:
        self._steps = []

    def _capture(self, operation: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if operation.is_view or operation.overloadpacket.__name__ in poison.UNINITIALISED:
            return operation(*args, **kwargs)
        if operation._schema.is_mutable:
            self._steps.append(functools.partial(operation, *args, **kwargs))
            return kwargs.get("out", args[0])
        result = operation(*args, **kwargs)  # for its shape and its memory, which each replay fills again
        if not all(isinstance(leaf, torch.Tensor) for leaf in tree_leaves(result)):
            raise RuntimeError(f"{operation} reads a value back, which cannot be done while a graph is captured")

        def step() -> None:
            for target, value in zip(tree_leaves(result), tree_leaves(operation(*args, **kwargs)), strict=True):
                target.copy_(value)

        self._steps.append(step)
        return result


@contextlib.contextmanager
def graph(npu_graph: NPUGraph, *pool_and_stream: Any, **options: Any) -> Iterator[None]:
    npu_graph.capture_begin()
    try:
        yield
    finally:
        npu_graph.capture_end()


def capturable(launch: Callable[..., None]) -> Callable[..., None]:
    def launch_or_capture(*args: Any, **kwargs: Any) -> None:
        if NPUGraph.capturing:
            NPUGraph.capturing._steps.append(functools.partial(launch, *args, **kwargs))
        else:
            launch(*args, **kwargs)

    return launch_or_capture
