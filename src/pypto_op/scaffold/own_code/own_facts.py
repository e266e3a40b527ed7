"""The template's facts for an operator that starts from the user's own code, where no kind supplies them."""

import ast
import keyword
import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from pypto_op.errors import UserError, suggestion
from pypto_op.records.signature import Inputs
from pypto_op.scaffold.answers import Answers
from pypto_op.scaffold.own_code import golden_source
from pypto_op.scaffold.own_code.golden_source import GoldenParameter
from pypto_op.scaffold.own_code.signature import InferredSignature, as_manifest, axes_of
from pypto_op.scaffold.own_code.skeleton import free_name, named
from pypto_op.scaffold.render import Facts, facts_from, sized
from pypto_op.spec.tensors import COUNTING_KINDS, TensorSpec

# The length of the first dynamic axis in each case. Further axes stay short, so that the cases stay small.
CASES = (("L0_smoke", 0, 5), ("L1_typical", 1, 100), ("L2_whole_blocks", 2, 64), ("L3_one_row", 3, 1))
FURTHER_AXES = 9
MOST_BYTES = 4 << 20  # of a case's inputs


def declared_inputs(parameters: Sequence[GoldenParameter], known: Inputs, given: Inputs) -> Inputs:
    """The golden's tensors, with what `--input` says of each, or else what is known."""
    names = [parameter.name for parameter in parameters]
    for name in given:
        if name not in names:
            raise UserError(f"--input {name}: the golden has no such parameter.{suggestion(name, names)}")
    inputs, optional = {}, [parameter.name for parameter in parameters if parameter.default == "None"]
    for name in (p.name for p in parameters if p.is_tensor or p.name in given or p.name in known):
        stated, found = given.get(name, TensorSpec()), known.get(name, TensorSpec())
        inputs[name] = TensorSpec(
            stated.shape or found.shape,
            stated.dtype or found.dtype,
            found.range,
            kind=found.kind,
            optional=name in optional,
        )
    if not inputs:
        raise UserError("the golden takes no tensor, so there is nothing for a kernel to read")
    return inputs


def scalars_of(parameters: Sequence[GoldenParameter], inputs: Inputs) -> dict[str, Any]:
    """The parameters that go in `default_params`."""
    scalars = (parameter for parameter in parameters if parameter.name not in inputs)
    return {scalar.name: scalar.value for scalar in scalars if isinstance(scalar.value, int | float | str)}


def named_outputs(
    function: ast.FunctionDef, parameters: Sequence[GoldenParameter], signature: InferredSignature
) -> Inputs:
    """The outputs, under the golden's own names where it has them."""
    count = len(signature.outputs)
    own = golden_source.returned_names(function)
    taken = {"torch", "pypto", *(parameter.name for parameter in parameters)}
    outputs = {}
    for index, tensor in enumerate(signature.outputs):
        if updated := signature.returned_inputs[index]:
            outputs[updated] = tensor
            continue
        name = own[index] if len(own) == count else ""
        if not name.isidentifier() or keyword.iskeyword(name) or name in taken:
            name = "out" if count == 1 else f"out{index}"
        outputs[free_name(name, taken)] = tensor
    return outputs


def own_facts(
    answers: Answers,
    function: ast.FunctionDef,
    inputs: Inputs,
    outputs: Inputs,
    scalars: dict[str, Any],
    tile_shapes: dict[str, Any],
    fixed: Mapping[str, int],
) -> Facts:
    """`fixed` names lengths that are not dynamic, so that SPEC.md states each once."""
    dtypes = [str(tensor.dtype) for tensor in inputs.values()]
    dtype = next((dtype for dtype in dtypes if "float" in dtype), dtypes[0] if dtypes else answers.dtype.torch)
    cases = _cases(inputs, dtype)
    first_input = list(inputs.values())[:1]
    roles = {"Input": inputs, "Scalar parameter": scalars, "Output": outputs}
    found = {
        "summary": " ".join((ast.get_docstring(function) or "").partition("\n\n")[0].split()),
        "call": f"{', '.join(outputs) or 'result'} = {answers.op}_golden({', '.join([*inputs, *scalars])})",
        "meanings": {name: role for role, names in roles.items() for name in names},
        "complexity": round(sum(isinstance(node, ast.stmt) for node in ast.walk(function)) / 30, 1),
        "dtype": dtype,
        "axes": axes_of(inputs),
        "scalars": scalars,
        "constraints": [f"{name} == {length}" for name, length in fixed.items()],
        "inputs": _plain(inputs, fixed),
        "outputs": _plain(outputs, fixed),
        "cases": cases,
        "p0_shapes": [[cases[1]["shape"].get(axis, axis) for axis in named(t.shape, fixed)] for t in first_input],
        "tile_shapes": tile_shapes,
    }
    return facts_from("own", answers, found=found)


def summary(facts: Facts) -> str:
    """The signature that was worked out, for the user to check."""
    manifest = facts["manifest"]

    def described(role: str) -> list[str]:
        tensors = manifest[f"{role}puts"].items()
        return [
            f"  {role:3} {name}: {sized(t['shape'], '{}') if 'shape' in t else ''} {t['dtype']}"
            + (f", {t['kind']} in {sized(t['range'], '{}')}" if "kind" in t else "")
            for name, t in tensors
        ]

    scalars = [f"  in  {name} = {value!r}" for name, value in manifest["default_params"].items()]
    lines = [*described("in"), *scalars, *described("out")]
    lines += [f"  where {', '.join(manifest['shape_constraints'])}"] if manifest["shape_constraints"] else []
    return "\n".join(["The signature, worked out from the code (--input overrides it):", *lines])


def _cases(inputs: Inputs, dtype: str) -> list[dict[str, Any]]:
    axes = axes_of(inputs)
    others = {name: tensor.dtype for name, tensor in inputs.items() if tensor.dtype != dtype}
    cases: list[dict[str, Any]] = []
    for name, level, length in CASES if axes else CASES[:2]:
        case = {"id": name, "level": level, "shape": _sizes_within_limit(inputs, length)}
        case["dtype"] = {"default": dtype, **others} if others else dtype
        is_repeat = any(each["shape"] == case["shape"] for each in cases)  # then only the values can differ
        cases.append({**case, "seed": 42 + level} if is_repeat else case)
    return cases


def _sizes_within_limit(inputs: Inputs, wanted: int) -> dict[str, int]:
    manifest = as_manifest(inputs)
    for length in range(wanted, 0, -1):
        further = min(length, FURTHER_AXES)
        sizes = manifest.with_room({axis: further if at else length for at, axis in enumerate(manifest.dynamic_axes)})
        if (manifest.input_bytes(sizes) or 0) <= MOST_BYTES:
            break
    return sizes


def _plain(tensors: Inputs, fixed: Mapping[str, int]) -> dict[str, dict[str, Any]]:
    def with_names(tensor: TensorSpec) -> TensorSpec:
        bounds = tensor.range
        if bounds and tensor.kind in COUNTING_KINDS:
            high = re.sub(r"\b\d+", lambda found: str(named([int(found[0])], fixed)[0]), str(bounds[1]))
            bounds = bounds[0], int(high) if high.isdecimal() else high
        return replace(tensor, shape=tensor.shape and named(tensor.shape, fixed), range=bounds)

    tensors = {name: with_names(each) for name, each in tensors.items()}
    fields = {name: msgspec.json.decode(msgspec.json.encode(tensor)) for name, tensor in tensors.items()}
    return {
        name: {key: value for key, value in own.items() if value or (key, value) == ("shape", [])}
        for name, own in fields.items()
    }
