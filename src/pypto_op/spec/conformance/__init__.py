"""The conformance suite: for each operation, a kernel of one line and what a device should give.

A case's name starts with its operation. Its values come from the operation's page in PyPTO's manual, unless it names
another `source`. None was taken from an NPU; `pypto-op doctor --conformance` on one puts them to the test.
"""

import re
from pathlib import Path

import msgspec

VERSIONS = ("0.2.0", "9.1.0", "master")


class ConformanceCase(msgspec.Struct, forbid_unknown_fields=True):
    """A tensor is written as its dtype and a nested list, as in `fp32 [[1, inf]]`."""

    name: str
    kernel: str  # an expression over a, b and c
    out: str
    a: str = ""
    b: str = ""
    c: str = ""
    in_place: bool = False  # `kernel` is a statement, which leaves `out` in a
    rtol: float = 0.0
    tile: list[int] = []
    chip: str = ""  # A2 or A5, if they differ
    since: str = VERSIONS[0]
    before: str = ""
    source: str = ""

    @property
    def operation(self) -> str:
        return re.split("[ ,]", self.name)[0]

    @property
    def inputs(self) -> dict[str, str]:
        return {name: text for name in "abc" if (text := getattr(self, name))}

    def is_for(self, version: str) -> bool:
        return version in VERSIONS[VERSIONS.index(self.since) : VERSIONS.index(self.before) if self.before else None]


def cases() -> list[ConformanceCase]:
    tables = (msgspec.yaml.decode(path.read_bytes()) for path in sorted(Path(__file__).parent.glob("*.yaml")))
    named = [{"name": name, **fields} for table in tables for name, fields in table.items()]
    return msgspec.convert(named, list[ConformanceCase])
