"""The families of Ascend chips, as PyPTO's manual names them."""

import re

from pypto_op.errors import UserError

CHIP_FAMILIES = ("A2", "A3", "A5")
_NAMES = {"A2": r"a2|910_?b\w*", "A3": r"a3|910_?c\w*|910_93\w*", "A5": r"a5|950\w*|910_95\w*"}


def chip_family(name: str, where: str) -> str:
    """Also from a chip's own name, such as Ascend910B3."""
    for family, pattern in _NAMES.items():
        if re.fullmatch(f"(ascend|atlas)?[ _-]?({pattern})", name, re.IGNORECASE):
            return family
    raise UserError(f"{where}: {name!r} is none of the chips A2 (910B), A3 (910C) and A5 (950)")
