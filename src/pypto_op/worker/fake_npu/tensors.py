"""Tensors that live on the CPU and say that they are on an NPU.

The mark is on the storage, so views share it. Moving between the two places copies, as it does on a device.
"""

import contextlib
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack, _pop_mode, _push_mode

from pypto_op.worker.checks import poison
from pypto_op.worker.fake_npu import arithmetic

ND_FORMAT, NZ_FORMAT = 2, 29

_CPU = torch.device("cpu")
_DEVICE_GETTER, _IS_CPU_GETTER = torch.Tensor.device.__get__, torch.Tensor.is_cpu.__get__  # type: ignore[attr-defined]


class DeviceState:
    current_device = 0
    has_made_nz = False
    config = SimpleNamespace(allow_internal_format=False)  # without it, a cast on an A2 or A3 may give ND
    poison_empty = False  # where nothing else fills new memory, a stale result could lie there


def install() -> None:
    # Under the modes that are active now, since each of those will pop the top of the stack.
    _set_modes([_Mapping(), *_get_current_function_mode_stack()])
    torch.Tensor.npu = lambda self, device=None, non_blocking=False: _to_npu(self, device)  # type: ignore[attr-defined]
    torch.nn.Module.npu = _to_npu  # type: ignore[attr-defined]
    torch.Tensor.is_npu = property(lambda self: _place(self) is not None)  # type: ignore[attr-defined]


@contextlib.contextmanager
def mapping(is_on: bool) -> Iterator[None]:
    """Where it is off, tensors are seen to be on the CPU."""
    active = _get_current_function_mode_stack()
    others = [mode for mode in active if not isinstance(mode, _Mapping)]
    _set_modes([_Mapping(), *others] if is_on else others)
    try:
        yield
    finally:
        _set_modes(active)


def _set_modes(modes: list[Any]) -> None:
    """Replace torch's stack of function modes. The first goes at the bottom."""
    for _ in _get_current_function_mode_stack():
        _pop_mode()
    for mode in modes:
        _push_mode(mode)


def _to_npu(self: Any, device: Any = None) -> Any:
    return self.to(torch.device("npu", device_index(device)))


def device_index(device: Any = None) -> int:
    """The number of an NPU, however it is written."""
    if isinstance(device, int):
        return device
    parsed = torch.device("npu" if device is None else device)
    if parsed.type != "npu":
        raise ValueError(f"Expected an npu device, but got: {device}")
    return DeviceState.current_device if parsed.index is None else parsed.index


def put_on_npu(tensor: torch.Tensor) -> torch.Tensor:
    """Mark a tensor that nothing else shares."""
    _mark(tensor, DeviceState.current_device)
    return tensor


def format_cast(tensor: torch.Tensor, acl_format: int) -> torch.Tensor:
    """Only the format's name is kept. A device reorders the bytes too, which changes no value."""
    DeviceState.has_made_nz |= int(acl_format) == NZ_FORMAT and bool(DeviceState.config.allow_internal_format)
    return _in_format(tensor.clone(memory_format=torch.contiguous_format), acl_format)


def empty_with_format(size: Any, *, acl_format: int = ND_FORMAT, device: Any = "npu", **options: Any) -> torch.Tensor:
    DeviceState.has_made_nz |= int(acl_format) == NZ_FORMAT
    return _in_format(torch.empty(size, device=device, **options), acl_format)


def _in_format(tensor: torch.Tensor, acl_format: int) -> torch.Tensor:
    vars(tensor.untyped_storage())["npu_format"] = int(acl_format)
    return tensor


def format_of(tensor: torch.Tensor) -> int:
    return int(_marks(tensor).get("npu_format", ND_FORMAT))


class _Mapping(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = getattr(func, "__name__", "")
        if name == "__get__":
            return _attribute(func, args[0])
        if name == "cpu" and _place(args[0]) is not None:
            return args[0].clone(**kwargs)
        if func is torch.Tensor.to:
            return _move(*args, **kwargs)
        if name in ("device", "_parse_to", "backward"):
            return func(*args, **kwargs)
        given = list(_tensors((args, tuple(kwargs.values()))))
        if kwargs.get("device") is None:
            place = next((place for place in map(_place, given) if place is not None), None)
        elif (place := _named_place(kwargs["device"])) is not None:
            kwargs = {**kwargs, "device": _CPU}
        result = func(*args, **kwargs) if place is None else arithmetic.call(func, name, args, kwargs, given)
        return result if place is None else _placed(result, place, name, given)


def _attribute(getter: Callable[[Any], Any], tensor: Any) -> Any:
    place = _place(tensor) if isinstance(tensor, torch.Tensor) else None
    if place is None:
        return getter(tensor)
    if getter == _DEVICE_GETTER:
        return torch.device("npu", place)
    value = False if getter == _IS_CPU_GETTER else getter(tensor)
    return _mark(value, place) if isinstance(value, torch.Tensor) else value  # such as .grad


def _move(tensor: torch.Tensor, *args: Any, **kwargs: Any) -> torch.Tensor:
    here = there = _place(tensor)
    if kwargs.get("device") is not None:
        there = _named_place(kwargs["device"])
        kwargs["device"] = kwargs["device"] if there is None else _CPU
    elif args and isinstance(args[0], torch.Tensor):
        there = _place(args[0])
    elif args and isinstance(args[0], str | int | torch.device):
        there = _named_place(args[0])
        args = (args[0] if there is None else _CPU, *args[1:])
    moved = tensor.to(*args, **kwargs)
    if moved is tensor and there != here:
        moved = tensor.clone()
    return moved if there is None else _mark(moved, there)


def _placed(result: Any, place: int, function: str, given: list[torch.Tensor]) -> Any:
    if function in ("as_tensor", "asarray") and _place(result) != place:  # these share what they are given
        result = result.clone()
    if DeviceState.poison_empty and function in poison.UNINITIALISED and not result.is_meta:
        poison.fill(result.detach())
    theirs = [_marks(tensor) for tensor in given]
    for tensor in _tensors((result,)):
        if all(_marks(tensor) is not marks for marks in theirs):  # `cpu_tensor.copy_(npu_tensor)` stays where it is
            _mark(tensor, place)
    return result


def _named_place(device: Any) -> int | None:
    return device_index(device) if isinstance(device, int) or torch.device(device).type == "npu" else None


def _marks(tensor: torch.Tensor) -> dict[str, Any]:
    try:
        return vars(tensor.untyped_storage())
    except (RuntimeError, NotImplementedError):  # sparse and functorch tensors have no storage
        return {}


def _place(tensor: torch.Tensor) -> int | None:
    return _marks(tensor).get("npu_index")


def _mark(tensor: torch.Tensor, place: int) -> torch.Tensor:
    _marks(tensor)["npu_index"] = place
    return tensor


def _tensors(values: Any) -> Iterator[torch.Tensor]:
    """Much quicker than a pytree walk, which matters on every torch call."""
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, tuple | list):
            yield from _tensors(value)
