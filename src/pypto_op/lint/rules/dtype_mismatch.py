from collections.abc import Iterator

from pypto_op.lint.analysis.events import Launch, Op, Write
from pypto_op.lint.analysis.shapes import ARITHMETIC, COMPARISONS, is_integral
from pypto_op.lint.analysis.values import Const, Data, Tensor
from pypto_op.lint.examples import impl
from pypto_op.lint.rule import Problem, Rule
from pypto_op.lint.rules._shared import label

rule = Rule(
    "dtype-mismatch",
    "error",
    "PyPTO never promotes: operands, an assemble's value and target, and a launch's tensors and annotations must have "
    "the same dtype, and the condition of `where` must be bool. A fraction that meets an integer tensor is silently "
    "truncated, which is a warning.",
    "Convert with `pypto.cast` first.",
    bad=impl("half = pypto.cast(x, pypto.DT_FP16)", "out[:] = x + half"),
    good=impl("half = pypto.cast(x, pypto.DT_FP16)", "out[:] = x + pypto.cast(half, pypto.DT_FP32)"),
)

_TORCH_DTYPES = {
    "float32": "FP32",
    "float16": "FP16",
    "bfloat16": "BF16",
    "float64": "DOUBLE",
    "int32": "INT32",
    "int64": "INT64",
}


@rule.on(Op, *ARITHMETIC, *COMPARISONS, "concat", "matmul")
def check_operands(op: Op) -> Iterator[Problem]:
    if len(op.operands) < 2:
        return
    operands = op.operands if op.name == "concat" else [value for value in op.inputs[:2] if isinstance(value, Tensor)]
    dtypes = list(dict.fromkeys(tensor.dtype for tensor in operands if tensor.dtype))
    if len(dtypes) > 1 and not any("FP8" in dtype or "FP4" in dtype for dtype in dtypes):
        message = f"`{op.name}` gets {dtypes[0]} and {dtypes[1]}, so PyPTO raises an error"
        yield Problem(message, is_uncertain=op.name == "matmul" and not op.where.run.old_front_end)


@rule.on(Op, *ARITHMETIC)
def check_integers(op: Op) -> Iterator[Problem]:
    if not op.operands or not is_integral(op.operands[0].dtype):
        return
    scalar = op.args.get("other")
    if isinstance(scalar, Const) and isinstance(scalar.value, float) and not scalar.value.is_integer():
        yield Problem(
            f"{scalar.value} is silently truncated, because the tensor is {op.operands[0].dtype}", is_uncertain=True
        )


@rule.on(Op, "where")
def check_condition(op: Op) -> Iterator[Problem]:
    condition = op.args.get("condition")
    if isinstance(condition, Tensor) and condition.dtype not in (None, "BOOL", "UINT8"):
        yield Problem(
            f"the condition is {condition.dtype}, not bool, so PyPTO fails with FC0001", fix="Compare first: `x > 0.0`."
        )


@rule.on(Write)
def check_assemble(write: Write) -> Iterator[str]:
    source, target = write.source, write.target
    if (
        write.kind == "assemble"
        and isinstance(source, Tensor)
        and None not in (source.dtype, target.dtype)
        and source.dtype != target.dtype
    ):
        yield (
            f"{source.dtype} is assembled into {label(target)}, which is {target.dtype}, "
            "so PyPTO fails with CHECK FAILED"
        )


@rule.on(Launch)
def check_launch(launch: Launch) -> Iterator[Problem]:
    for parameter, given in zip(launch.kernel.parameters, launch.arguments.positional, strict=False):
        wanted = parameter.annotation.dtype if isinstance(parameter.annotation, Tensor) else None
        actual = _TORCH_DTYPES.get(given.dtype or "") if isinstance(given, Data) else None
        if actual and wanted in _TORCH_DTYPES.values() and actual != wanted:
            message = (
                f"`{parameter.name}` is annotated {wanted} but gets {actual} data, "
                "which is misread or crashes the process"
            )
            yield Problem(
                message,
                is_uncertain=not launch.where.run.is_wrapper,
                fix="Make the tensor's dtype and the annotation agree.",
            )
