"""What sees a kernel's operations and loops while PyPTO records them."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

_observers: list["Observer"] = []
_told_of_refusals: list["Observer"] = []


class Observer:
    """Tensors are passed as PyPTO's native objects."""

    def begin_kernel(self, arguments: Sequence[Any]) -> None: ...

    def end_kernel(self) -> None:
        """The body is recorded, and PyPTO is about to compile it."""

    def declare(self, tensor: Any) -> None: ...

    def before_operation(self, name: str, arguments: Sequence[Any]) -> None: ...

    def record(self, name: str, proceed: Callable[..., Any], *arguments: Any) -> Any:
        """`proceed` adds the operation to the graph. A repair gives it other arguments, or adds something else."""
        return proceed(*arguments)

    def after_operation(self, name: str, arguments: Sequence[Any], result: Any) -> None: ...

    def refused_operation(self, name: str, arguments: Sequence[Any]) -> None:
        """PyPTO refused it while observing was paused."""

    def move(self, target: Any, source: Any) -> None: ...

    def enter_loop(self, bounds: Sequence[Any], options: dict[str, Any]) -> None: ...

    def begin_body(self, index: Any) -> None:
        """A loop's body is recorded once for each branch and unroll factor, not for each iteration."""

    def leave_loop(self) -> None: ...

    def enter_if(self) -> None:
        """Only from a front end that records both branches of an `if`, and then what follows them once."""

    def end_branch(self, tensors: Mapping[str, Any], scalars: Mapping[str, Any]) -> None:
        """With what each variable holds that either branch assigns."""

    def leave_if(self, condition: Any, tensors: Mapping[str, Any], scalars: dict[str, Any]) -> None:
        """A repair may replace a scalar."""

    def change_scope(self) -> None:
        """What follows is in another loop body or branch than what came before."""


@contextlib.contextmanager
def observing(*observers: Observer) -> Iterator[None]:
    _observers.extend(observers)
    try:
        yield
    finally:
        _observers[:] = [each for each in _observers if each not in observers]


@contextlib.contextmanager
def paused() -> Iterator[None]:
    before, _observers[:] = _observers[:], []
    try:
        yield
    finally:
        _observers[:] = before


@contextlib.contextmanager
def telling_only_refusals() -> Iterator[None]:
    _told_of_refusals[:] = _observers
    try:
        with paused():
            yield
    finally:
        _told_of_refusals.clear()


def is_observing(observer: Observer) -> bool:
    return observer in _observers


def tell(event: str, *details: Any) -> None:
    for observer in list(_observers):
        getattr(observer, event)(*details)
    if event in ("begin_body", "leave_loop"):
        tell("change_scope")


def record(name: str, stock: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    stock = functools.partial(stock, **keywords)
    for observer in reversed(_observers):
        stock = functools.partial(observer.record, name, stock)
    try:
        return stock(*arguments)
    except Exception:
        for observer in _told_of_refusals:
            observer.refused_operation(name, (*arguments, *keywords.values()))
        raise
