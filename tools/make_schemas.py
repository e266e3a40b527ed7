"""Write schemas/ from the types that read and write each format.

Usage: python tools/make_schemas.py
"""

import json
from pathlib import Path

import msgspec

from pypto_op.cli.doctor import DoctorReport
from pypto_op.cli.lint import FindingRecord
from pypto_op.debug.snapshot_run import SnapshotReport
from pypto_op.records.benchmark import BenchReport
from pypto_op.records.drift import BisectReport
from pypto_op.records.run import RunResult
from pypto_op.report.evaluation import EvaluationReport
from pypto_op.spec.cases import Cancellation, CaseEntry, CaseFile
from pypto_op.spec.chip_profile import ChipProfile
from pypto_op.spec.design import Design
from pypto_op.spec.fields import StatedTolerance
from pypto_op.spec.interfaces import Composition, InterfacesFile, ModuleEntry, PortEntry
from pypto_op.spec.manifest import FrontMatter, Roofline
from pypto_op.spec.snapshots import SnapshotManifest
from pypto_op.spec.tensors import TensorEntry

FOLDER = Path(__file__).parents[1] / "schemas"


def nested(struct, **types):
    """The readers take inner mappings as they are and check each in turn, for better errors. A schema says it all."""
    fields = [
        (field.name, types.get(field.name, field.type), *([] if field.required else [_default(field)]))
        for field in msgspec.structs.fields(struct)
    ]
    return msgspec.defstruct(struct.__name__, fields, kw_only=True, namespace={"__doc__": struct.__doc__})


def _default(field):
    return msgspec.field(default=field.default, default_factory=field.default_factory)


CASE = nested(CaseEntry, tolerance=StatedTolerance, cancellation_stress=Cancellation | None)
SIGNATURE = dict[str, TensorEntry] | list[TensorEntry]
PORTS = list[PortEntry | str]

FORMATS = {
    "test_cases": nested(CaseFile, test_cases=list[CASE]),
    "spec": nested(FrontMatter, inputs=SIGNATURE, outputs=SIGNATURE, roofline=Roofline | None),
    "design": Design,
    "module_interfaces": nested(
        InterfacesFile,
        modules=list[nested(ModuleEntry, inputs=PORTS, outputs=PORTS)],
        primary_inputs=PORTS,
        final_outputs=PORTS,
        composition_verification=Composition | str | bool,
    ),
    "snapshot_manifest": SnapshotManifest,
    "chip_profile": ChipProfile,
    "verify_report": RunResult,
    "evaluation_report": EvaluationReport,
    "bisect_report": BisectReport,
    "snapshot_report": SnapshotReport,
    "bench_report": BenchReport,
    "doctor_report": DoctorReport,
    "lint_report": list[FindingRecord],
}


def schemas() -> dict[str, str]:
    """The text of each schema, by file name."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{name}.schema.json": json.dumps(dialect | msgspec.json.schema(struct), indent=2) + "\n"
        for name, struct in FORMATS.items()
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, text in schemas().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
