"""Chip profiles: the peaks that a roofline is drawn against."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from pypto_op.errors import UserError, suggestion
from pypto_op.spec.dtypes import dtype_name
from pypto_op.spec.fields import read_fields
from pypto_op.spec.text import read_yaml

COST_MODEL_CHIP = "910B1"  # the one that PyPTO's cost model simulates

Unit = Literal["cube", "vector"]
Positive = Annotated[float, msgspec.Meta(gt=0)]
_BUILT_IN = Path(__file__).with_name("chips")


class ChipProfile(msgspec.Struct):
    """The file that `pypto-op bench --chip` reads. Peaks are by dtype, in 10^12 operations a second."""

    name: str
    memory_gb_per_s: Positive
    cube_tflops: dict[str, Positive] = {}
    vector_tflops: dict[str, Positive] = {}
    source: str = ""

    def peak_tflops(self, unit: Unit, dtype: str) -> float:
        peaks = self.cube_tflops if unit == "cube" else self.vector_tflops
        if dtype not in peaks:
            raise UserError(f"the profile {self.name} has no {unit}_tflops for {dtype}; give --chip a file that has")
        return peaks[dtype]


def read_profile(name_or_path: str) -> ChipProfile:
    known = {file.stem: file for file in _BUILT_IN.glob("*.yaml")}
    path = known.get(name_or_path.upper().removeprefix("ASCEND"), Path(name_or_path))
    if not path.is_file():
        hint = suggestion(name_or_path, known)
        raise UserError(f"--chip: {name_or_path!r} is neither a file nor a built-in profile.{hint}")
    where = str(path)
    profile = read_fields(read_yaml(path), ChipProfile, where)
    profile.cube_tflops = {dtype_name(name, where): peak for name, peak in profile.cube_tflops.items()}
    profile.vector_tflops = {dtype_name(name, where): peak for name, peak in profile.vector_tflops.items()}
    return profile
