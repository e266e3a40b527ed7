"""Write docs/reference.md from the commands' help, the Makefile, the docstrings and the device's rules.

Usage: python tools/make_reference.py
"""

import argparse
import ast
import importlib
import inspect
import re
import textwrap
from pathlib import Path

import pypto_op
from pypto_op.cli.main import COMMANDS
from pypto_op.spec.device_rules import HAZARDS, LIMITS

ROOT = Path(__file__).parents[1]
HEAD = """\
# Reference

<!-- tools/make_reference.py writes this page from the source. -->

[Commands](#commands), [make](#make), [Python](#python) and [the device's rules](#the-devices-rules).
These names keep working in later releases, and every other Python name is private.
"""


def page() -> str:
    return "\n".join([HEAD, *_commands(), *_targets(), *_python(), *_rules()])


def _commands() -> list[str]:
    parts, of_verify = ["## Commands\n"], _arguments("verify")
    for name, summary in COMMANDS.items():
        rows = _arguments(name)
        shared = [row for row in rows if row in of_verify and name != "verify"]
        parts += [f"### pypto-op {name}\n", f"{summary[0].upper()}{summary[1:]}.\n"]
        parts += [_table(("Argument", "Meaning"), own)] if (own := [row for row in rows if row not in shared]) else []
        flags = ", ".join(f"`{re.split('[ ,`]', row[0])[1]}`" for row in shared)
        parts += [f"As for [`verify`](#pypto-op-verify): {flags}.\n"] if shared else []
    return parts


def _arguments(command: str) -> list[tuple[str, ...]]:
    parser = argparse.ArgumentParser(add_help=False)
    importlib.import_module(f"pypto_op.cli.{command}").add_arguments(parser)
    shown = (action for action in parser._actions if action.help != argparse.SUPPRESS)
    return [(f"`{_spelling(action)}`", (action.help or "") % vars(action)) for action in shown]


def _spelling(action: argparse.Action) -> str:
    choices = "|".join(map(str, action.choices or ()))
    value = "" if action.nargs == 0 else str(action.metavar or choices or action.dest.upper())
    value = {"?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}.get(str(action.nargs), value)
    return f"{', '.join(action.option_strings)} {value}".strip()


def _targets() -> list[str]:
    makefile = (ROOT / "Makefile").read_text().partition("# Only in pypto-op's own")[0]
    rows = [(f"`make {name}`", text) for name, text in re.findall(r"(?m)^([a-z-]+):.*## (.*)", makefile)]
    sessions = re.findall(r'(?m)^add_session\("(\w+)"', (ROOT / "noxfile.py").read_text())
    nox = (
        f"The nox sessions are {', '.join(f'`{name}`' for name in sessions)}. What follows `--` goes to the command.\n"
    )
    return ["## make\n", _table(("Target", "Does"), rows), nox]


def _python() -> list[str]:
    parts = ["## Python\n", "`import pypto_op` loads no torch.\n"]
    for name in sorted(pypto_op.__all__, key=lambda name: (name[0].isupper(), name)):
        thing = getattr(pypto_op, name)
        node = ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]
        parts.append(f"### pypto_op.{name}\n")
        if isinstance(node, ast.FunctionDef):
            for argument in (each for each in ast.walk(node.args) if isinstance(each, ast.arg)):
                argument.annotation = None
            public = re.sub(r", _\w+=\w+", "", ast.unparse(node.args))
            parts.append(f"```text\n{textwrap.fill(f'{name}({public})', 120, subsequent_indent='    ')}\n```\n")
        sections = re.sub(r"(?m)^(Args|Raises):$", r"\1:\n", inspect.getdoc(thing) or "")
        parts.append(re.sub(r"(?m)^    (\w+):", r"- `\1`:", sections) + "\n")
    return parts


def _rules() -> list[str]:
    rows = [(f"`{name}`", rule.summary, rule.fix) for name, rule in (LIMITS | HAZARDS).items()]
    return ["## The device's rules\n", _table(("Rule", "Finds", "Fix"), rows)]


def _table(head: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    lines = [head, ("---",) * len(head), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


if __name__ == "__main__":
    (ROOT / "docs/reference.md").write_text(page(), encoding="utf-8")
