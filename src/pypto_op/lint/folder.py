"""An operator folder, as the folder rules see it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from pypto_op.errors import UserError
from pypto_op.lint.analysis.events import Program
from pypto_op.spec.layout import file_in, operator_name

if TYPE_CHECKING:
    from pypto_op.spec.folder import Operator
    from pypto_op.spec.manifest import Manifest


class Folder(Struct):
    operator: Operator
    program_of: Callable[[Path], Program | None]  # None for a file that is missing or cannot be parsed
    manifest: Manifest | None = None
    manifest_error: str = ""

    @classmethod
    def at(cls, path: Path, program_of: Callable[[Path], Program | None]) -> Folder | None:
        """None for a folder that holds no operator, such as one of shared helpers."""
        from pypto_op.spec.folder import Operator  # slow to import, and a lone file never needs it

        name = operator_name(path.resolve())
        if name is None and not file_in(path, "SPEC.md").is_file():
            return None
        operator = Operator(name or path.name, path)
        try:
            return cls(operator, program_of, operator.manifest)
        except UserError as error:
            return cls(operator, program_of, manifest_error=str(error))
