"""Inputs that make the two sides of a subtraction nearly equal, found by Gauss-Newton steps through the golden."""

import ast
import contextlib
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import torch

from pypto_op.errors import UserError
from pypto_op.spec.cases import Cancellation
from pypto_op.spec.expressions import evaluate, parse
from pypto_op.spec.manifest import Manifest
from pypto_op.spec.tensors import TensorSpec
from pypto_op.worker.inputs.extremes import is_data
from pypto_op.worker.numerics.precision import Golden, in_float64, widen

Tensors = dict[str, torch.Tensor]

_NEWTON_STEPS = 30
_SOLVER_STEPS = 40
_ROUNDING_ROUNDS = 8
_REDUCTIONS = ("sum", "mean", "amax", "amin", "cumsum")
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    name: getattr(torch, name)
    for name in (*_REDUCTIONS, "exp", "log", "abs", "sqrt", "square", "pow", "matmul", "transpose")
} | {"T": torch.t, "mT": lambda tensor: tensor.mT, "float": lambda tensor: tensor, "double": lambda tensor: tensor}


def cancel(
    stress: Cancellation, golden: Golden, inputs: dict[str, Any], manifest: Manifest, where: str
) -> tuple[dict[str, Any], float]:
    """The new inputs, and the gap that they reach: max|A - B| / max(|A|, |B|), with the inputs in their own dtypes."""
    problem = _Problem(stress, golden, inputs, manifest, f"{where}: cancellation_stress")
    values = {name: inputs[name].double() for name in problem.targets}
    movable = {name: torch.ones_like(value, dtype=torch.bool) for name, value in values.items()}
    best, best_gap = values, problem.gap(values)
    for _ in range(_ROUNDING_ROUNDS):
        if best_gap <= stress.relative_gap:
            break
        values = problem.rounded(problem.solve(values, movable))
        if (gap := problem.gap(values)) < best_gap:
            best, best_gap = values, gap
        # Rounding reopened the gap. Fix the larger half, and close it again with the smaller, whose steps are finer.
        sizes = torch.cat([values[name][mask].abs() for name, mask in movable.items()])
        movable = {name: mask & (values[name].abs() <= sizes.median()) for name, mask in movable.items()}
    return {**inputs, **{name: value.to(inputs[name].dtype) for name, value in best.items()}}, best_gap


class _Problem:
    def __init__(
        self, stress: Cancellation, golden: Golden, inputs: dict[str, Any], manifest: Manifest, where: str
    ) -> None:
        self._golden, self._inputs, self._manifest, self._where = golden, inputs, manifest, where
        self._aim = stress.relative_gap / 2
        difference = parse(stress.expression, where)
        if not (isinstance(difference, ast.BinOp) and isinstance(difference.op, ast.Sub)):
            raise UserError(f"{where}: the expression must have the form A - B, not {stress.expression!r}")
        self._sides = ast.unparse(difference.left), ast.unparse(difference.right)
        data = [name for name, value in inputs.items() if is_data(name, value, manifest)]
        named = [stress.target] if isinstance(stress.target, str) else stress.target
        # The target is the input to adjust. Older files name the output, and then every input is adjusted.
        self.targets = [name for name in named if name in data] or data
        if not self.targets:
            raise UserError(f"{where}: the operator has no floating-point input to adjust")

    def gap(self, values: Tensors) -> float:
        a, b = self._evaluate(values)
        return float(((a - b).abs().max() / torch.maximum(a.abs().max(), b.abs().max())).nan_to_num(1.0).detach())

    def rounded(self, values: Tensors) -> Tensors:
        return {name: value.to(self._inputs[name].dtype).double() for name, value in values.items()}

    def solve(self, values: Tensors, movable: Tensors) -> Tensors:
        previous = torch.inf
        for _ in range(_NEWTON_STEPS):
            free = {name: value.clone().requires_grad_() for name, value in values.items()}
            a, b = self._evaluate(free)
            residual = a - b * (1 - self._aim)
            size = float(residual.detach().abs().max())
            if not size < previous or size <= self._aim / 10 * float(b.detach().abs().max()):
                break
            if not residual.requires_grad:
                raise UserError(f"{self._where}: no gradient leads from {', '.join(values)} to the expression")
            previous = size if size < previous / 1.01 else 0  # after a step that gained so little, take only one more
            steps = _smallest_step(residual, list(free.values()), list(movable.values()))
            values = {
                name: self._in_range(name, value - step)
                for (name, value), step in zip(values.items(), steps, strict=True)
            }
        return values

    def _in_range(self, name: str, value: torch.Tensor) -> torch.Tensor:
        bounds = self._manifest.inputs.get(name, TensorSpec()).bounds()
        return value.clamp(*bounds) if bounds else value

    def _evaluate(self, values: Tensors) -> tuple[torch.Tensor, torch.Tensor]:
        inputs = {**widen(self._inputs), **values}
        with in_float64():
            with _variables() as found:
                self._golden({name: value.clone() if name in values else value for name, value in inputs.items()})
            a, b = (torch.as_tensor(evaluate(side, found | inputs, self._where, _FUNCTIONS)) for side in self._sides)
        return a, b


def _smallest_step(residual: torch.Tensor, free: list[torch.Tensor], movable: list[torch.Tensor]) -> list[torch.Tensor]:
    """The least change that zeroes the linearised residual: conjugate gradients on J J^T."""
    dual = torch.zeros_like(residual, requires_grad=True)
    pulled = torch.autograd.grad(residual, free, dual, create_graph=True, allow_unused=True, materialize_grads=True)

    def pull(vector: torch.Tensor) -> list[torch.Tensor]:
        grads = torch.autograd.grad(
            residual, free, vector, retain_graph=True, allow_unused=True, materialize_grads=True
        )
        return [grad * mask for grad, mask in zip(grads, movable, strict=True)]

    def push(steps: list[torch.Tensor]) -> torch.Tensor:
        product = sum((each * step).sum() for each, step in zip(pulled, steps, strict=True))
        return torch.autograd.grad(torch.as_tensor(product), dual, retain_graph=True)[0]

    remainder = direction = residual.detach()
    solution = torch.zeros_like(remainder)
    start = norm = remainder.square().sum()
    for _ in range(_SOLVER_STEPS):
        image = push(pull(direction))
        curvature = (direction * image).sum()
        if norm <= start * 1e-20 or curvature <= direction.square().sum() * 1e-24:
            break
        solution = solution + norm / curvature * direction
        remainder = remainder - norm / curvature * image
        previous, norm = norm, remainder.square().sum()
        direction = remainder + norm / previous * direction
    return pull(solution)


@contextlib.contextmanager
def _variables() -> Iterator[dict[str, Any]]:
    """The last values of the local variables of the golden and of its helpers."""
    found: dict[str, Any] = {}

    def on_return(frame: FrameType, event: str, _: Any) -> None:
        if event == "return" and not frame.f_globals.get("__name__", "").startswith(("torch", "pypto_op", "inspect")):
            found.update(
                {name: value for name, value in frame.f_locals.items() if isinstance(value, torch.Tensor | float | int)}
            )

    before = sys.getprofile()
    sys.setprofile(on_return)
    try:
        yield found
    finally:
        sys.setprofile(before)
