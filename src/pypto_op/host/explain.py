"""From the text of a failed run to its likely cause.

Messages outrank codes: PyPTO renumbers its codes between versions, and the one it raises is often an after-effect.
"""

import functools
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import msgspec

from pypto_op.host.versions import release

Numbering = Literal["old", "new"]
_NUMBERINGS: dict[Numbering, str] = {"old": "Up to CANN 9.1's PyPTO", "new": "After CANN 9.1's PyPTO"}

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_CODE = re.compile(
    r"""(?:err(?:or)?[ _]?code\W{0,3}|\A\s*)(F[0-9A-F]{5})\b
      | (?:code|ret|error|errno|result|status)(?:[ ]is)?[ :=\[(]{1,3}([125]07\d{3})\b
      | (?<!\S)(?<!pid[ ])(?<!size[ ])(?<!line[ ])([125]07\d{3})(?=[,.!:]?(?:\s|\Z))(?![ ]bytes)""",
    re.IGNORECASE | re.VERBOSE,
)
_TRACING_FAILED = re.compile(r"Record (?:loop )?function \S+ failed: (.*!\n.*|.*)")
_LOGGED_ERROR = re.compile(r"^\[ERROR\] *(?:\w+\(.*?\):[-\d:. ]+(?:\[.*?\]:?)* *)?(.*\S)", re.MULTILINE)
_VAGUE = 2
_TILE_NOT_SET = "tile shape not set"

_COMPONENTS = {
    "F[01]": "front end",
    "F[23]": "function",
    "F[45]": "pass",
    "F6": "codegen",
    "F[78]": "machine",
    "F9": "simulation",
    "FA": "distributed",
    "FB": "verify",
    "FC[0-2]": "vector",
    "FC[3-5]": "matmul",
    "FC[6-8]": "conv",
    "FC9": "view",
    r"\d": "CANN runtime",
}


@dataclass(frozen=True)
class Explanation:
    code: str  # empty when the error carries none
    component: str
    cause: str
    fix: str
    blames_chip: bool = False  # it was taken or would not start, which is no fault of the kernel


class KnownError(msgspec.Struct, forbid_unknown_fields=True):
    """An entry of faults.toml."""

    component: str
    cause: str
    fix: str
    codes: list[str] = []  # each of these is enough to name the fault
    versions: dict[str, Numbering] = {}  # codes that mean something else under the other numbering
    message: str | None = None  # a pattern that is enough to name the fault
    replaces: list[str] = []  # broader codes that the message accounts for
    quotes: bool = False  # the message holds figures worth repeating
    blames_chip: bool = False
    vague: bool = False


def explain(text: str, pypto_version: str | None = None, is_error_shown: bool = False) -> list[Explanation]:
    """Explain an exception, output and logs joined in `text`, or a bare code. The likeliest cause comes first.

    With `is_error_shown` the reader has Python's own error, which PyPTO 0.2.0 masks and 9.1 logs with a vague code.
    """
    text = _COLOUR.sub("", text)
    codes = _codes(text)
    found = []
    if masked := _masked_error(text):
        text = text.replace(_TILE_NOT_SET, "")
        codes = [code for code in codes if code not in ("F21003", "F21004") or code in masked]
    for fault in _faults():
        if fault.message and (match := re.search(fault.message, text, re.IGNORECASE)):
            own = [code for code in codes if code in fault.codes + fault.replaces]
            codes = [code for code in codes if code not in own]
            found.append(_explanation(fault, own[0] if own else "", match[0] if fault.quotes else ""))
    if masked and not (found or _codes(masked) or is_error_shown):
        cause = f'Tracing stopped at "{masked.splitlines()[0]}". The "{_TILE_NOT_SET}" after it is an after-effect.'
        found.append(Explanation("", "front end", cause, "Correct that error; the tiles need no change."))
    numbering = _numbering(pypto_version)
    for code in sorted(codes, key=_vagueness):
        if not is_error_shown or _vagueness(code) < _VAGUE:
            found += _meanings(code, numbering, text)
    return _merged(found)


def logged_errors(text: str) -> list[str]:
    """The distinct [ERROR] lines of a log, without their time and place."""
    return list(dict.fromkeys(_LOGGED_ERROR.findall(_COLOUR.sub("", text))))


@functools.cache
def _faults() -> list[KnownError]:
    table = Path(__file__).with_name("faults.toml").read_bytes()
    return msgspec.toml.decode(table, type=dict[str, list[KnownError]])["fault"]


def _codes(text: str) -> list[str]:
    return list(dict.fromkeys("".join(groups).upper() for groups in _CODE.findall(text)))


def _masked_error(text: str) -> str | None:
    """The error that stopped tracing, when PyPTO went on to raise "tile shape not set" in its place."""
    first = _TRACING_FAILED.search(text)
    return first[1] if first and _TILE_NOT_SET in text and _TILE_NOT_SET not in first[1] else None


def _numbering(pypto_version: str | None) -> Numbering | None:
    """None when it cannot be told: 0.2.1 names builds from both sides of the renumbering."""
    version = release(pypto_version)
    if not version or version == (0, 2, 1):
        return None
    return "old" if version < (0, 2, 1) else "new"


def _vagueness(code: str) -> int:
    """Known codes first, then unknown ones, then those that only wrap another error."""
    return min((_VAGUE * fault.vague for fault in _faults() if code in fault.codes), default=1)


def _meanings(code: str, numbering: Numbering | None, text: str) -> list[Explanation]:
    meanings = []
    for fault in _faults():
        only = fault.versions.get(code)
        if code not in fault.codes or (only and numbering and only != numbering):
            continue
        meaning = _explanation(fault, code, next(iter(logged_errors(text)), "") if fault.vague else "")
        if only and not numbering:
            meaning = replace(meaning, cause=f"{meaning.cause} ({_NUMBERINGS[only]}.)")
        meanings.append(meaning)
    narrower = [] if meanings else [fault for fault in _faults() if code in fault.replaces]
    likely = [replace(_explanation(each, code, ""), cause=f"One known cause: {each.cause}") for each in narrower]
    return meanings or likely or [_unknown(code)]


def _explanation(fault: KnownError, code: str, quote: str) -> Explanation:
    cause = f'{fault.cause} The log says "{quote}".' if quote else fault.cause
    return Explanation(code, fault.component, cause, fault.fix, fault.blames_chip)


def _unknown(code: str) -> Explanation:
    number = int(code[1:], 16)
    # 0.2.0 defines its pass, codegen and simulation codes in decimal, and prints them in hex.
    documented = f"F{number}" if code[0] == "F" and number // 1000 in (*range(40, 64), *range(90, 95)) else code
    component = next((name for prefix, name in _COMPONENTS.items() if re.match(prefix, documented)), "unknown")
    also = f" PyPTO's documentation calls it {documented}." if documented != code else ""
    fix = "Read the message beside the code, and the first [ERROR] line of the log."
    return Explanation(code, component, f"This code is not in pypto-op's table.{also}", fix)


def _merged(explanations: list[Explanation]) -> list[Explanation]:
    """One failure can carry both a PyPTO and a CANN code for the same cause."""
    by_cause: dict[tuple[str, str], Explanation] = {}
    for explanation in explanations:
        first = by_cause.setdefault((explanation.component, explanation.cause), explanation)
        if first is not explanation:
            by_cause[first.component, first.cause] = replace(first, code=f"{first.code}, {explanation.code}")
    return list(by_cause.values())
