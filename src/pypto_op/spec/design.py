"""DESIGN.md's front matter: the decisions that the kernel is meant to follow."""

from pathlib import Path

import msgspec

from pypto_op.files import shown
from pypto_op.spec.fields import SCHEMA_VERSION, read_fields
from pypto_op.spec.front_matter import read_document
from pypto_op.spec.manifest import names


class TileShapes(msgspec.Struct, forbid_unknown_fields=True):
    """The distinct argument lists of `set_vec_tile_shapes` and of `set_cube_tile_shapes`."""

    vector: list[list[int]] = []
    cube: list[list[list[int]]] = []


class Design(msgspec.Struct):
    """The front matter of DESIGN.md."""

    schema_version: int = SCHEMA_VERSION
    op_name: str = ""
    status: str = ""
    compute_kind: str = ""
    dtypes: list[str] | str = []
    dynamic_axes: list[str | int] | str = []
    tile_shapes: TileShapes | None = None


def read_design(path: Path) -> Design | None:
    raw = read_document(path, Design.__struct_fields__).front_matter if path.exists() else None
    if raw is None:
        return None
    design = read_fields(raw, Design, shown(path), warnings=[])
    design.dynamic_axes = [*names(design.dynamic_axes)]
    return design
