"""In a child process: an operator's golden, wrapper and inputs, ready to call."""

import contextlib
import dataclasses
import functools
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from pypto_op.errors import UserError, closest, suggestion
from pypto_op.files import shown
from pypto_op.records.reasons import Reason
from pypto_op.spec.cases import Case
from pypto_op.spec.folder import Operator, Target
from pypto_op.spec.variations import Variation
from pypto_op.worker import debugger, user_code
from pypto_op.worker.device import Device, Execution
from pypto_op.worker.forkserver import announce
from pypto_op.worker.inputs import cancellation
from pypto_op.worker.inputs.extremes import apply_pattern
from pypto_op.worker.inputs.layouts import rearranged
from pypto_op.worker.inputs.making import clone, make_inputs
from pypto_op.worker.loaded_files import LoadedFiles
from pypto_op.worker.numerics.compare import detailed_tensor_compare

_BLOCK_KEYWORD = re.compile(r"block|tile|chunk|blk|^b[mnkqt]$", re.IGNORECASE)
_HOOK = "prepare_outputs"
_AUTOGRAD = re.compile(rb"requires_grad(?! *= *False)|autograd|\.backward\(")


class LoadedOperator:
    """Verifying, bisecting and timing all start here, so that they see the same functions and inputs."""

    def __init__(self, device: Device, operator: Operator, target: Target) -> None:
        self.device, self.operator, self.target = device, operator, target
        self.remarks: list[Reason] = []
        enter(device, operator, [target.impl, target.golden])
        _uses_autograd(operator)  # now, so that what it reads is not taken for what the operator loads
        self.files = LoadedFiles(operator)
        self.stand_in: Path | None = None  # the file whose function a test script gave in place of the target's own
        announce("golden")
        self.golden = user_code.load_function(target.golden, f"{target.name}_golden")
        announce("kernel")
        self.wrapper = user_code.load_function(target.impl, f"{target.name}_wrapper")
        if target.script:
            self._take_from_script(target)
        # A stage gets the very inputs of the operator, whose cancellation cases may name values of later modules.
        own = operator.golden, f"{operator.name}_golden"
        before = set(self.files.digests)
        self._whole_golden = user_code.load_function(*own) if target.module else self.golden
        self.files.ignore(self.files.digests.keys() - before)  # the goldens' agreement has evidence of its own

    def _take_from_script(self, target: Target) -> None:
        before = set(self.files.digests)
        golden, wrapper = _from_script(target)
        foreign = [given for given, own in ((wrapper, self.wrapper), (golden, self.golden)) if given is not own]
        self.golden, self.wrapper = golden, wrapper
        if not foreign:  # the script only named them, so its verdict is that of `verify`
            self.files.ignore(self.files.digests.keys() - before)
            return
        file = Path(getattr(getattr(foreign[0], "__code__", None), "co_filename", target.impl))
        self.stand_in = target.script if file.name == target.impl.name or not file.is_file() else file
        self.remarks.append(Reason.of("stand_in", file=shown(file), own=shown(target.impl)))

    @property
    def partition(self) -> dict[str, int]:
        """The wrapper's block sizes, with their defaults. A size that the golden also takes is part of the maths."""
        theirs = user_code.parameters(self.golden)
        return {
            name: parameter.default
            for name, parameter in user_code.parameters(self.wrapper).items()
            if _BLOCK_KEYWORD.search(name)
            and type(parameter.default) is int
            and parameter.default > 0
            and name not in theirs
        }

    def scalars(self, inputs: Mapping[str, Any]) -> dict[str, float | bool]:
        """The floats and truth values that the golden and the wrapper both take. An integer may be tied to a shape."""
        theirs = user_code.parameters(self.wrapper)
        values = {name: inputs.get(name, each.default) for name, each in user_code.parameters(self.golden).items()}
        return {name: value for name, value in values.items() if name in theirs and isinstance(value, float | bool)}

    @property
    def prepare_outputs(self) -> Callable[..., Any] | None:
        """The user's hook, which each side's result passes through."""
        golden, impl = (vars(user_code.load_module(path)) for path in (self.target.golden, self.target.impl))
        hook, where = golden.get(_HOOK), shown(self.target.golden)
        if not hook and (_HOOK in impl or closest(_HOOK, golden, 0.9)):
            raise UserError(f"the hook is read only as `def {_HOOK}(outputs, inputs)` in {where}")
        if hook and len(user_code.parameters(hook)) != 2:
            raise UserError(f"{where}: {_HOOK} must take two arguments, the outputs and the inputs")
        return hook

    def inputs(self, case: Case) -> dict[str, Any]:
        return case_inputs(self.operator, case, self._whole_golden, self.remarks)

    def varied_inputs(self, case: Case, variation: Variation) -> dict[str, Any] | None:
        """None if the variation's values suit none of the inputs."""
        case = variation.apply(case)
        if variation.rerun == "fresh_seed":
            case = _with_seed(case, case.seed + 1)
        inputs = {**self.inputs(case), **variation.scalars}
        for name, numbers in variation.elements.items():
            if not torch.is_tensor(old := inputs.get(name)) or old.numel() < len(numbers):
                raise UserError(f"{case.where}: {name} is no tensor of {len(numbers)} or more elements")
            inputs[name] = torch.cat([old.new_tensor(numbers), old.flatten()[len(numbers) :]]).reshape(old.shape)
        if variation.layouts and all(map(torch.Tensor.is_contiguous, rearranged(inputs, variation.layouts).values())):
            return None
        return apply_pattern(variation.values, inputs, self.operator.manifest) if variation.values else inputs

    def taken(self, inputs: Mapping[str, Any]) -> set[str]:
        return user_code.inputs_taken(self.golden, inputs) | user_code.inputs_taken(self.wrapper, inputs)

    def call_golden(self, inputs: Mapping[str, Any], with_autograd: bool = False) -> Any:
        if with_autograd:
            return user_code.call_with(self.golden, list(inputs), inputs)
        return call_golden(self.operator, self.golden, inputs)

    def run_golden(self, inputs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The golden's result, and its own copy of the inputs as it left them."""
        announce("golden")
        own, launched = clone(inputs), self.device.adapter.launch_count
        returned = self.call_golden(own)
        if self.device.adapter.launch_count != launched:
            raise UserError("the golden launched a PyPTO kernel, so it is no independent check; write it in torch")
        return returned, own

    def call_wrapper(self, inputs: Mapping[str, Any], partition: Mapping[str, int] | None = None) -> Any:
        for name in (partition or {}).keys() - self.partition.keys():
            raise UserError(f"the wrapper has no block keyword {name!r}.{suggestion(name, self.partition)}")
        defaults = self.partition if hasattr(self.wrapper, "tuned_sizes") else {}  # named, so that no winner applies
        return user_code.call_with(self.wrapper, list(inputs), {**defaults, **inputs, **(partition or {})})

    def arguments(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """By the wrapper's parameter."""
        return {name: inputs[source] for name, source in user_code.bind(self.wrapper, list(inputs), inputs).items()}

    def tuned_sizes(self, inputs: Mapping[str, Any]) -> dict[str, int]:
        """Those of the winner of `tune` that a caller with these inputs gets, if there is one."""
        choose = getattr(self.wrapper, "tuned_sizes", None)
        return choose(**self.device.upload(self.arguments(inputs))) if choose else {}

    def run_wrapper(self, inputs: dict[str, Any], variation: Variation | None = None, **probes: Any) -> Execution:
        """Of the `variation`, the block sizes and the layouts apply here."""
        change = variation or Variation()

        def call(own: dict[str, Any]) -> Any:
            own.update(rearranged(own, change.layouts))
            return self.call_wrapper(own, change.partition)

        announce("kernel")
        updated = [name for name, spec in self.operator.manifest.inputs.items() if spec.inplace]
        return self.device.call(call, inputs, updated=updated, **probes)


def call_golden(operator: Operator, golden: Callable[..., Any], inputs: Mapping[str, Any]) -> Any:
    with torch.set_grad_enabled(_uses_autograd(operator)):
        returned = user_code.call_with(golden, list(inputs), inputs)
    return tree_map_only(torch.Tensor, torch.Tensor.detach, returned)


@functools.cache
def _uses_autograd(operator: Operator) -> bool:
    """Other goldens run without it, so that they may fill a module's parameters in place."""
    files = operator.sources([operator.golden, *operator.path.glob("modules/*_golden.py")])
    return any(_AUTOGRAD.search(file.read_bytes()) for file in files)


def enter(device: Device, operator: Operator, files: Iterable[Path]) -> None:
    """Get ready to load `files`, beside the operator's golden and inputs."""
    user_code.enter(operator)
    debugger.handle_breakpoints(device.setup.options.terminal, device.adapter.kernel_scope)
    device.adapter.compile_for(operator.manifest.chips)
    device.expect(operator.sources([*files, operator.golden, operator.inputs_file]))


def imported_files(device: Device, operator: Operator) -> list[Path]:
    """What is read while the operator is imported. Also files that fail to load, as the user is about to fix them."""
    enter(device, operator, [operator.impl])
    files = LoadedFiles(operator)
    for path in (operator.golden, operator.impl, operator.inputs_file):
        with contextlib.suppress(Exception, SystemExit):
            user_code.load_module(path)
    return [path.resolve() for path in files.digests]


def case_inputs(operator: Operator, case: Case, golden: Callable[..., Any], remarks: list[Reason]) -> dict[str, Any]:
    """For a cancellation case, the gap that was reached is added to `remarks`."""
    announce("inputs")
    stress = case.cancellation
    if stress is None:
        return make_inputs(operator, case, golden)
    seeded = case if stress.seed is None else _with_seed(case, stress.seed)
    inputs = make_inputs(operator, seeded, golden)
    inputs, gap = cancellation.cancel(
        stress, lambda own: user_code.call_with(golden, list(own), own), inputs, operator.manifest, case.where
    )
    code = "gap_reached" if gap <= stress.relative_gap else "gap_missed"
    remarks.append(Reason.of(code, expression=stress.expression, gap=gap, wanted=stress.relative_gap))
    return inputs


def _with_seed(case: Case, seed: int) -> Case:
    """The plain form has it too, since make_inputs may seed from that."""
    return dataclasses.replace(case, seed=seed, plain={**case.plain, "seed": seed})


def _from_script(target: Target) -> tuple[Callable[..., Any], Callable[..., Any]]:
    assert target.script
    loaded = user_code.load_function(target.script, target.loader)()
    if not isinstance(loaded, tuple) or len(loaded) != 3 or loaded[2] is not detailed_tensor_compare:
        raise UserError(
            f"{shown(target.script)}: {target.loader}() must return the golden, the wrapper and the toolkit's "
            "detailed_tensor_compare; remove any local file of that name"
        )
    return loaded[0], loaded[1]
