"""The fused operators of torch_npu's that PyPTO's own tests take as their reference, by the formulas in its manual."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_QUANTISED = {torch.qint8: torch.int8, torch.quint8: torch.uint8, torch.qint32: torch.int32}


def npu_rms_norm(input: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    wide = input.float()
    rstd = torch.rsqrt(wide.square().mean(tuple(range(-gamma.dim(), 0)), keepdim=True) + epsilon)
    return (wide * rstd * gamma.float()).to(input.dtype), rstd


def npu_swiglu(input: Tensor, dim: int = -1) -> Tensor:
    gate, up = input.float().chunk(2, dim)
    return (torch.nn.functional.silu(gate) * up).to(input.dtype)


def npu_rotary_mul(input: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str = "half") -> Tensor:
    wide = input.float()
    first, second = wide.chunk(2, -1)
    rotated = {
        "half": lambda: torch.cat([-second, first], -1),
        "interleave": lambda: torch.stack([-wide[..., 1::2], wide[..., ::2]], -1).flatten(-2),
    }[rotary_mode]()
    return (wide * r1.float() + rotated * r2.float()).to(input.dtype)


def npu_quantize(
    input: Tensor, scales: Tensor, zero_points: Tensor | None, dtype: torch.dtype, axis: int = 1, div_mode: bool = True
) -> Tensor:
    def along_axis(values: Tensor) -> Tensor:
        return (
            values.float().reshape(-1, *[1] * (input.dim() - 1 - axis % input.dim())) if values.dim() == 1 else values
        )

    scaled = input.float() / along_axis(scales) if div_mode else input.float() * along_axis(scales)
    return _saturate(scaled if zero_points is None else scaled + along_axis(zero_points), _QUANTISED.get(dtype, dtype))


def npu_dynamic_quant(
    x: Tensor, *, smooth_scales: Tensor | None = None, dst_type: torch.dtype | None = None
) -> tuple[Tensor, Tensor]:
    dtype, wide = dst_type or torch.int8, x.float() if smooth_scales is None else x.float() * smooth_scales.float()
    scale = wide.abs().amax(-1) / _bounds(dtype).max
    return _saturate((wide / scale.unsqueeze(-1)).nan_to_num(0), dtype), scale


def npu_quant_matmul(
    x1: Tensor,
    x2: Tensor,
    scale: Tensor,
    *,
    offset: Tensor | None = None,
    pertoken_scale: Tensor | None = None,
    bias: Tensor | None = None,
    output_dtype: torch.dtype | None = None,
) -> Tensor:
    if x1.element_size() > 1 or not scale.is_floating_point():
        raise NotImplementedError("on the CPU, torch_npu.npu_quant_matmul takes no packed int4 and no packed scale")
    product = x1.double() @ x2.double()  # exact, as the int32 accumulator is
    if bias is not None and not bias.is_floating_point():
        product = product + bias
    if output_dtype == torch.int32:
        return product.int()
    result = product.float() * scale.float()
    if pertoken_scale is not None:
        result = result * pertoken_scale.float().unsqueeze(-1)
    for addend in (offset, bias):
        result = result + addend.float() if addend is not None and addend.is_floating_point() else result
    return _saturate(result, torch.int8) if output_dtype in (None, torch.int8) else result.to(output_dtype)


def _saturate(values: Tensor, dtype: torch.dtype) -> Tensor:
    rounded = values if dtype.is_floating_point else values.double().round()
    return rounded.clamp(_bounds(dtype).min, _bounds(dtype).max).to(dtype)


def _bounds(dtype: torch.dtype) -> torch.finfo | torch.iinfo:
    return torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)


def supported(refusal: Callable[[str], Callable[[], Any]]) -> dict[str, Callable[..., Any]]:
    """By name. `refusal` is for an option that ours lacks, so that none is ever ignored."""

    def checked(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            given = {name: value for name, value in kwargs.items() if value is not None or name == "zero_points"}
            for name in given.keys() - inspect.signature(function).parameters:
                refusal(f"torch_npu.{function.__name__}({name}=...)")()
            return function(*args, **given)

        return call

    functions = (npu_rms_norm, npu_swiglu, npu_rotary_mul, npu_quantize, npu_dynamic_quant, npu_quant_matmul)
    return {function.__name__: checked(function) for function in functions}
