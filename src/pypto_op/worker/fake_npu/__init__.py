"""In a child process with no NPU in use: running code that names one, on the CPU.

What cannot be done faithfully raises by name.
"""

import functools
import os
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch.utils.backend_registration import rename_privateuse1_backend

from pypto_op.host import allocation, cann
from pypto_op.worker import forkserver
from pypto_op.worker.fake_npu import compiling, graphs, runtime, tensors
from pypto_op.worker.fake_npu.runtime import Unsupported

_NAMES_THE_NPU = re.compile(rf"(?<![A-Za-z])npu(?![a-z])|{allocation.PINNED}|{cann.HOME}".encode())


def install_if_named(sources: Iterable[Path]) -> None:
    """The mapping slows every torch call a little, so code that never names the NPU goes without."""
    if any(path.is_file() and _NAMES_THE_NPU.search(path.read_bytes()) for path in sources):
        install()


def upload(tensor: torch.Tensor) -> torch.Tensor:
    """Where a wrapper that names the NPU expects its inputs."""
    return tensors.put_on_npu(tensor) if install.cache_info().currsize else tensor


def unmapped() -> AbstractContextManager[None]:
    return compiling.unmapped() if install.cache_info().currsize else nullcontext()


def intercept_import() -> None:
    """From now on `import torch_npu` installs the mapping, and never loads a real torch_npu."""
    sys.meta_path.insert(0, _Importer())


@functools.cache
def install() -> None:
    """For the rest of this process."""
    from pypto_op.worker.adapter.api import Adapter  # in npu mode, PyPTO loads only after the fork

    rename_privateuse1_backend("npu")  # so that torch.device("npu:0") parses
    torch._register_device_module("npu", runtime.npu)
    tensors.install()
    os.environ.setdefault(allocation.PINNED, "0")
    compiling.install()
    _show_cann(os.environ.get(cann.HOME) or str(forkserver.job_folder()))
    Adapter.wrap_kernel_calls(_unmapped)
    Adapter.replace_device_only_functions(Unsupported)


def _show_cann(home: str) -> None:
    """To Python only: PyPTO's native code and any subprocess would look for CANN's libraries there."""
    os.environ[cann.HOME] = home
    os.unsetenv(cann.HOME)


def _unmapped(call: Callable[..., Any]) -> Callable[..., Any]:
    """PyPTO itself must see what is really there: tensors on the CPU, and no CANN."""

    def launch(*args: Any, **kwargs: Any) -> Any:
        home = os.environ.pop(cann.HOME, None)
        try:
            with torch._C.DisableTorchFunction():
                return call(*args, **kwargs)
        finally:
            if home is not None:
                _show_cann(home)

    return graphs.capturable(launch)


class _Importer:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        is_ours = name.partition(".")[0] == "torch_npu" or name.startswith("torch.npu.")
        return ModuleSpec(name, self, is_package=True) if is_ours else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return {"torch_npu": runtime.torch_npu, "torch_npu.npu": runtime.npu}.get(spec.name) or Unsupported(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        install()
