"""The pieces of a kernel and wrapper that fit a golden's signature but compute nothing yet."""

from collections.abc import Mapping, Sequence
from typing import Any

from pypto_op.errors import UserError
from pypto_op.scaffold.own_code.golden_source import GoldenParameter
from pypto_op.scaffold.own_code.signature import AXIS, InferredSignature, axes_of
from pypto_op.scaffold.render import sized
from pypto_op.spec.expressions import Shape
from pypto_op.spec.tensors import TensorSpec

BLOCK_ROWS = 16
WIDTH_NAMES = "NKHDEFG"
PYPTO_DTYPES = {"float32": "FP32", "float16": "FP16", "bfloat16": "BF16", "bool": "BOOL"} | {
    name: name.upper() for name in ("int8", "int16", "int32", "int64", "uint8")
}


def free_name(wanted: str, taken: set[str]) -> str:
    """`wanted`, lengthened until it is not taken, which it then is."""
    while wanted in taken:
        wanted += "_"
    taken.add(wanted)
    return wanted


def named(shape: Shape | str | None, widths: Mapping[str, int]) -> Shape:
    """The shape with a name in place of each length that has one."""
    names: dict[int | str, str] = {length: name for name, length in widths.items()}
    return [names.get(axis, axis) for axis in shape or []]


def width_names(tensors: Sequence[TensorSpec], taken: set[str]) -> dict[str, int]:
    """A name for each fixed length that occurs more than once, starting from the last axis."""
    axes = [axis for tensor in tensors for axis in reversed(tensor.shape or [])]
    taken.update(map(str, axes))
    repeated = dict.fromkeys(axis for axis in axes if isinstance(axis, int) and axis > 1 and axes.count(axis) > 1)
    return {free_name(name, taken): length for name, length in zip(WIDTH_NAMES, repeated, strict=False)}


def skeleton(
    parameters: Sequence[GoldenParameter], signature: InferredSignature, outputs: dict[str, TensorSpec]
) -> dict[str, Any]:
    """What templates/own/impl.py.jinja fills in. The loop walks the first dynamic axis."""
    taken = {*(parameter.name for parameter in parameters), *outputs}
    names = {word: free_name(word, taken) for word in ("m", "i", "start", "rows", "block")}
    lengths = {
        found[1]: f"({name}.shape[{index}] - {found[2]})" if found[2] else f"{name}.shape[{index}]"
        for name, tensor in reversed(signature.inputs.items())
        for index, axis in enumerate(tensor.shape or [])
        if isinstance(axis, str) and (found := AXIS.fullmatch(axis))
    }
    widths = width_names([*signature.inputs.values(), *outputs.values()], taken)
    lengths |= {name: name for name in widths}
    walked = next(iter(axes_of(signature.inputs)), None)

    def described(name: str, tensor: TensorSpec) -> dict[str, Any]:
        return _tensor(name, tensor, walked, names, lengths, widths) | {"variable": free_name(f"{name}_block", taken)}

    # A kernel cannot read and assemble one parameter, so an input that it updates is passed twice.
    updated = {free_name(f"{name}_out", taken): name for name, tensor in signature.inputs.items() if tensor.inplace}
    results = [described(name, tensor) for name, tensor in outputs.items() if name not in signature.inputs]
    results += [
        described(name, signature.inputs[original]) | {"updates": original} for name, original in updated.items()
    ]
    loops = any(result["in_loop"] for result in results)
    numbers = {p.name: type(p.value).__name__ for p in parameters if isinstance(p.value, int | float)}
    return names | {
        "widths": widths,
        "length": lengths[walked] if walked and loops else None,
        "inputs": [described(name, tensor) for name, tensor in signature.inputs.items()],
        "outputs": results,
        "scalars": numbers | ({names["block"]: "int"} if loops else {}),
        "parameters": _wrapper_parameters(parameters, names["block"] if loops else None),
        "result": _bare(signature.structure).format(*outputs),
    }


def _tensor(
    name: str,
    tensor: TensorSpec,
    walked: str | None,
    names: dict[str, str],
    lengths: dict[str, str],
    widths: dict[str, int],
) -> dict[str, Any]:
    if tensor.dtype not in PYPTO_DTYPES:
        raise UserError(f"{name} is {tensor.dtype}, and a generated kernel takes only {', '.join(PYPTO_DTYPES)}")
    if tensor.shape is None:
        raise UserError(
            f"cannot tell how the shape of {name} follows the inputs; fix their sizes, as in --input x=64,128"
        )
    shape: Shape = list(tensor.shape) or [1]  # PyPTO has no 0-d tensors
    dtype = f"pypto.DT_{PYPTO_DTYPES[tensor.dtype]}"
    # An A2 casts to 8 bits only from fp16.
    cast_from = {"bool": "FP32", "int8": "FP16", "uint8": "FP16"}.get(tensor.dtype, "INT32")
    filled_as = dtype if "float" in tensor.dtype else f"pypto.DT_{cast_from}"

    def along(here: object, fixed: object = None, other: object = 1) -> str:
        parts = (
            here if axis == walked else other if isinstance(axis, str) else fixed or named([axis], widths)[0]
            for axis in shape
        )
        return f"[{', '.join(map(str, parts))}]"

    last = shape[-1]
    return {
        "name": name,
        "is_optional": tensor.optional,
        "is_updated": tensor.inplace,
        "is_scalar": not tensor.shape,
        "in_loop": walked in shape,
        "dtype": dtype,
        "torch_dtype": tensor.dtype,
        "filled_as": filled_as,
        "zero": 0 if "int" in tensor.dtype else 0.0,
        "declared": along("pypto.DYNAMIC", other="pypto.DYNAMIC"),
        "block": along(names["block"]),
        "valid": along(names["rows"]),
        "offsets": along(names["start"], fixed="0", other=0),
        "tile": [*[1] * (len(shape) - 2), *[8] * (len(shape) > 1), min(last, 512) if isinstance(last, int) else 8],
        "allocated": sized(named(tensor.shape, widths), lengths),
    }


def _wrapper_parameters(parameters: Sequence[GoldenParameter], block: str | None) -> list[str]:
    def source(parameter: GoldenParameter) -> str:
        kind = "torch.Tensor" if parameter.is_tensor else type(parameter.value).__name__
        if kind == "NoneType":
            return f"{parameter.name}=None"
        optional = " | None" if parameter.is_tensor and parameter.default else ""
        return f"{parameter.name}: {kind}{optional}" + (f" = {parameter.default}" if parameter.default else "")

    keywords = [source(parameter) for parameter in parameters if parameter.keyword_only]
    keywords += [f"{block}: int = {BLOCK_ROWS}"] if block else []
    positional = [source(parameter) for parameter in parameters if not parameter.keyword_only]
    return [*positional, "*", *keywords] if keywords else positional


def _bare(structure: str) -> str:
    """A tuple needs no brackets after `return`."""
    return structure[1:-1] if structure.startswith("(") and not structure.endswith(",)") else structure
