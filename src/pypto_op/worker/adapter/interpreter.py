"""Making PyPTO's own interpreter compute a kernel, and getting the values back.

PyPTO's verifier writes out the final value of each argument that has a golden, so each gets a placeholder.
"""

import contextlib
import ctypes
import functools
import math
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pypto
import torch

from pypto_op.records.outcome import Failure
from pypto_op.worker.adapter import native
from pypto_op.worker.adapter.versions import internals

stock_execute = internals.jit_class._execute_kernel

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def interpret(kernel: Any, tensors: Sequence[torch.Tensor], definitions: Sequence[Any]) -> None:
    """Compile through the tiling checks and compute, leaving the results in `tensors`."""
    _adapt()
    before = [tensor.detach().clone() for tensor in tensors]
    # The verifier can neither compare nor write fp8, so such arguments can only be read.
    pypto.set_verify_golden_data(goldens=[None if is_fp8(tensor) else tensor for tensor in before])
    verify = {"enable_pass_verify": True, "pass_verify_pass_filter": []}
    with _overriding(kernel, pypto.CompStage.EXECUTE_GRAPH, verify):
        stock_execute(kernel, tensors, definitions)
    results = Path(os.environ["TILE_FWK_OUTPUT_DIR"])
    for index, (tensor, old) in enumerate(zip(tensors, before, strict=True)):
        if not is_fp8(tensor) and tensor.numel():
            _read_back(list(results.glob(f"**/tensor_graph~{index}~[0-9]*.data")), tensor, old)
    for folder in results.glob(internals.dump_folders):
        shutil.rmtree(folder)


def simulate(kernel: Any, tensors: Sequence[torch.Tensor], definitions: Sequence[Any]) -> None:
    """Compile in full and run the cost model. No values are computed."""
    with _overriding(kernel, pypto.CompStage.ALL_COMPLETE, {"enable_pass_verify": False}):
        stock_execute(kernel, tensors, definitions)


def is_fp8(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() and tensor.element_size() == 1


def _read_back(dumps: list[Path], tensor: torch.Tensor, old: torch.Tensor) -> None:
    if len(dumps) != 1:
        raise Failure("host", "PyPTO's interpreter gave back no values")
    data = dumps[0].read_bytes()  # short when `out[:] =` stored a smaller tensor; the rest then stays unwritten
    if len(data) > tensor.nbytes:
        raise Failure("kernel", f"the kernel stored {len(data)} bytes in an argument that holds {tensor.nbytes}")
    if data != ctypes.string_at(old.data_ptr(), len(data)):  # one tensor may be both an input and an output
        ctypes.memmove(tensor.data_ptr(), data, len(data))


@contextlib.contextmanager
def _overriding(kernel: Any, stage: Any, verify_options: dict[str, Any]) -> Iterator[None]:
    saved = kernel._runtime_options, kernel._host_options, kernel._verify_options
    kernel._runtime_options = {**saved[0], "run_mode": pypto.RunMode.SIM.value}
    kernel._host_options = {**(saved[1] or {}), "compile_stage": stage}
    kernel._verify_options = verify_options
    try:
        yield
    finally:
        kernel._runtime_options, kernel._host_options, kernel._verify_options = saved


@functools.cache
def _adapt() -> None:
    native.load_calculator()
    for module in [module for name, module in sys.modules.items() if name.startswith("pypto.")]:
        for builder in vars(module).values():
            if isinstance(builder, type) and "build_and_load_calculator" in vars(builder):
                builder.build_and_load_calculator = lambda self: None  # type: ignore[attr-defined]
    pypto.pypto_impl.CopyToHost = _stage  # without CANN the stock one copies nothing, and all inputs are zeros
    internals.jit_class._run_with_cpu = lambda *arguments: None  # the cost model
    stock_dtype = pypto.converter._torch_dtype_from
    pypto.converter._torch_dtype_from = lambda dtype: torch.uint8 if pypto.bytes_of(dtype) == 1 else stock_dtype(dtype)


def _stage(source: Any, target: Any) -> None:
    if size := math.prod(source.GetShape()) * pypto.bytes_of(source.GetDataType()):
        ctypes.memmove(_capsule_pointer(target.GetDataPtr(), None), _capsule_pointer(source.GetDataPtr(), None), size)
