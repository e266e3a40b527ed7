"""The module that registers one operator with torch."""

import ast
import json
import keyword
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pypto_op.errors import UserError
from pypto_op.records.registration import WrapperInterface, WrapperParameter
from pypto_op.registration.gradients import Gradients, match_gradients
from pypto_op.registration.sizes import MATH_NAMES, Sizes, stated
from pypto_op.spec.folder import Operator
from pypto_op.spec.tensors import TensorSpec

_ANNOTATIONS = {"Tensor": "torch.Tensor", "int[]": "list[int]"}


def checks_source() -> str:
    return Path(__file__).with_name("checks.py.txt").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Registration:
    operator: Operator
    interface: WrapperInterface
    backward: "Registration | None" = None

    @property
    def outputs(self) -> dict[str, TensorSpec]:
        """Those of the torch operator, which may not return an input. In the wrapper's order."""
        listed, results = self.operator.manifest.outputs, self.interface.results
        fresh = [each for each in results if not each.updated_input]
        keys = [each.path[2:-2] for each in fresh]
        if set(keys) <= listed.keys():
            return {key: listed[key] for key in keys}
        if len(listed) == len(results):
            return {name: listed[name] for name, each in zip(listed, results, strict=True) if not each.updated_input}
        found = {name: spec for name, spec in listed.items() if name not in self.operator.manifest.inputs}
        if len(found) != len(fresh):
            raise UserError(f"SPEC.md must list the outputs, of which the wrapper returns {len(fresh)}")
        return found

    @property
    def sizes(self) -> Sizes:
        for each in self.interface.parameters:
            if each.type == "Tensor" and each.name not in self.operator.manifest.inputs:
                raise UserError(f"SPEC.md must list the input {each.name}")
        return Sizes(self.operator.manifest, self.interface.parameters)

    @property
    def gradients(self) -> Gradients | None:
        if not self.backward:
            return None
        if any(each.is_updated for each in self.interface.parameters):
            raise UserError("SPEC.md: torch takes no backward for an operator that updates an input in place")
        return match_gradients(self.operator, self.backward.operator, self.backward.interface.parameters)

    def source(self, package: str, impl: str) -> str:
        """`impl` is the name of the module that has the wrapper."""
        import jinja2  # slow to import

        name, parameters, sizes = self.operator.name, self.interface.parameters, self.sizes
        if not name.isascii() or not name.isidentifier() or keyword.iskeyword(name):
            raise UserError(f"{name!r} cannot be the name of a torch operator or of a Python function")
        taken = {*(each.name for each in parameters), *re.findall(r"\w+", str(self.operator.manifest.inputs))}
        check, variable = _free("check", taken), _free("result", taken)
        outputs = self._variables()
        results = self.interface.results
        fresh, names = [each for each in results if not each.updated_input], iter(outputs.values())
        result = self.interface.structure.format(*(each.updated_input or next(names) for each in results))
        tensors = ", ".join(f"{each.name}={each.name}" for each in parameters if each.type == "Tensor")
        checks = [f'{check} = _checks.Checks("{name}", {tensors})', *sizes.checks(check)]
        fake = sizes.assignments([axis for spec in self.outputs.values() for axis in spec.shape or []])
        fake += [f"{outputs[each]} = {sizes.allocation(each, spec)}" for each, spec in self.outputs.items()]
        copies = {True: "clone(memory_format=torch.contiguous_format)", False: "contiguous()"}
        facts = {
            "package": package,
            "name": name,
            "impl": impl,
            "wrapper": f"{name}_wrapper",
            "math_names": [each for each in MATH_NAMES if f"{each}(" in "".join(checks + fake)],
            "annotated": list(map(_annotated, parameters)),
            "returns": _annotation(self.interface.structure),
            "docstring": self._docstring(),
            "arguments": ", ".join(each.name for each in parameters),
            "parameters": ", ".join(
                each.name + ("" if each.is_required else f"={each.default!r}") for each in parameters
            ),
            "wrapper_arguments": ", ".join(f"{each.in_wrapper}={each.name}" for each in parameters),
            "updated": json.dumps([each.name for each in parameters if each.is_updated]),
            "schema": json.dumps(self._schema()),
            "tensors": tensors,
            "checks": checks,
            "variable": variable,
            "returned": [f"{variable}{each.path}.{copies[each.is_shared]}" for each in fresh],
            "outputs": list(outputs.values()),
            "result": result,
            "is_plain": result.strip("()") == (", ".join(outputs.values()) or "None"),
            "fake": fake,
            "backward": self._backward(package, outputs),
        }
        environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
        return environment.from_string(Path(__file__).with_name("operator.py.jinja").read_text("utf-8")).render(facts)

    def _variables(self) -> dict[str, str]:
        taken = {"ctx", "inputs", "output", "torch", *(each.name for each in self.interface.parameters)}
        return {name: _free(name if name.isidentifier() else "out", taken) for name in self.outputs}

    def _schema(self) -> str:
        def declared(at: int, each: WrapperParameter) -> str:
            kind = each.type + f"(a{at}!)" * each.is_updated + "?" * each.is_optional
            default = json.dumps(each.default) if isinstance(each.default, str) else repr(each.default)
            return f"{kind} {each.name}" + ("" if each.is_required else f"={default}")

        returns = ", ".join(["Tensor"] * len(self.outputs))
        arguments = ", ".join(declared(*each) for each in enumerate(self.interface.parameters))
        return f"({arguments}) -> {returns if len(self.outputs) == 1 else f'({returns})'}"

    def _docstring(self) -> str:
        manifest, sizes = self.operator.manifest, self.sizes

        def described(name: str, spec: TensorSpec) -> str:
            dtype = f"the dtype of {spec.same_as}" if spec.same_as else " or ".join(sizes.dtypes(name, spec))
            facts = [
                stated(spec.shape) if spec.shape is not None else "",
                dtype,
                spec.kind,
                "updated in place" * spec.inplace,
            ]
            return f"    {name}: {', '.join(filter(None, facts))}. {' '.join(spec.description.split())}".rstrip()

        parts = [self.interface.docstring or self.operator.name]
        parts.append("\n".join(["Args:", *(described(*each) for each in manifest.inputs.items())]))
        parts += ["\n".join(["Returns:", *(described(*each) for each in self.outputs.items())])] if self.outputs else []
        parts += [f"Requires {'; '.join(manifest.shape_constraints)}."] if manifest.shape_constraints else []
        text = "\n\n".join(parts).replace("\\", "\\\\").replace('"""', r"\"\"\"")
        return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)

    def _backward(self, package: str, outputs: dict[str, str]) -> dict[str, Any] | None:
        if not (self.backward and (gradients := self.gradients)):
            return None
        own = {each.name: each for each in self.interface.parameters}
        theirs = self.backward.interface.parameters
        scalars = [each.name for each in theirs if each.type != "Tensor" and each.name in own]
        unused = [name for name, each in own.items() if each.type != "Tensor" and name not in scalars]
        for each in theirs:
            # A default will not do for what may be one of the forward's scalars under another name.
            if each.type != "Tensor" and each.name not in own and (each.is_required or unused):
                hint = f"; if it is {' or '.join(unused)}, give it that name" if unused else ""
                raise UserError(
                    f"{self.backward.operator.name} needs {each.name}, which {self.operator.name} does not take{hint}"
                )
        context = _free("ctx", {*own, *outputs.values(), *self.backward.outputs})
        saved = [outputs.get(name, name) for name in gradients.saved]
        given = dict(zip(gradients.saved, saved, strict=True))
        given |= {name: name for name in [*scalars, *gradients.received.values()]}
        call = f"torch.ops.{package}.{self.backward.operator.name}({', '.join(f'{a}={b}' for a, b in given.items())})"
        lines = [f"{', '.join(saved)}{',' * (len(saved) == 1)} = {context}.saved_tensors"] if saved else []
        lines += [f"{', '.join(scalars)} = {context}.scalars"] if scalars else []
        lines += [
            f'_checks.no_gradient("{self.operator.name}", "{name}", _checks.needs_gradient({context}, {at}))'
            for at, (name, each) in enumerate(own.items())
            if each.type == "Tensor" and name not in gradients.returned
            if "float" in (self.operator.manifest.inputs[name].dtype or "float")
        ]
        lines.append(f"{', '.join(self.backward.outputs)} = {call}")
        returned = [
            f"{gradients.returned[name]} if _checks.needs_gradient({context}, {at}) else None"
            if each.is_optional and name in gradients.returned
            else gradients.returned.get(name, "None")
            for at, (name, each) in enumerate(own.items())
        ]
        return {
            "context": context,
            "saved": saved,
            "scalars": scalars,
            "constant": [variable for name, variable in outputs.items() if name not in gradients.received],
            "received": [gradients.received.get(name, f"_{variable}") for name, variable in outputs.items()],
            "lines": [*lines, f"return {', '.join(returned)}"],
        }


def _free(wanted: str, taken: set[str]) -> str:
    while wanted in taken or keyword.iskeyword(wanted):
        wanted += "_"
    taken.add(wanted)
    return wanted


def _annotated(parameter: WrapperParameter) -> str:
    annotation = _ANNOTATIONS.get(parameter.type, parameter.type) + " | None" * parameter.is_optional
    return f"{parameter.name}: {annotation}" + ("" if parameter.is_required else f" = {parameter.default!r}")


def _annotation(structure: str) -> str:
    def of(node: ast.expr) -> str:
        match node:
            case ast.Tuple(items):
                return f"tuple[{', '.join(map(of, items))}]"
            case ast.List(items):
                return f"list[{' | '.join(dict.fromkeys(map(of, items)))}]"
            case ast.Dict(_, values):
                return f"dict[str, {' | '.join(dict.fromkeys(map(of, values)))}]"
        return ast.unparse(node)

    return of(ast.parse(structure.format(*["torch.Tensor"] * len(structure)), mode="eval").body)
