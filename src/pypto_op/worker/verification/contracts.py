"""In a child process: whether real tensors are what module_interfaces.yaml declares."""

import contextlib
from collections.abc import Mapping
from typing import Any

import torch

from pypto_op.errors import UserError, suggestion
from pypto_op.spec.expressions import evaluate
from pypto_op.spec.interfaces import Interfaces, Port
from pypto_op.spec.manifest import Manifest
from pypto_op.worker.numerics.compare import dtype_name
from pypto_op.worker.numerics.leaves import leaves


class Contracts:
    """The interfaces, with their dimensions bound by one case's inputs. Each check returns what is wrong, or ""."""

    def __init__(self, interfaces: Interfaces, inputs: dict[str, Any], dims: Mapping[str, int]) -> None:
        self.notes: list[str] = []
        self._interfaces, self._inputs = interfaces, inputs
        self._dims = {**{name: value for name, value in inputs.items() if type(value) is int}, **dims}
        given = [port for port in interfaces.primary_inputs if torch.is_tensor(inputs.get(port.name))]
        for port in given:
            for axis, size in zip(port.shape or [], inputs[port.name].shape, strict=False):
                self._dims.setdefault(str(axis), size)
        # The file names one dtype for each tensor, which cannot hold for a case in another of the supported ones.
        self._checks_dtypes = all(port.dtype in (None, dtype_name(inputs[port.name])) for port in given)

    def primary_inputs(self, optional: set[str], manifest: Manifest) -> str:
        """`optional` holds the golden's parameters that a case may leave out."""
        where, ports = f"{self._interfaces.where}: primary_inputs", self._interfaces.primary_inputs
        for port in ports:
            value = self._inputs.get(port.name)
            if port.name not in self._inputs and port.name not in optional:
                return f"{where}: the golden has no input {port.name!r}.{suggestion(port.name, self._inputs)}"
            if not torch.is_tensor(value):
                continue
            stated = manifest.inputs[port.name].dtype if port.name in manifest.inputs else None
            is_foreign = stated and port.dtype not in (None, stated, dtype_name(value), *manifest.supported_dtypes)
            if is_foreign or not self._fits(value, port):
                return f"{where} declares {port}, but that input is {_described(value)}"
        tensors = [name for name, value in self._inputs.items() if torch.is_tensor(value)]
        unlisted = [name for name in tensors if name not in [port.name for port in ports]]
        return f"{where} lacks the input {unlisted[0]!r}" if unlisted else ""

    def boundary(self, number: int, returned: Any) -> str:
        """A stage returns its boundary tensors in order. Before the last, it may also pass on earlier ones."""
        interfaces, found = self._interfaces, list(leaves(returned).values())
        wanted = interfaces.boundary(number)
        if not wanted:
            self.notes.append(f"{interfaces.where} declares no outputs for module {number}")
            return ""
        earlier = [port for module in interfaces.modules[: number - 1] for port in module.outputs]
        optional = [*interfaces.primary_inputs, *earlier] if number < len(interfaces.modules) else []
        if isinstance(returned, Mapping):
            by_name = {port.name: port for port in [*optional, *wanted]}
            holds = all(port.name in returned for port in wanted)
            holds &= all(name in by_name and self._fits(value, by_name[name]) for name, value in returned.items())
        else:
            holds = self._in_order(found, wanted, optional)
        if holds:
            return ""
        declared, actual = ", ".join(map(str, wanted)), ", ".join(map(_described, found)) or "nothing"
        keys = f" under the keys {', '.join(map(str, returned))}" if isinstance(returned, Mapping) else ""
        return f"its golden returns {actual}{keys}, but {interfaces.where} declares {declared}"

    def _in_order(self, found: list[Any], wanted: list[Port], optional: list[Port]) -> bool:
        remaining = list(wanted)
        for value in found:
            if remaining and self._fits(value, remaining[0]):
                del remaining[0]
            elif not any(self._fits(value, port) for port in optional):
                return False
        return not remaining

    def _fits(self, value: Any, port: Port) -> bool:
        if not torch.is_tensor(value):
            return not port.shape
        if self._checks_dtypes and port.dtype not in (None, dtype_name(value)):
            return False
        if port.shape is None:
            return True
        sizes = [self._size(axis) for axis in port.shape]
        return len(sizes) == value.dim() and all(size in (None, value.shape[n]) for n, size in enumerate(sizes))

    def _size(self, axis: int | str) -> int | None:
        with contextlib.suppress(UserError, TypeError, OverflowError):
            return int(evaluate(str(axis), self._dims, ""))
        self.notes.append(f"{self._interfaces.where}: no input or case gives the size {axis!r}, so it is not checked")
        return None


def _described(value: Any) -> str:
    return f"{dtype_name(value)}{list(value.shape)}" if torch.is_tensor(value) else type(value).__name__
