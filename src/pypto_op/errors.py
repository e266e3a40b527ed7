"""The errors that reach a user."""

from collections.abc import Iterable


class UserError(Exception):
    """Bad input, or a host that lacks something. The message names the cause; the exit code is 2."""


class KernelError(RuntimeError):
    """A launch under `interpret()` did not compile, broke a rule of the device, or crashed.

    `filename` and `lineno` give the line of your code that is at fault, or else the kernel's.
    """

    def __init__(self, message: str, filename: str = "", lineno: int = 0) -> None:
        super().__init__(message)
        self.filename, self.lineno = filename, lineno


class KernelWarning(UserWarning):
    """A launch under `interpret()` gave a result, but may go wrong on a device."""


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known word that `word` was most likely meant to be."""
    import difflib  # only a mistake pays for this import

    by_lowercase = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(word.lower(), by_lowercase, n=1, cutoff=cutoff)
    return by_lowercase[matches[0]] if matches else None


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a complaint about `word`: its likely spelling, or else the choices."""
    choices = list(known)
    if match := closest(word, choices):
        return f" Did you mean {match!r}?"
    if not choices:
        return ""
    return f" Choose from: {', '.join(choices[:12])}{', ...' if len(choices) > 12 else ''}."
