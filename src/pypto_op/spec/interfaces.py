"""eval/module_interfaces.yaml: what each module of a staged operator reads and returns."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from pypto_op.errors import UserError, suggestion
from pypto_op.files import shown
from pypto_op.spec.cases import Seed
from pypto_op.spec.dtypes import dtype_name
from pypto_op.spec.expressions import Shape, parse, read_shape
from pypto_op.spec.fields import SCHEMA_VERSION, Bound, StatedTolerance, read_fields
from pypto_op.spec.tensors import TensorSpec
from pypto_op.spec.text import read_yaml

PRIMARY = 0  # the source of a primary input; modules count from 1


class PortEntry(msgspec.Struct):
    """A tensor, or a scalar input."""

    name: str
    shape: Shape | str | None = None
    dtype: str | None = None
    source: str | None = None
    description: str = ""


class ModuleEntry(msgspec.Struct):
    id: int | str
    inputs: list[Any] = []
    outputs: list[Any] = []
    name: str = ""
    description: str = ""


class Composition(msgspec.Struct):
    """Seeds and shapes on which the goldens must agree, besides the operator's cases."""

    seeds: list[Seed] = []
    shapes: list[dict[str, int]] = []
    rtol: Bound | None = None
    atol: Bound | None = None

    @property
    def tolerance(self) -> StatedTolerance:
        return StatedTolerance(self.rtol, self.atol)


class InterfacesFile(msgspec.Struct):
    """module_interfaces.yaml."""

    modules: list[Any]
    primary_inputs: list[Any] = []
    final_outputs: list[Any] = []
    schema_version: int = SCHEMA_VERSION
    op: str = ""
    composition_verification: dict[str, Any] | str | bool = {}


@dataclass(frozen=True)
class Port:
    name: str
    shape: Shape | None
    dtype: str | None
    source: int

    @classmethod
    def of(cls, name: str, spec: TensorSpec) -> "Port":
        return cls(name, spec.shape if isinstance(spec.shape, list) else None, spec.dtype, PRIMARY)

    def __str__(self) -> str:
        shape = "" if self.shape is None else f"[{', '.join(map(str, self.shape))}]"
        return f"{self.name} {self.dtype or ''}{shape}".strip()


@dataclass(frozen=True)
class Module:
    name: str
    description: str
    inputs: list[Port]
    outputs: list[Port]


@dataclass(frozen=True)
class Interfaces:
    primary_inputs: list[Port]
    modules: list[Module]
    final_outputs: list[Port]
    composition: Composition
    where: str
    warnings: list[str]

    def boundary(self, number: int) -> list[Port]:
        """What stage `number` must return."""
        return self.final_outputs if number == len(self.modules) else self.modules[number - 1].outputs


def read_interfaces(path: Path, op: str) -> Interfaces:
    """Read the file, and check that every tensor has a source that comes before it."""
    where = shown(path)
    warnings: list[str] = []
    head = read_fields(read_yaml(path), InterfacesFile, where, warnings)
    if head.op and head.op != op:
        raise UserError(f"{where}: op is {head.op!r}, but this operator is {op!r}")
    sources = [_declared(head.primary_inputs, PRIMARY, f"{where}: primary_inputs", warnings)]
    modules = []
    for number, raw in enumerate(head.modules, start=1):
        here = f"{where}: module {number}"
        entry = read_fields(raw, ModuleEntry, here, warnings)
        if module_number(entry.id) != number:
            raise UserError(f"{here} has the id {entry.id!r}; ids count up from 1, in the order of the list")
        inputs = _wired(entry.inputs, sources, f"{here}: inputs", warnings)
        sources.append(_declared(entry.outputs, number, f"{here}: outputs", warnings))
        modules.append(Module(entry.name, entry.description, inputs, sources[number]))
    final_outputs = _wired(head.final_outputs, sources, f"{where}: final_outputs", warnings)
    stated = head.composition_verification if isinstance(head.composition_verification, dict) else {}
    composition = read_fields(stated, Composition, f"{where}: composition_verification", warnings)
    return Interfaces(sources[PRIMARY], modules, final_outputs, composition, where, warnings)


def module_number(written: object) -> int | None:
    """2, from any of 2, "M2" and "module_2"."""
    match = re.fullmatch(r"(?:m|module)?[ _]?(\d{1,3})", str(written).strip().lower())
    return int(match[1]) if match else None


def _declared(raw: list[Any], source: int, where: str, warnings: list[str]) -> list[Port]:
    return [_port(entry, source, where) for entry in _entries(raw, where, warnings)]


def _wired(raw: list[Any], sources: list[list[Port]], where: str, warnings: list[str]) -> list[Port]:
    """The declared tensors that the entries refer to."""
    ports = []
    for entry in _entries(raw, where, warnings):
        here = f"{where}: {entry.name}"
        source = _source(entry.source, len(sources), here)
        offered = {port.name: port for port in sources[source]}
        if entry.name not in offered:
            owner = f"the outputs of module {source}" if source else "primary_inputs"
            raise UserError(f"{here} is not among {owner}.{suggestion(entry.name, offered)}")
        _agree(_port(entry, source, where), offered[entry.name], here)
        ports.append(offered[entry.name])
    return ports


def _entries(raw: list[Any], where: str, warnings: list[str]) -> list[PortEntry]:
    mappings = [{"name": item} if isinstance(item, str) else item for item in raw]
    entries = [read_fields(item, PortEntry, f"{where}[{index}]", warnings) for index, item in enumerate(mappings)]
    seen = [(entry.name, entry.source) for entry in entries]
    if twice := [key[0] for key in seen if seen.count(key) > 1]:
        raise UserError(f"{where}: {twice[0]!r} is listed twice")
    return entries


def _port(entry: PortEntry, source: int, where: str) -> Port:
    here = f"{where}: {entry.name}"
    shape = None if entry.shape is None else read_shape(entry.shape, f"{here}: shape")
    for axis in shape or []:
        parse(str(axis), f"{here}: shape")
    return Port(entry.name, shape, entry.dtype and dtype_name(entry.dtype, f"{here}: dtype"), source)


def _source(written: str | None, available: int, where: str) -> int:
    if str(written).strip().lower() == "primary":
        return PRIMARY
    number = module_number(written)
    if number and number < available:
        return number
    choices = ", ".join(["primary", *(f"module_{earlier}" for earlier in range(1, available))])
    stated = "has no source" if written is None else f"has the source {written!r}"
    raise UserError(f"{where} {stated}; a source is primary or an earlier module, so here one of: {choices}")


def _agree(repeated: Port, declared: Port, where: str) -> None:
    if repeated.dtype and declared.dtype and repeated.dtype != declared.dtype:
        raise UserError(f"{where} is {repeated.dtype} here, but {declared.dtype} at its source")
    if repeated.shape and declared.shape and len(repeated.shape) != len(declared.shape):
        raise UserError(f"{where} has the shape {repeated.shape} here, but {declared.shape} at its source")
