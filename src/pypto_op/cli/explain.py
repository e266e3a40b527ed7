"""`pypto-op explain`: the cause and fix for an error code, a rule, or the errors in a log."""

import argparse
import os
import re
import sys
from pathlib import Path

from pypto_op.errors import UserError, suggestion
from pypto_op.host.explain import explain, logged_errors
from pypto_op.spec.device_rules import DEVICE_RULES, suppression
from pypto_op.spec.text import decode_log

_BARE_CODE = re.compile(r"F[0-9A-F]{5}", re.IGNORECASE)
_RULE_NAME = re.compile(r"\[?[a-z]+(-[a-z0-9]+)+\]?")
_SHOWN_LOG_LINES = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="*",
        metavar="CODE|RULE|LOG",
        help="a code such as F21004 or 507015, a rule, a pasted message, a log file or folder, or - for standard input",
    )
    parser.add_argument(
        "--pypto-version", metavar="VERSION", help="the PyPTO that failed; some codes differ by version"
    )


def run(args: argparse.Namespace) -> int:
    if not args.sources and sys.stdin.isatty():
        raise UserError("give an error code, a message or a log, for example `pypto-op explain F21004`")
    if args.sources and all(_RULE_NAME.fullmatch(name) and not os.path.exists(name) for name in args.sources):
        print("\n\n".join(_about(name.strip("[]")) for name in args.sources))
        return 0
    text = "\n".join(map(_read, args.sources or ["-"]))
    explanations = explain(text, args.pypto_version)
    paragraphs = [
        f"{item.code or 'No code'} ({item.component})\n  Cause: {item.cause}\n  Fix:   {item.fix}"
        for item in explanations
    ]
    if errors := logged_errors(text):
        paragraphs.append("\n  ".join(["The log's first errors:", *errors[:_SHOWN_LOG_LINES]]))
    if paragraphs:
        print("\n\n".join(paragraphs))
    if not explanations:
        raise UserError("found no PyPTO or CANN error code, and no message that pypto-op knows")
    return 0


def _about(name: str) -> str:
    if rule := DEVICE_RULES.get(name):
        return (
            f"{name}\n  Cause:  {rule.summary}\n  Fix:    {rule.fix}\n  Source: in hicann/pypto, {rule.source}\n"
            f"  If your device disagrees, add `{suppression(name)}` to the line."
        )
    from pypto_op.lint.explain import explanation  # an error code does not pay for this import
    from pypto_op.lint.rules import RULES

    if name not in RULES:
        raise UserError(f"there is no rule {name!r}.{suggestion(name, [*DEVICE_RULES, *RULES])}")
    return explanation(RULES[name]).rstrip()


def _read(source: str) -> str:
    if source == "-":
        return decode_log(sys.stdin.buffer.read())
    if os.path.isdir(source):
        return "\n".join(decode_log(log.read_bytes()) for log in sorted(Path(source).rglob("*.log")) if log.is_file())
    if os.path.exists(source):
        return decode_log(Path(source).read_bytes())
    if re.fullmatch(r"\S*(/\S*|\.log|\.txt)", source):
        raise UserError(f"{source}: no such file")
    return f"Errcode: {source}" if _BARE_CODE.match(source) else source
