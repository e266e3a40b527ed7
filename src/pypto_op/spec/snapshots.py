"""The snapshot manifest: which values to capture at a kernel's markers."""

import keyword
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec

from pypto_op.errors import UserError, suggestion
from pypto_op.files import shown
from pypto_op.spec.cases import Case
from pypto_op.spec.dtypes import dtype_name
from pypto_op.spec.expressions import parse, read_shape
from pypto_op.spec.fields import SCHEMA_VERSION, Bound, StatedTolerance, fold_keys, read_fields
from pypto_op.spec.folder import Operator, Target, find_operator, operator_at
from pypto_op.spec.interfaces import module_number
from pypto_op.spec.python_source import python_text
from pypto_op.spec.stages import find_target, read_staging
from pypto_op.spec.text import read_yaml
from pypto_op.spec.variations import Variation, find_case

BUFFER_PREFIX = "inspection_"

ProbePoint = Literal["before_nt_loop", "inside_nt_loop", "after_nt_loop"]
SnapshotMode = Literal["cpu", "sim", "npu"]


class Intermediate(msgspec.Struct):
    name: str
    shape: list[int | str]
    probe_point: ProbePoint
    dtype: str | None = None
    golden_expression: str | None = None
    description: str = ""

    @property
    def golden_name(self) -> str:
        """The variable that holds it in the golden's copy."""
        expression = (self.golden_expression or self.name).strip()
        return expression if expression.isidentifier() else BUFFER_PREFIX + self.name


class SnapshotManifest(msgspec.Struct):
    """_debug/snapshot_manifest.yaml."""

    op: str
    module: int | str
    case: str
    intermediates: list[Intermediate]
    modes: list[SnapshotMode] = []
    atol: Bound | None = None
    rtol: Bound | None = None
    notes: str = ""
    schema_version: int = SCHEMA_VERSION

    @property
    def tolerance(self) -> StatedTolerance:
        return StatedTolerance(self.rtol, self.atol)


@dataclass(frozen=True)
class Snapshots:
    """A manifest, with what it refers to."""

    path: Path
    manifest: SnapshotManifest
    operator: Operator
    module: int
    target: Target
    case: tuple[Case, Variation]
    twin: Target | None = None  # the last stage, when the production kernel is the target

    @property
    def folder(self) -> Path:
        return self.operator.path / "_debug"

    @property
    def instrumented(self) -> Target:
        op = self.operator.name
        impl, golden = f"{op}_M{self.module}_snapshot.py", f"{op}_golden_modular_snapshot.py"
        return replace(self.target, impl=self.folder / impl, golden=self.folder / golden)


def read_manifest(path: Path) -> SnapshotManifest:
    where = shown(path)
    raw = fold_keys(read_yaml(path), SnapshotManifest.__struct_fields__, where)
    if isinstance(raw.get("intermediates"), list):
        entries = enumerate(raw["intermediates"])
        raw["intermediates"] = [_intermediate(entry, f"{where}: intermediates[{at}]") for at, entry in entries]
    if isinstance(raw.get("modes"), list):
        raw["modes"] = [_choice(mode, get_args(SnapshotMode), f"{where}: modes") for mode in raw["modes"]]
    manifest = read_fields(raw, SnapshotManifest, where)
    names = [entry.name for entry in manifest.intermediates]
    if not names:
        raise UserError(f"{where}: intermediates is empty, so there is nothing to compare")
    if twice := [name for name in names if names.count(name) > 1]:
        raise UserError(f"{where}: {twice[0]!r} is listed twice")
    if not module_number(manifest.module):
        raise UserError(f"{where}: module must be written as 2, M2 or module_2, not {manifest.module!r}")
    return manifest


def read_snapshots(path: Path) -> Snapshots:
    manifest = read_manifest(path)
    operator = operator_at(path.parent) or find_operator(manifest.op)
    if operator.name != manifest.op:
        raise UserError(f"{shown(path)}: op is {manifest.op!r}, but this operator is {operator.name!r}")
    module = module_number(manifest.module) or 1
    staging = read_staging(operator)
    target = find_target(operator, module=module)
    case = find_case(manifest.case, operator.cases, operator.name, operator.vocabulary)
    if target == staging.last and operator.impl.is_file() and "SNAPSHOT" in python_text(operator.impl):
        return Snapshots(path.resolve(), manifest, operator, module, operator.target, case, twin=target)
    return Snapshots(path.resolve(), manifest, operator, module, target, case)


def _intermediate(raw: Any, where: str) -> dict[str, Any]:
    fields = fold_keys(raw, Intermediate.__struct_fields__, where)
    if "shape" in fields:
        fields["shape"] = read_shape(fields["shape"], f"{where}: shape")
    if "probe_point" in fields:
        fields["probe_point"] = _choice(fields["probe_point"], get_args(ProbePoint), f"{where}: probe_point")
    entry = read_fields(fields, Intermediate, where)
    if not entry.name.isidentifier() or keyword.iskeyword(entry.name) or entry.name.startswith(BUFFER_PREFIX):
        raise UserError(f"{where}: name must be a variable of the kernel, without {BUFFER_PREFIX}, not {entry.name!r}")
    if entry.golden_expression is not None:
        parse(entry.golden_expression, f"{where}: golden_expression")
    entry.dtype = entry.dtype and dtype_name(entry.dtype, f"{where}: dtype")
    return msgspec.structs.asdict(entry)


def _choice(written: object, choices: tuple[str, ...], where: str) -> str:
    choice = str(written).strip().lower()
    if choice not in choices:
        raise UserError(f"{where}: unknown value {written!r}.{suggestion(choice, choices)}")
    return choice
