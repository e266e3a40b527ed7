"""Writing eval/module_interfaces.yaml for `pypto-op stage`. A new module hands on what it is given."""

from pathlib import Path
from typing import Any

import yaml

from pypto_op.errors import UserError
from pypto_op.scaffold.own_code import golden_source
from pypto_op.scaffold.render import flow_yaml, render
from pypto_op.spec.folder import Operator
from pypto_op.spec.interfaces import Interfaces
from pypto_op.spec.python_source import read_source
from pypto_op.spec.signature import signature_of
from pypto_op.spec.tensors import TensorSpec
from pypto_op.spec.text import decode


def first_interfaces(operator: Operator, count: int) -> str:
    inputs = {name: _stated(operator.manifest.inputs.get(name, TensorSpec())) for name in _input_names(operator)}
    outputs = {name: _stated(spec) for name, spec in operator.manifest.outputs.items()}
    modules = [
        {
            "name": "",
            "description": "",
            "inputs": dict.fromkeys(outputs, f"module_{before}") if before else dict.fromkeys(inputs, "primary"),
            "outputs": outputs,
        }
        for before in range(count)
    ]
    facts = {"name": operator.name, "manifest": {"inputs": inputs, "outputs": outputs}, "modules": modules}
    return render("module_interfaces.yaml.jinja", {**facts, "cases": []})


def with_further_module(path: Path, interfaces: Interfaces) -> bytes:
    """The file with one more entry under `modules`, and the user's text as it was."""
    text, encoding = decode(path)
    document: Any = yaml.compose(text)
    listed = next(value for key, value in document.value if key.value.strip().lower() == "modules")
    number, ports = len(interfaces.modules) + 1, interfaces.final_outputs
    if listed.flow_style:
        raise UserError(f"{interfaces.where}: add module {number} to the list, raise module_count, and try again")
    inputs = [{"name": port.name, "source": f"module_{port.source}" if port.source else "primary"} for port in ports]
    outputs = [{"name": port.name, **_stated(TensorSpec(port.shape, port.dtype))} for port in ports]
    entry = [f"- id: {number}", '  name: ""', f"  inputs: {flow_yaml(inputs)}", f"  outputs: {flow_yaml(outputs)}"]
    lines, newline = text.split("\n"), "\r" if "\r\n" in text else ""
    end = listed.end_mark.line if listed.end_mark.index < len(text) else len(lines)
    while lines[end - 1].strip()[:1] in ("", "#"):
        end -= 1
    lines[end:end] = [" " * listed.start_mark.column + line + newline for line in entry]
    return "\n".join(lines).encode(encoding)


def _input_names(operator: Operator) -> list[str]:
    if operator.manifest.inputs:
        return list(operator.manifest.inputs)
    return signature_of(golden_source.choose_function(read_source(operator.golden), operator.name).args).names


def _stated(spec: TensorSpec) -> dict[str, Any]:
    return {key: value for key, value in (("shape", spec.shape), ("dtype", spec.dtype)) if value is not None}
