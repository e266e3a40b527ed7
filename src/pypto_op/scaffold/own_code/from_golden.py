"""`pypto-op new OP --golden FILE`: an operator built around the user's own torch function."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from pypto_op.records.signature import Inputs
from pypto_op.scaffold.answers import Answers
from pypto_op.scaffold.generate import create, operator_folder
from pypto_op.scaffold.own_code import golden_source, own_facts
from pypto_op.scaffold.own_code.guesses import DEFAULT_WIDTH, guesses
from pypto_op.scaffold.own_code.signature import discover
from pypto_op.scaffold.own_code.skeleton import skeleton
from pypto_op.scaffold.render import operator_files
from pypto_op.spec.folder import Operator
from pypto_op.spec.python_source import read_source


def from_golden(answers: Answers, golden: str, given: Inputs, workspace: Path, say: Callable[[str], object]) -> Path:
    """`golden` is FILE or FILE:FUNCTION. The file is copied, with the function renamed to `<op>_golden`."""
    folder = operator_folder(answers.op, workspace)
    file, _, wanted = (golden, "", "") if Path(golden).exists() or ":" not in golden else golden.rpartition(":")
    original = read_source(Path(file))
    function = golden_source.choose_function(original, answers.op, wanted)
    parameters = golden_source.parameters(function, original.tree)
    declared = own_facts.declared_inputs(parameters, {}, given)
    scalars = own_facts.scalars_of(parameters, declared)

    name = f"{answers.op}_golden"
    source = golden_source.renamed(original, function, name)
    tries = guesses(declared, [answers.dtype.torch], [DEFAULT_WIDTH, *golden_source.widths(original.tree)])
    with tempfile.TemporaryDirectory() as scratch:  # try the copy, which cannot import the original's neighbours
        copy = Path(scratch, f"{name}.py")
        copy.write_text(source, encoding="utf-8")
        signature = discover(Operator(answers.op, folder.absolute()), copy, name, scalars, tries)

    outputs = own_facts.named_outputs(function, parameters, signature)
    kernel = skeleton(parameters, signature, outputs)
    tiles = [list(tile) for tile in dict.fromkeys(tuple(output["tile"]) for output in kernel["outputs"])]
    facts = own_facts.own_facts(
        answers, function, signature.inputs, outputs, scalars, {"vector": tiles}, kernel["widths"]
    )
    facts |= {"golden_source": source, "skeleton": kernel, "origin": "Started from a golden; the kernel is a skeleton."}
    greeting = create(folder, operator_files(facts))
    say(own_facts.summary(facts))
    say(f"The kernel in {answers.op}_impl.py stores zeros, so it fails until you write it.")
    say(greeting)
    return folder.absolute()
