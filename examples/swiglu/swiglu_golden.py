"""The reference for swiglu, in plain torch."""

import torch


def swiglu_golden(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    y = torch.nn.functional.silu(gate.float()) * up.float()
    return y.to(gate.dtype)
