"""Write the linter's table of PyPTO names and signatures from the installed pypto.

Usage: python tools/make_api_table.py
"""

import enum
import inspect
import json
from collections.abc import Iterator
from typing import Any

import pypto

from pypto_op.lint.api import TABLES, installed_version

# Every member of these is listed, so a name that the table lacks does not exist.
NAMESPACES = ("", "frontend", "experimental", "distributed", "Tensor", "SymbolicScalar")
TENSOR_ANNOTATIONS = (pypto.Tensor, "Tensor")


def is_enumeration(member: Any) -> bool:
    return isinstance(member, type) and (issubclass(member, enum.Enum) or hasattr(member, "__members__"))


def is_leak(member: Any) -> bool:
    """pypto's star imports also export what its modules imported: torch, sys, List."""
    home = member.__name__ if inspect.ismodule(member) else getattr(member, "__module__", "pypto")
    return member is pypto or not (home or "pypto").startswith("pypto")


def signature(member: Any) -> str:
    """The signature as Python source, keeping only what the linter reads; empty if there is none."""
    if isinstance(member, type) and inspect.isfunction(member.__init__):
        parameters, returns = list(inspect.signature(member.__init__).parameters.values())[1:], None
    elif inspect.isfunction(member):
        full = inspect.signature(member)
        parameters, returns = list(full.parameters.values()), full.return_annotation
    else:
        return ""
    plain = [
        parameter.replace(
            annotation="Tensor" if parameter.annotation in TENSOR_ANNOTATIONS else parameter.empty,
            default=parameter.empty if parameter.default is parameter.empty else None,
        )
        for parameter in parameters
    ]
    return str(inspect.Signature(plain)).replace("'", "") + (" -> Tensor" if returns in TENSOR_ANNOTATIONS else "")


def members(owner: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(owner, type):  # operators count; so do the attributes that an instance is given
        yield from ((name, member) for name, member in vars(owner).items() if not name.startswith("_"))
        yield from ((name, None) for name, member in vars(owner).items() if name[:2] == "__" and callable(member))
        yield from ((name, None) for name in vars(owner(1) if owner is pypto.SymbolicScalar else owner()))
    else:
        yield from ((name, member) for name, member in vars(owner).items() if name[0] != "_" and not is_leak(member))


def table() -> dict[str, dict[str, str]]:
    namespaces = {}
    for name in NAMESPACES:
        owner = getattr(pypto, name) if name else pypto
        namespaces[f"pypto.{name}".rstrip(".")] = {key: signature(member) for key, member in members(owner)}
    for name, member in members(pypto):
        if is_enumeration(member):
            namespaces[f"pypto.{name}"] = dict.fromkeys(member.__members__, "")
    return namespaces


if __name__ == "__main__":
    path = TABLES / f"{installed_version()}.json"
    path.write_text(json.dumps(table(), indent=1, sort_keys=True) + "\n")
    print(f"Wrote {path}")
