"""The families of Ascend chips, as PyPTO's manual names them."""

import re

CHIP_FAMILIES = ("A2", "A3", "A5")
KNOWN_CHIPS = "A2 (910B), A3 (910C) and A5 (950)"
_NAMES = {"A2": r"a2|910_?b\w*", "A3": r"a3|910_?c\w*|910_93\w*", "A5": r"a5|950\w*|910_95\w*"}


def families_in(text: str) -> list[str]:
    """Also from chips' own names, such as `Ascend910B3` or `Atlas 800T A2/A3`."""
    words = re.findall(r"\w+", re.sub("ascend_?|atlas_?", " ", text.lower()), re.ASCII)
    return [family for word in words for family, pattern in _NAMES.items() if re.fullmatch(pattern, word)]
