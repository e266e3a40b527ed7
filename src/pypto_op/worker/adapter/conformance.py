"""A conformance case as a kernel."""

import functools
import itertools
import runpy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pypto
import torch

from pypto_op.spec.conformance import ConformanceCase
from pypto_op.worker.adapter.dtypes import pypto_name
from pypto_op.worker.adapter.versions import internals

_numbers = itertools.count()
_SOURCE = """\
import pypto


@pypto.frontend.jit
def kernel({parameters}):
    pypto.set_vec_tile_shapes({tile})
    pypto.set_cube_tile_shapes([16, 16], [32, 32], [32, 32])
    {statement}
"""


def applies(case: ConformanceCase) -> bool:
    function = functools.reduce(lambda owner, name: getattr(owner, name, None), case.operation.split("."), pypto)
    return function is not None and case.is_for(internals.version)


def kernel(case: ConformanceCase, tensors: Mapping[str, torch.Tensor], folder: Path) -> Callable[..., Any]:
    """PyPTO reads a kernel from its file, so one is written in `folder`."""
    annotations = (
        f"{name}: pypto.Tensor({list(each.shape)}, pypto.{pypto_name(each.dtype)})" for name, each in tensors.items()
    )
    tile = case.tile or [8] * (max(each.dim() for each in tensors.values()) - 1) + [32]
    statement = case.kernel if case.in_place else f"out.move({case.kernel})"
    path = folder / f"conformance_case_{next(_numbers)}.py"
    path.write_text(_SOURCE.format(parameters=", ".join(annotations), tile=str(tile)[1:-1], statement=statement))
    return runpy.run_path(str(path))["kernel"]  # type: ignore[no-any-return]
