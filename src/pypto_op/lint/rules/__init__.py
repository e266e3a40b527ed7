"""The rules: one module each, named after it, with a `rule`."""

import importlib
import os

from pypto_op.errors import UserError, suggestion
from pypto_op.lint.rule import Rule
from pypto_op.lint.settings import LintSettings

_MODULES = sorted(name[:-3] for name in os.listdir(__path__[0]) if name.endswith(".py") and name[0] != "_")
RULES: dict[str, Rule] = {
    rule.name: rule for rule in (importlib.import_module(f"{__name__}.{module}").rule for module in _MODULES)
}


def rule_named(name: str) -> Rule:
    if name not in RULES:
        raise UserError(f"there is no lint rule {name!r}.{suggestion(name, RULES)}")
    return RULES[name]


def selected(settings: LintSettings) -> list[Rule]:
    names = [name for name, rule in RULES.items() if rule.is_default] if settings.select is None else settings.select
    ignored = {rule_named(name) for name in settings.ignore}
    return [rule for rule in dict.fromkeys(map(rule_named, [*names, *settings.extend_select])) if rule not in ignored]
