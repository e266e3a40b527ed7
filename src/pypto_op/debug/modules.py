"""The module that a line belongs to."""

import difflib
import re

from pypto_op.spec.python_source import python_text
from pypto_op.spec.stages import Staging


def module_of(name: str, statement: str, staging: Staging) -> int | None:
    """The first stage with the line most like `statement`, among those that give `name` a value."""
    stores = re.compile(rf"[^=]*\b{re.escape(name)}\b[^=]*=|.*assemble\(.*\b{re.escape(name)}\b")
    likeness = [
        (-difflib.SequenceMatcher(None, line, statement).ratio(), number)
        for number, stage in staging.stages.items()
        for line in map(str.strip, python_text(stage.impl).splitlines())
        if line == statement or stores.match(line)
    ]
    return min(likeness)[1] if likeness else None
