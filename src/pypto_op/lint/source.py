"""What lint reads in a file beside its syntax tree."""

import io
import re
import tokenize
from functools import cached_property

from pypto_op.spec.python_source import PythonSource

MAX_BYTES = 8 << 20

_SHARED = re.compile(r"^[ \t]*(?:global|nonlocal)[ \t]+([\w, \t]+)", re.MULTILINE)
_SUPPRESSION = re.compile(r"#\s*pypto-op:\s*ignore\b(?:\[([^\]]*)\])?")


class Source(PythonSource):
    def shared_names(self) -> set[str]:
        """The names that some function declares global or nonlocal."""
        if "global " not in self.text and "nonlocal " not in self.text:
            return set()
        return {name for names in _SHARED.findall(self.text) for name in re.findall(r"\w+", names)}

    def mentions(self, text: str) -> bool:
        return text in self.text and any(text in str(string.value) for string in self.strings)

    @cached_property
    def suppressions(self) -> dict[int, list[str]]:
        """The rules that each line's `# pypto-op: ignore[...]` comment names."""
        if "pypto-op:" not in self.text:
            return {}
        found = {}
        try:
            for token in tokenize.generate_tokens(io.StringIO(self.text).readline):
                if token.type == tokenize.COMMENT and (match := _SUPPRESSION.search(token.string)):
                    found[token.start[0]] = re.findall(r"[^\s,]+", match[1] or "")
        except (tokenize.TokenError, SyntaxError):  # tokenize is stricter than the parser about a few continuations
            pass
        return found
