"""PyPTO's names and signatures by version. tools/make_api_table.py writes the tables."""

import ast
import importlib.util
import json
import re
from functools import cache
from pathlib import Path

from pypto_op.errors import UserError
from pypto_op.spec.signature import Signature, signature_of

TABLES = Path(__file__).parent
PROBED_VERSION = "0.2.0"  # the release on which every rule was tried
_RELEASES = (PROBED_VERSION, "9.1.0")  # that have a table. Master has one too, but master moves on.


class Api:
    def __init__(self, version: str) -> None:
        self.version = version
        self.is_probed = version == PROBED_VERSION
        self.is_exact = version in _RELEASES
        nearest = {"9.0.": PROBED_VERSION, "9.1.": "9.1.0"}.get(version[:4], "master")  # CANN 9.0 has PyPTO 0.2.0
        table = version if self.is_exact else nearest
        self.has_old_front_end = table != "master"
        self.replaces_min_and_max = table != PROBED_VERSION  # with its own, in a kernel's body
        self.namespaces: dict[str, dict[str, str]] = json.loads((TABLES / f"{table}.json").read_bytes())
        self._signatures: dict[str, Signature | None] = {}

    def lacks(self, owner: str, name: str) -> bool:
        members = self.namespaces.get(owner)
        return members is not None and name not in members

    def signature(self, dotted_name: str) -> Signature | None:
        if dotted_name not in self._signatures:
            owner, _, name = dotted_name.rpartition(".")
            text = self.namespaces.get(owner, {}).get(name)
            self._signatures[dotted_name] = _parse(text) if text else None
        return self._signatures[dotted_name]


@cache
def installed_version() -> str:
    """By its files, since 9.1.0 and master both call themselves 0.2.1. With no PyPTO in sight, the one on PyPI."""
    spec = importlib.util.find_spec("pypto")
    if spec and spec.origin:
        for file, version in (("pil/compile_pipeline.py", "master"), ("_build_online.py", "9.1.0")):
            if (Path(spec.origin).parent / file).exists():
                return version
    return PROBED_VERSION


@cache
def api_for(version: str) -> Api:
    if version in ("master", "main", "latest"):
        return Api("master")
    release = re.fullmatch(r"v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?[\w.+-]*", version)
    if release is None:
        raise UserError(f"the target version {version!r} is neither a release such as 0.2.0 nor 'master'")
    numbers = tuple(int(number or 0) for number in release.groups())
    if numbers < (0, 2, 0):
        raise UserError(f"the target version {version} is too old: lint knows PyPTO {PROBED_VERSION} and later")
    return Api(".".join(map(str, numbers)))


def _parse(text: str) -> Signature:
    function = ast.parse(f"def f{text}: ...").body[0]
    assert isinstance(function, ast.FunctionDef)
    signature = signature_of(function.args)
    signature.tensors = frozenset(parameter.arg for parameter in function.args.args if parameter.annotation)
    signature.returns_tensor = function.returns is not None
    return signature
