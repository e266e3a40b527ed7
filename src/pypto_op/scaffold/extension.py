"""The Jinja extension that fits cookiecutter to this template."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cookiecutter.exceptions import InvalidModeException
from jinja2 import Environment, Template, pass_context
from jinja2.ext import Extension
from jinja2.runtime import Context

from pypto_op.errors import UserError
from pypto_op.scaffold.answers import OPERATOR_FOLDER, PACKAGE, Answers
from pypto_op.scaffold.generate import operator_folder
from pypto_op.scaffold.render import equip

# Cookiecutter changes directory before it renders the hook.
START = Path.cwd()


class OperatorExtension(Extension):
    """Puts the operator under custom/, refuses bad answers before anything is written, and keeps answers as text."""

    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        equip(environment)
        environment.globals.update(render_string=_render_string, hook_context=_hook_context)

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return source if name else "{{ render_string(" + ascii(source) + ") }}"


@pass_context
def _render_string(context: Context, source: str) -> str:
    """Cookiecutter renders answers, paths and hooks alike. Only the template's own text may run as Jinja."""
    answers = context["cookiecutter"]
    still_asking = "_template" not in answers
    if still_asking or os.path.isabs(source):
        return source
    if source == OPERATOR_FOLDER:
        return str(answers["op"]) if "_facts" in answers else _destination(answers)  # `new` has its own checks
    environment = context.environment
    code = environment.compile(source, name="string")
    return Template.from_code(environment, code, environment.globals).render(cookiecutter=answers)


def _destination(answers: Mapping[str, Any]) -> str:
    output = Path(answers.get("_output_dir", "."))
    try:
        return str(operator_folder(Answers.parse(answers).op, output).relative_to(output))
    except UserError as error:
        # One of the few exceptions that cookiecutter prints as a line, with no traceback.
        raise InvalidModeException(f"error: {error}") from None


def _hook_context(answers: Mapping[str, Any]) -> dict[str, Any]:
    return {"library": str(PACKAGE.parent), "answers": {**answers, "_start": str(START)}}
