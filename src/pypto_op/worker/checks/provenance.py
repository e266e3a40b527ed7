"""Following data through a wrapper: what torch allocated, moved or computed, and what a kernel wrote."""

import contextlib
import enum
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from pypto_op.host.sites import is_users
from pypto_op.records.outcome import Site
from pypto_op.worker.checks import poison

_FILLS = {"fill", "zero"}
# Layout and dtype changes are a wrapper's business; arithmetic is the kernel's.
MOVES = {
    *("clone", "copy", "_to_copy", "to", "contiguous", "cat", "stack", "constant_pad_nd", "repeat", "flip", "roll"),
    *("_unsafe_view", "repeat_interleave", "index", "index_select", "index_put", "index_copy", "gather", "embedding"),
    *("lift_fresh", "lift_fresh_copy", "resize", "set", "squeeze", "unsqueeze", "t", "transpose", "detach"),
    *("npu_dtype_cast", "_npu_dtype_cast", "npu_format_cast", "_npu_format_cast", "_copy_from"),
}
_ESCAPES = {"numpy", "__array__", "tolist"}
_FEW_PARAMETERS = 8  # a longer tensor that becomes Python numbers is data, and no list of settings


class DataSource(enum.Flag):
    NONE = 0
    INPUT = enum.auto()
    KERNEL = enum.auto()
    POISON = enum.auto()
    FLOATS = enum.auto()  # of an input or a kernel: values, where integers may be mere lengths
    KERNEL_RESULT = enum.auto()  # a kernel did more than copy it


@dataclass(frozen=True)
class Origin:
    sources: DataSource = DataSource.NONE
    maths: str = ""  # the first torch arithmetic on the way here, with its line

    def __or__(self, other: "Origin") -> "Origin":
        return Origin(self.sources | other.sources, self.maths or other.maths)

    @property
    def is_data(self) -> bool:
        return bool(self.sources & (DataSource.INPUT | DataSource.KERNEL))


class Provenance:
    """With a `number_factor`, what torch computes reaches Python changed, to show whether it matters."""

    def __init__(self, inputs: Any, other_poison: bool, number_factor: float = 1, updated: Sequence[str] = ()) -> None:
        self._updated = {_address(tensor) for tensor in _tensors([inputs.get(name) for name in updated])}
        self.other_poison, self._number_factor = other_poison, number_factor
        self.number_from = ""  # the first torch arithmetic on values whose result became a Python number
        self.poison_is_ambiguous = False
        self._paused = False
        self._escape = Origin()
        self._origins: dict[int, tuple[Origin, torch.Tensor]] = {}  # holding the tensor keeps its address unique
        for tensor in _tensors(inputs):
            self._set(tensor, Origin(DataSource.INPUT | _floats(tensor)))

    def origin(self, tensor: torch.Tensor) -> Origin:
        unseen = self._escape if tensor.is_floating_point() else Origin()  # what left through numpy may come back
        return self._origins.get(_address(tensor), (unseen, tensor))[0]

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with _Escapes(self._on_escape), Interceptor(self._run_operation):
            yield

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        before, self._paused = self._paused, True
        try:
            yield
        finally:
            self._paused = before

    def changed(self, arguments: Sequence[torch.Tensor], before: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """What a launch with no trace wrote. It may have stored in an output the very values that were there."""
        return [
            tensor
            for tensor, old in zip(arguments, before, strict=True)
            if not self.origin(tensor).is_data
            or _address(tensor) in self._updated
            or not torch.equal(bytes_of(tensor), old)
        ]

    def note_launch(self, read: Sequence[torch.Tensor], written: Sequence[torch.Tensor]) -> None:
        # Index arithmetic, such as lengths to offsets, prepares a launch; arithmetic on values does the kernel's job.
        maths = [self.origin(tensor).maths for tensor in read if tensor.is_floating_point() or _feeds(tensor, written)]
        sources = [(tensor, self.origin(tensor)) for tensor in read if self.origin(tensor).is_data]
        for tensor in written:
            copied = (origin.sources for each, origin in sources if _is_copy(tensor, each))
            made = DataSource.KERNEL_RESULT & next(copied, DataSource.KERNEL_RESULT)
            origin = Origin(DataSource.KERNEL | made | _floats(tensor), next(filter(None, maths), ""))
            self._set(tensor, self.origin(tensor) | origin)

    def _on_escape(self, name: str, tensor: torch.Tensor) -> torch.Tensor:
        if self._paused or not tensor.is_floating_point() or not self.origin(tensor).is_data:
            return tensor
        escape = f"Tensor.{name} at {users_line() or 'an unknown line'}"
        self._escape |= Origin(DataSource.INPUT, escape)
        return self._as_numbers(tensor, escape if tensor.numel() > _FEW_PARAMETERS else "")

    def _as_numbers(self, tensor: torch.Tensor, maths: str = "") -> torch.Tensor:
        """The tensor to read numbers from. A truth value only chooses a branch."""
        origin = self.origin(tensor)
        if not (origin.maths or maths) or DataSource.FLOATS not in origin.sources or tensor.dtype == torch.bool:
            return tensor
        self.number_from = self.number_from or origin.maths or maths
        if self._number_factor == 1:
            return tensor
        with self.paused():
            if not tensor.is_floating_point():
                return torch.where(tensor > 0, tensor - 1, 1)
            shift = 0.03 if self._number_factor > 1 else 0.0  # no factor changes a zero
            return tensor * self._number_factor + shift

    def _run_operation(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if not self._paused and function.overloadpacket.__name__ in ("_local_scalar_dense", "item"):
            args = [self._as_numbers(args[0])]
        result = function(*args, **kwargs)
        self._on_operation(function, args, kwargs, result)
        return result

    def _on_operation(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any], result: Any) -> None:
        if self._paused or function.is_view:
            return
        operation = function.overloadpacket.__name__
        name, results = operation.removesuffix("_"), _tensors(result)
        origin = Origin()
        if name in poison.UNINITIALISED or name in poison.UNINITIALISED_IN_A_FORMAT:
            (poison.fill if name in poison.UNINITIALISED else poison.copy_into)(result, self.other_poison)
            self.poison_is_ambiguous |= not poison.is_exact(result.dtype)
            origin = Origin(DataSource.POISON)
        elif not (name.startswith("new_") or name.endswith("_like")):
            for tensor in _tensors((args, kwargs)):
                origin |= self.origin(tensor)
            if origin.is_data and name not in MOVES and name not in _FILLS:
                origin |= Origin(maths=f"torch's {operation} at {users_line() or 'an unknown line'}")
        for tensor in results or _tensors(args[:1] if operation.endswith("_") else ()):
            self._set(tensor, origin)

    def _set(self, tensor: torch.Tensor, origin: Origin) -> None:
        self._origins[_address(tensor)] = origin, tensor


class Interceptor(TorchDispatchMode):
    """Hands each of torch's operations to `handler`, which gives its result."""

    def __init__(self, handler: Callable[[Any, Sequence[Any], dict[str, Any]], Any]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._handler = handler

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it imports it, which takes seconds

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._handler(func, args, kwargs or {})


class _Escapes(TorchFunctionMode):
    def __init__(self, listener: Callable[[str, torch.Tensor], torch.Tensor]) -> None:
        super().__init__()
        self._listener = listener

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in _ESCAPES:
            args = (self._listener(func.__name__, args[0]), *args[1:])
        return func(*args, **(kwargs or {}))


def _feeds(tensor: torch.Tensor, written: Sequence[torch.Tensor]) -> bool:
    """Whether an integer tensor could itself be the result that a kernel merely passes on."""
    return any((tensor.dtype, tensor.numel()) == (output.dtype, output.numel()) for output in written)


def _is_copy(written: torch.Tensor, read: torch.Tensor) -> bool:
    is_alike = (written.dtype, written.numel()) == (read.dtype, read.numel()) and _address(written) != _address(read)
    return is_alike and torch.equal(bytes_of(written), bytes_of(read))


def bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    """A copy on the CPU, which waits for the device."""
    return tensor.detach().cpu().reshape(-1).view(torch.uint8).clone()


def _floats(tensor: torch.Tensor) -> DataSource:
    return DataSource.FLOATS if tensor.is_floating_point() else DataSource.NONE


def _tensors(values: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def _address(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage().data_ptr())


def users_line() -> Site | None:
    frame: FrameType | None = sys._getframe()
    while frame and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return Site(frame.f_code.co_filename, frame.f_lineno) if frame else None
