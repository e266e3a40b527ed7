"""Values for memory that nobody has written, chosen so that they cannot pass for a result."""

import torch

UNINITIALISED = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}
UNINITIALISED_IN_A_FORMAT = {"empty_with_format", "unsafe_empty_with_format"}  # torch_npu's

_INTEGER_OF_SIZE = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
# NaNs with a payload that no computation makes by itself.
_NAN_BITS = {
    torch.float16: 0x7E5A,
    torch.bfloat16: 0x7FDA,
    torch.float32: 0x7FDA5A5A,
    torch.float64: 0x7FFA5A5A5A5A5A5A,
}
_FP8_NAN = 0x7F


def fill(tensor: torch.Tensor, other: bool = False) -> None:
    """Any integer could be a right answer, so a second run uses the `other` poison, and the two must agree."""
    if tensor.is_complex():
        tensor.fill_(complex("nan+nanj"))
    elif tensor.dtype == torch.bool:
        tensor.fill_(not other)
    else:
        _bits(tensor).fill_(_pattern(tensor, other))


def copy_into(tensor: torch.Tensor, other: bool = False) -> None:
    """For a private format such as NZ, which cannot be viewed as integers."""
    plain = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")
    fill(plain, other)
    tensor.copy_(plain)


def find(tensor: torch.Tensor, other: bool = False) -> torch.Tensor:
    """Where `tensor` holds the poison."""
    if tensor.is_complex():
        return tensor.isnan()
    if tensor.dtype == torch.bool:
        return tensor != other
    return _bits(tensor) == _pattern(tensor, other)


def is_exact(dtype: torch.dtype) -> bool:
    """Whether finding the poison proves that nothing was written."""
    return dtype in _NAN_BITS


def _bits(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.view(_INTEGER_OF_SIZE[tensor.element_size()])


def _pattern(tensor: torch.Tensor, other: bool) -> int:
    if tensor.is_floating_point():
        return _NAN_BITS.get(tensor.dtype, _FP8_NAN)
    return int.from_bytes((b"\x25" if other else b"\x5a") * tensor.element_size(), "little")
