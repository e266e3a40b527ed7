from collections.abc import Iterator

from pypto_op.lint.examples import edited, golden, impl
from pypto_op.lint.folder import Folder
from pypto_op.lint.rule import Problem, Rule
from pypto_op.spec.signature import Signature, signature_of

_SPEC = {"SPEC.md": "---\nop_name: demo\ninputs:\n  x: {shape: [M, 64], dtype: float32}\n---\n"}

rule = Rule(
    "signature-mismatch",
    "error",
    "The golden and the wrapper are called with the same arguments: the `inputs` of SPEC.md in order, and its "
    "`default_params` by name. The wrapper may add parameters that have defaults.",
    "Give the golden, the wrapper and SPEC.md the same inputs, in the same order.",
    bad=_SPEC | impl() | edited(golden("x + bias"), "(x)", "(x, bias)"),
    good=_SPEC | impl() | golden(),
    fails_on_pypto=False,
    is_convention=True,
)


@rule.on(Folder)
def check(folder: Folder) -> Iterator[Problem]:
    operator, manifest = folder.operator, folder.manifest
    functions = {}
    for kind, path in (("golden", operator.golden), ("wrapper", operator.impl)):
        program = folder.program_of(path)
        if program and (function := program.source.functions.get(f"{operator.name}_{kind}")):
            functions[kind] = function, signature_of(function.args), path
    if folder.manifest_error:
        yield Problem(
            f"the signature cannot be checked: {folder.manifest_error}",
            is_uncertain=True,
            fix="Fix the file.",
            path=operator.spec,
        )
    for function, signature, path in functions.values():
        if manifest and manifest.inputs:
            problem = _difference_from_spec(signature, list(manifest.inputs), list(manifest.default_params))
        elif path == operator.impl and "golden" in functions:
            # With no declared inputs the two are matched by position, as older folders expect.
            problem = _difference_from_golden(signature, functions["golden"][1])
        else:
            problem = None
        if problem:
            yield Problem(f"`{function.name}` {problem}", function, path=path)


def _difference_from_spec(signature: Signature, inputs: list[str], scalars: list[str]) -> str | None:
    if signature.takes_more_positional or signature.takes_more_keywords:
        return None
    if absent := [name for name in inputs + scalars if name not in signature.names]:
        return f"has no parameter `{absent[0]}`, which SPEC.md declares"
    if [name for name in signature.names if name in inputs] != inputs:
        return f"takes its inputs in another order than SPEC.md: {', '.join(inputs)}"
    extra = [name for name in signature.required if name not in inputs + scalars]
    return f"needs `{extra[0]}`, which SPEC.md does not declare" if extra else None


def _difference_from_golden(wrapper: Signature, reference: Signature) -> str | None:
    if any(signature.takes_more_positional or signature.takes_more_keywords for signature in (wrapper, reference)):
        return None
    if len(wrapper.required) > len(reference.names) or len(reference.required) > len(wrapper.names):
        return f"takes ({', '.join(wrapper.names)}), but the golden takes ({', '.join(reference.names)})"
    shared = [name for name in wrapper.positional if name in reference.required]
    if shared != [name for name in reference.positional if name in shared]:
        return f"takes its inputs in another order than the golden: {', '.join(reference.names)}"
    return None
