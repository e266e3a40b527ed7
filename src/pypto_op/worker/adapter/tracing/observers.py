"""What sees a kernel's operations and loops while PyPTO records them."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

_observers: list["Observer"] = []


class Observer:
    """Tensors are passed as PyPTO's native objects."""

    def begin_kernel(self, arguments: Sequence[Any]) -> None: ...

    def end_kernel(self) -> None:
        """The body is recorded, and PyPTO is about to compile it."""

    def declare(self, tensor: Any) -> None: ...

    def before_operation(self, name: str, arguments: Sequence[Any]) -> None: ...

    def after_operation(self, name: str, arguments: Sequence[Any], result: Any) -> None: ...

    def move(self, target: Any, source: Any) -> None: ...

    def enter_loop(self, bounds: Sequence[Any], options: dict[str, Any]) -> None: ...

    def begin_body(self, index: Any) -> None:
        """A loop's body is recorded once for each branch and unroll factor, not for each iteration."""

    def leave_loop(self) -> None: ...


@contextlib.contextmanager
def observing(observer: Observer) -> Iterator[None]:
    _observers.append(observer)
    try:
        yield
    finally:
        _observers.remove(observer)


def tell(event: str, *details: Any) -> None:
    for observer in _observers:
        getattr(observer, event)(*details)
