"""What the rules for a chip's limits share. The limits are in spec/device_limits.toml."""

from collections.abc import Iterator

from pypto_op.lint.analysis.events import Op
from pypto_op.lint.analysis.shapes import CREATIONS, dtype_of
from pypto_op.lint.analysis.values import Const, Tensor, integer, known_items
from pypto_op.lint.rule import Problem, Rule
from pypto_op.spec import device_limits
from pypto_op.spec.chip_families import CHIP_FAMILIES, DEFAULT_CHIP
from pypto_op.spec.device_limits import OperationCall, TensorType
from pypto_op.spec.device_rules import LIMITS


def limit_rule(name: str, bad: dict[str, str], good: dict[str, str]) -> Rule:
    """PyPTO 0.2.0 runs the bad example without complaint, which is why the rule is needed."""
    rule = Rule(name, "error", LIMITS[name].summary, LIMITS[name].fix, bad, good, fails_on_pypto=False)

    @rule.on(Op)
    def check(op: Op) -> Iterator[Problem]:
        if op.name not in device_limits.operations():
            return
        program, call = op.where.run.program, _call(op)

        def broken(chip: str) -> list[device_limits.Violation]:
            return [each for each in device_limits.violations(call, [chip], program.api.version) if each.rule == name]

        for violation in (each for chip in program.chips or (DEFAULT_CHIP,) for each in broken(chip)):
            # With no chip stated, the kernel may be meant for one that allows this.
            is_uncertain = not program.chips and not all(map(broken, CHIP_FAMILIES))
            form = violation.legal_form
            yield Problem(violation.problem, is_uncertain=is_uncertain, fix=f"{form[0].upper()}{form[1:]}.")

    return rule


def _call(op: Op) -> OperationCall:
    index = op.args.get("index", op.args.get("condition"))
    data = [op.result] if op.name in CREATIONS else [each for each in op.operands if each is not index]
    operands = [_operand(each) for each in data[: 2 if op.name == "matmul" else None] if isinstance(each, Tensor)]
    tile = op.where.vector_tile
    sizes = tuple(map(integer, known_items(tile.args["sizes"]))) if isinstance(tile, Op) else ()
    axis = op.args.get("dim", Const(-1)) if op.name in ("scatter", "argsort") else Const(-1)
    known_axis = integer(axis)
    return OperationCall(
        op.name,
        tuple(operands),
        _operand(index) if isinstance(index, Tensor) and op.name != "where" else None,  # that is a dtype-mismatch
        dtype_of(op.args.get("dtype")),
        -1 if known_axis is None else known_axis,
        () if known_axis is None else sizes,
    )


def _operand(tensor: Tensor) -> TensorType:
    return TensorType(tensor.dtype, None if tensor.rank is None else tuple(map(integer, tensor.dims)))
