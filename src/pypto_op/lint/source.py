"""What lint reads in a file beside its syntax tree."""

import re

from pypto_op.spec.python_source import PythonSource

MAX_BYTES = 8 << 20

_SHARED = re.compile(r"^[ \t]*(?:global|nonlocal)[ \t]+([\w, \t]+)", re.MULTILINE)


class Source(PythonSource):
    def shared_names(self) -> set[str]:
        """The names that some function declares global or nonlocal."""
        if "global " not in self.text and "nonlocal " not in self.text:
            return set()
        return {name for names in _SHARED.findall(self.text) for name in re.findall(r"\w+", names)}

    def mentions(self, text: str) -> bool:
        return text in self.text and any(text in str(string.value) for string in self.strings)
