"""Running the selected rules over one file's events."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from pypto_op.files import shown
from pypto_op.lint.analysis.events import Program
from pypto_op.lint.analysis.values import Node
from pypto_op.lint.rule import Check, Finding, Problem, Rule
from pypto_op.lint.source import Source

_MAY_NOT_RUN = " (if this code ever runs)"


class Engine:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = list(rules)
        self._checks: dict[type, list[tuple[Rule, frozenset[str], Check]]] = defaultdict(list)
        self._by_name: dict[tuple[type, str], list[tuple[Rule, Check]]] = {}
        for rule in self.rules:
            for event, names, check in rule.checks:
                self._checks[event].append((rule, names, check))

    def checks_for(self, event: object) -> list[tuple[Rule, Check]]:
        key = kind, name = type(event), getattr(event, "name", "")
        if key not in self._by_name:
            self._by_name[key] = [
                (rule, check) for rule, names, check in self._checks[kind] if not names or name in names
            ]
        return self._by_name[key]

    def judge(self, program: Program) -> Iterator[Finding]:
        for event in program.events:
            run = event.where.run
            for rule, check in self.checks_for(event):
                if rule.old_front_end_only and not run.old_front_end:
                    continue
                for found in check(event):
                    problem = found if isinstance(found, Problem) else Problem(found)
                    will_run = event.where.certain and run.is_reached
                    if not (will_run or rule.is_convention or problem.is_unconditional or problem.is_uncertain):
                        problem.message += _MAY_NOT_RUN if rule.severity == "error" else ""
                        problem.is_uncertain = True
                    yield from in_source(rule, problem, program.source, problem.node or event.node)


def in_source(rule: Rule, problem: Problem, source: Source, node: Node) -> Iterator[Finding]:
    """The finding, unless a comment suppresses it."""
    if source.suppresses(rule.name, node.lineno):
        return
    text = source.lines[node.lineno - 1]
    column = len(text.encode(errors="replace")[: node.col_offset].decode(errors="ignore")) + 1
    yield finding(rule, problem, source.path, node.lineno, column, text)


def finding(rule: Rule, problem: Problem, path: Path, line: int = 1, column: int = 1, text: str = "") -> Finding:
    severity = "warning" if problem.is_uncertain else rule.severity
    return Finding(shown(path), line, column, rule.name, severity, problem.message, problem.fix or rule.fix, text)


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each rule and line, errors first. A helper that is called twice is judged twice."""
    chosen: dict[tuple[str, int, str, str], Finding] = {}
    for found in sorted(findings, key=lambda found: found.severity != "error"):
        chosen.setdefault((found.path, found.line, found.rule, "" if found.line > 1 else found.message), found)
    return sorted(chosen.values())
