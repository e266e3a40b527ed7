"""PyPTO's dtypes as torch's."""

from typing import Any

import torch

_NAMES = {
    "DT_FP32": "float32",
    "DT_FP16": "float16",
    "DT_BF16": "bfloat16",
    "DT_FP8E4M3": "float8_e4m3fn",
    "DT_FP8E5M2": "float8_e5m2",
    "DT_FP8E8M0": "float8_e8m0fnu",
    "DT_BOOL": "bool",
    **{f"DT_{kind.upper()}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
}


def torch_dtype(dtype: Any) -> torch.dtype | None:
    """None for those that torch lacks, such as DT_HF8 and the packed ones."""
    return getattr(torch, _NAMES.get(dtype.name, ""), None)


def pypto_name(dtype: torch.dtype) -> str:
    return next(name for name, own in _NAMES.items() if getattr(torch, own, None) == dtype)
