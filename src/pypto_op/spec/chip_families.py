"""The families of Ascend chips, as PyPTO's manual names them."""

import re
from collections.abc import Iterable

from pypto_op.errors import UserError

CHIP_FAMILIES = ("A2", "A3", "A5")
DEFAULT_CHIP = "A2"
KNOWN_CHIPS = "A2 (910B), A3 (910C) and A5 (950)"
_NAMES = {"A2": r"a2|910_?b\w*", "A3": r"a3|910_?c\w*|910_93\w*", "A5": r"a5|950\w*|910_95\w*"}


def families_in(text: str) -> list[str]:
    """Also from chips' own names, such as `Ascend910B3` or `Atlas 800T A2/A3`."""
    words = re.findall(r"\w+", re.sub("ascend_?|atlas_?", " ", text.lower()), re.ASCII)
    return [family for word in words for family, pattern in _NAMES.items() if re.fullmatch(pattern, word)]


def read_chips(option: str | Iterable[str] | None) -> tuple[str, ...]:
    """The value of `--chip`: one name or several, with commas between them."""
    texts = [] if option is None else [option] if isinstance(option, str | int) else option
    names = [name for text in texts for name in str(text).split(",")]
    for name in names:
        if not families_in(name):
            raise UserError(f"there is no chip {name!r}. The known ones are {KNOWN_CHIPS}")
    return tuple(dict.fromkeys(family for name in names for family in families_in(name)))


def architecture(chip: str) -> str:
    """An A3 has the cores of an A2, and so its limits and its arithmetic."""
    return "A5" if chip == "A5" else "A2"
