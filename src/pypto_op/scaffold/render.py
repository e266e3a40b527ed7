"""Rendering the template's files. They see one variable, `op`: the answers, and the facts of the kind."""

import functools
import json
import math
import re
import tempfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from cookiecutter.generate import generate_files
from cookiecutter.utils import create_env_with_context
from jinja2 import Environment, FileSystemLoader

from pypto_op.scaffold.answers import KINDS_FOLDER, TEMPLATE, Answers
from pypto_op.spec.stage_names import stage_name

Facts = dict[str, Any]


def equip(environment: Environment) -> None:
    """Give cookiecutter's environment what the template's files use."""
    environment.filters.update(flow=flow_yaml, json=lambda value: json.dumps(value, ensure_ascii=False), sized=sized)
    environment.globals["describe"] = _describe


def kind_facts(answers: Answers) -> Facts:
    return facts_from(f"kinds/{answers.kind}", answers)


def facts_from(partials: str, answers: Answers, **variables: Any) -> Facts:
    """Read `kind.yaml` in a folder of partials. It is a template too, so that it can depend on the dtype."""
    given = {"name": answers.op, "kind": answers.kind, "dtype": answers.dtype, "partials": partials}
    facts = yaml.safe_load(_environment().get_template(f"{partials}/kind.yaml").render(op=given, **variables))
    return {"modules": [], **facts, **given, "description": answers.description or facts["summary"]["en"]}


def operator_files(facts: Facts, without: Collection[str] = ()) -> dict[Path, str]:
    """The files that every operator has, by their path in its folder, as cookiecutter writes them."""
    with tempfile.TemporaryDirectory() as scratch:
        context = _context(op=facts["name"], _facts=facts)
        folder = Path(generate_files(TEMPLATE, context, scratch, accept_hooks=False))
        names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
        return {name: (folder / name).read_bytes().decode() for name in names if name.as_posix() not in without}


def extra_files(facts: Facts) -> dict[Path, str]:
    """The files that only some kinds have, which cookiecutter's fixed tree cannot hold."""
    files = {Path("eval/bench_cases.json"): render("bench_cases.json.jinja", facts)} if "workload" in facts else {}
    if not facts["modules"]:
        return files
    op, partials = facts["name"], facts["partials"]
    files |= {
        Path(f"{op}_reference.py"): render(f"{partials}/reference.py.jinja", facts),
        Path("eval/module_interfaces.yaml"): render("module_interfaces.yaml.jinja", facts),
    }
    if (KINDS_FOLDER.parent / (snapshots := f"{partials}/snapshot_manifest.yaml.jinja")).exists():
        files[Path("_debug/snapshot_manifest.yaml")] = render(snapshots, facts)
    for number in range(1, len(facts["modules"]) + 1):
        name = stage_name(op, number)
        stage = {**facts, "name": name, "up_to": number}
        files[Path(f"modules/{name}_impl.py")] = render(f"{partials}/impl.py.jinja", stage)
        files[Path(f"modules/{name}_golden.py")] = render(f"{partials}/golden.py.jinja", stage)
        files[Path(f"modules/test_{name}.py")] = render("stage_test.py.jinja", stage)
    return files


def render(template: str, facts: Facts) -> str:
    return _environment().get_template(template).render(op=facts)


def sized(shape: Sequence[int | str], length: str | Mapping[str, str]) -> str:
    """A shape as source. `length` gives the source for a named axis: by name, or as a format."""

    def source(name: re.Match[str]) -> str:
        return length.format(name[0]) if isinstance(length, str) else length[name[0]]

    axes = [re.sub(r"[^\W\d]\w*", source, str(axis)) for axis in shape]
    return f"[{', '.join(axes)}]"


def _context(**answers: Any) -> dict[str, Any]:
    settings = json.loads((TEMPLATE / "cookiecutter.json").read_text(encoding="utf-8"))
    extensions = ["pypto_op.scaffold.extension.OperatorExtension"]  # only a checkout has pypto_op_template.py
    return {"cookiecutter": {**settings, "_template": str(TEMPLATE), "_extensions": extensions, **answers}}


@functools.cache
def _environment() -> Environment:
    """Cookiecutter's own, for the partials."""
    environment: Environment = create_env_with_context(_context())
    environment.loader = FileSystemLoader(KINDS_FOLDER.parent)
    return environment


def _describe(cookiecutter: Mapping[str, Any]) -> Facts:
    return cookiecutter.get("_facts") or kind_facts(Answers.parse(cookiecutter))


def flow_yaml(value: object) -> str:
    listed: str = yaml.safe_dump([value], default_flow_style=True, sort_keys=False, allow_unicode=True, width=math.inf)
    return listed.strip()[1:-1]
