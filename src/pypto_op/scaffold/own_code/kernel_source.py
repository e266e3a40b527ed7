"""What a user's impl declares, by lint's analysis: the annotations of its kernel, and its tile shapes."""

import ast
from typing import Any

from pypto_op.lint.analysis.kernels import is_dynamic
from pypto_op.lint.analysis.program import analyse
from pypto_op.lint.analysis.shapes import TILE_SETTERS, tile_shape
from pypto_op.lint.analysis.values import Data, External, Tensor, Value, integer
from pypto_op.lint.api import PROBED_VERSION, api_for
from pypto_op.lint.source import Source
from pypto_op.scaffold.own_code.guesses import DEFAULT_WIDTH
from pypto_op.spec.dtypes import find_dtype
from pypto_op.spec.python_source import PythonSource
from pypto_op.spec.tensors import TensorSpec

AXIS_NAMES = "MSTUVW"
_CASTS = {f"Tensor.{name}" for name in ("to", "float", "half", "bfloat16", "type_as")}
_KEEP_THE_SHAPE = {*_CASTS, "Tensor.contiguous", "Tensor.npu"}


class KernelSource:
    def __init__(self, source: PythonSource) -> None:
        self._program = analyse(Source(source.path, source.text), api_for(PROBED_VERSION))

    def inputs(self, wrapper: ast.FunctionDef) -> dict[str, TensorSpec]:
        """The annotations, by the wrapper's parameter that each receives, less what a reshape or a cast hides."""
        found = {}
        for run in (run for run in self._program.runs if run.name == wrapper.name):
            names = {value: name for name, value in run.arguments.items()}
            made_by = {call.result: call.name for call in run.calls}
            for launch in run.launches:
                for position, parameter in enumerate(launch.kernel.parameters):
                    passed, tensor = launch.arguments.get(position, parameter.name), _declared(parameter.annotation)
                    while tensor and isinstance(passed, Data) and passed not in names and passed.sources:
                        tensor = tensor if made_by.get(passed) in _KEEP_THE_SHAPE else TensorSpec(dtype=tensor.dtype)
                        tensor = TensorSpec(tensor.shape) if made_by.get(passed) in _CASTS else tensor
                        passed = passed.sources[0]
                    if tensor and passed in names:
                        found[names[passed]] = tensor
        return found

    def widths(self) -> list[int]:
        """The fixed lengths of last axes."""
        return [each.shape[-1] for each in self._annotations() if each.shape and isinstance(each.shape[-1], int)]

    def dtypes(self) -> list[str]:
        return [each.dtype for each in self._annotations() if each.dtype]

    def _annotations(self) -> list[TensorSpec]:
        parameters = [each for kernel in self._program.kernels for each in kernel.parameters]
        return [tensor for each in parameters if (tensor := _declared(each.annotation))]

    def tile_shapes(self) -> dict[str, list[Any]]:
        """The distinct tile shapes, or nothing if any is not a constant."""
        tiles: dict[str, list[Any]] = {}
        for op in (op for run in self._program.runs if run.kernel for op in run.ops if op.name in TILE_SETTERS):
            if (shape := tile_shape(op)) is None:
                return {}
            if shape not in tiles.setdefault(TILE_SETTERS[op.name], []):
                tiles[TILE_SETTERS[op.name]].append(shape)
        return tiles


def _declared(annotation: Value | None) -> TensorSpec | None:
    """Dynamic axes are named by their order, so that each tensor's first is M. No shape if any axis is unclear."""
    if not isinstance(annotation, Tensor):
        return None
    names = iter(AXIS_NAMES)
    axes = [next(names, AXIS_NAMES[-1]) if is_dynamic(size) else integer(size) for size in annotation.dims]
    if axes and isinstance(last := annotation.dims[-1], External) and last.name == "pypto.STATIC":  # any width will do
        axes[-1] = DEFAULT_WIDTH
    shape = [axis for axis in axes if axis is not None]
    is_known = annotation.ranked and 0 < len(shape) == len(axes)
    return TensorSpec(shape if is_known else None, find_dtype(annotation.dtype or ""))
