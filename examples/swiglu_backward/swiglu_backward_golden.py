"""The reference for swiglu_backward, in plain torch."""

import torch


def swiglu_backward_golden(dy: torch.Tensor, gate: torch.Tensor, up: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Autograd's gradients, so that no formula is written twice."""
    g, u = gate.float().requires_grad_(), up.float().requires_grad_()
    dgate, dup = torch.autograd.grad(torch.nn.functional.silu(g) * u, (g, u), dy.float())
    return dgate.to(gate.dtype), dup.to(up.dtype)
