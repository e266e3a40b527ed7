"""torch_npu and torch.npu: the calls that only choose a device or order work, and a refusal for the rest."""

import contextlib
from collections.abc import Callable, Iterator
from types import ModuleType, SimpleNamespace
from typing import Any, ClassVar, NoReturn

import torch

from pypto_op.worker.fake_npu import graphs, operators, tensors
from pypto_op.worker.fake_npu.tensors import DeviceState

_SOC_VERSION = 220  # an Ascend 910B1, for which PyPTO compiles when it sees no chip
_DEVICE_COUNT = 16  # as on the largest host, so that any TILE_FWK_DEVICE_ID is in range


class Unsupported(ModuleType):
    """A name that may be imported and passed around, but not used. `hasattr` must not switch a check off."""

    listener: ClassVar[Callable[[str], None] | None] = None

    def __init__(self, name: str, **supported: Any) -> None:
        super().__init__(name)
        vars(self).update(supported, __path__=[])

    def __getattr__(self, name: str) -> "Unsupported":
        if name.startswith("__"):
            raise AttributeError(f"{self.__name__}.{name} is not supported on the CPU")
        return Unsupported(f"{self.__name__}.{name}")

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        if Unsupported.listener:
            Unsupported.listener(self.__name__)
        raise NotImplementedError(
            f"{self.__name__} needs a real NPU, and is not supported on the CPU; write it in plain torch, or use an NPU"
        )


def _nothing(*args: Any, **kwargs: Any) -> None:
    """On the CPU, work is done in order, and is over when the call that asked for it returns."""


class _Event:
    __init__ = record = wait = synchronize = _nothing
    elapsed_time = Unsupported("torch.npu.Event.elapsed_time")

    def query(self) -> bool:
        return True


class _Stream:
    __init__ = synchronize = wait_stream = wait_event = _nothing
    npu_stream = 0

    def query(self) -> bool:
        return True

    def record_event(self, event: _Event | None = None) -> _Event:
        return event or _Event()


def _set_device(device: Any) -> None:
    DeviceState.current_device = tensors.device_index(device)


@contextlib.contextmanager
def _using_device(device: Any) -> Iterator[None]:
    before = DeviceState.current_device
    _set_device(device)
    try:
        yield
    finally:
        _set_device(before)


def _seed(seed: int) -> None:
    torch.default_generator.manual_seed(seed)


npu = Unsupported(
    "torch.npu",
    is_available=lambda: True,
    is_initialized=lambda: True,
    device_count=lambda: _DEVICE_COUNT,
    current_device=lambda: DeviceState.current_device,
    get_soc_version=lambda: _SOC_VERSION,
    get_device_name=lambda device=None: "Ascend910B1",
    set_device=_set_device,
    device=_using_device,
    manual_seed=_seed,
    manual_seed_all=_seed,
    _is_in_bad_fork=lambda: False,
    Event=_Event,
    Stream=_Stream,
    current_stream=_Stream,
    default_stream=_Stream,
    stream=contextlib.nullcontext,
    NPUGraph=graphs.NPUGraph,
    graph=graphs.graph,
    is_current_stream_capturing=lambda: graphs.NPUGraph.capturing is not None,
    config=DeviceState.config,
    **dict.fromkeys(["init", "synchronize", "set_stream", "empty_cache", "set_compile_mode"], _nothing),
)

torch_npu = Unsupported(
    "torch_npu",
    __version__=f"{torch.__version__.partition('+')[0]}+cpu.mapping",
    npu=npu,
    Format=SimpleNamespace(ND=tensors.ND_FORMAT, FRACTAL_NZ=tensors.NZ_FORMAT),
    npu_format_cast=tensors.format_cast,
    empty_with_format=tensors.empty_with_format,
    get_npu_format=tensors.format_of,
    **operators.supported(Unsupported),
)
