"""`pypto-op lint`: find execution-constraint violations without running anything."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict

from pypto_op.lint.garbage import collection_paused, forget_until_exit
from pypto_op.spec.chip_families import read_chips
from pypto_op.spec.layout import path_of

if TYPE_CHECKING:
    from pypto_op.lint.rule import Finding

_MAX_SHOWN_WIDTH = 200


class FindingRecord(TypedDict):
    """One item of the list that `pypto-op lint --format json` prints."""

    path: str
    line: int
    column: int
    rule: str
    severity: Literal["error", "warning"]
    message: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="files, folders or operators (default: this folder)")
    parser.add_argument(
        "--format",
        choices=FORMATS,
        default="text",
        help="how findings are printed; github gives workflow annotations (default: text)",
    )
    parser.add_argument(
        "--target-version",
        metavar="VERSION",
        help="the PyPTO to lint for: a release, or master (default: the workspace's setting, else the installed one)",
    )
    parser.add_argument(
        "--chip",
        action="append",
        metavar="A2|A3|A5",
        help="the chip whose limits apply; may be repeated (default: the workspace's setting, else SPEC.md's chips)",
    )
    parser.add_argument("--select", type=_rule_names, metavar="RULES", help="run only these rules, separated by commas")
    parser.add_argument("--ignore", type=_rule_names, metavar="RULES", help="skip these rules, separated by commas")
    parser.add_argument("--explain", metavar="RULE", help="show what a rule is for, with a bad and a good example")


def run(args: argparse.Namespace) -> int:
    with collection_paused():
        code = _run(args)
        forget_until_exit()
    return code


def _run(args: argparse.Namespace) -> int:
    from pypto_op.lint.linter import Linter  # here, since importing is quicker with the collector paused
    from pypto_op.lint.rules import rule_named

    if args.explain is not None:
        from pypto_op.lint.explain import explanation

        print(explanation(rule_named(args.explain)), end="")
        return 0
    options = {name: getattr(args, name) for name in ("target_version", "select", "ignore")}
    options["chips"] = read_chips(args.chip) or None
    linter = Linter({name: value for name, value in options.items() if value is not None})
    findings = linter.lint([Path(path) if Path(path).exists() else path_of(path) for path in args.paths or ["."]])
    FORMATS[args.format](findings)
    if args.format == "text":
        print(_summary(findings, linter.file_count))
    return 1 if any(found.severity == "error" for found in findings) else 0


def _rule_names(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def _print_text(findings: list[Finding]) -> None:
    for found in findings:
        lines = [f"{found.path}:{found.line}:{found.column}: {found.severity} {found.rule}: {found.message}"]
        if found.source_line.strip():
            lines += _quoted(found.source_line, found.column)
        lines.append(f"    fix: {found.fix}")
        sys.stdout.write("".join(f"{_printable(line)}\n" for line in lines) + "\n")


def _quoted(line: str, column: int) -> list[str]:
    """The source line, and a caret under the column."""
    from unicodedata import east_asian_width

    start = max(len(line) - len(line.lstrip()), column - _MAX_SHOWN_WIDTH // 2 if len(line) > _MAX_SHOWN_WIDTH else 0)
    width = sum(2 if east_asian_width(character) in "WF" else 1 for character in line[start : column - 1])
    return [f"    {line[start : start + _MAX_SHOWN_WIDTH]}", f"    {' ' * width}^"]


def _printable(line: str) -> str:
    """Control characters in a user's file must not reach the terminal."""
    return line if line.isprintable() else "".join(character if character.isprintable() else " " for character in line)


def _print_json(findings: list[Finding]) -> None:
    records = [
        FindingRecord(
            path=found.path,
            line=found.line,
            column=found.column,
            rule=found.rule,
            severity=found.severity,
            message=_with_fix(found),
        )
        for found in findings
    ]
    print(json.dumps(records, indent=2))


def _print_github(findings: list[Finding]) -> None:
    for found in findings:
        path = _escaped(found.path).replace(":", "%3A").replace(",", "%2C")
        place = f"file={path},line={found.line},col={found.column},title={found.rule}"
        print(f"::{found.severity} {place}::{_escaped(_with_fix(found))}")


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _with_fix(found: Finding) -> str:
    return f"{found.message}. Fix: {found.fix}"


def _summary(findings: list[Finding], file_count: int) -> str:
    errors = sum(found.severity == "error" for found in findings)
    files = _counted(file_count, "file")
    if not findings:
        return f"No findings in {files}."
    counts = f"{_counted(errors, 'error')} and {_counted(len(findings) - errors, 'warning')}"
    return f"{counts} in {files}. `pypto-op lint --explain RULE` shows an example."


def _counted(count: int, noun: str) -> str:
    """As `report.text.counted`, whose module is too slow for lint to import."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


FORMATS = {"text": _print_text, "json": _print_json, "github": _print_github}
