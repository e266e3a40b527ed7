"""How well a golden's result can be computed at all, learnt by running it in float64."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from pypto_op.records.outcome import Site
from pypto_op.worker.checks.provenance import MOVES, Interceptor, users_line
from pypto_op.worker.numerics.compare import dtype_name

Golden = Callable[[dict[str, Any]], Any]

_NARROW = (torch.float32, torch.float16, torch.bfloat16)
_TO_NARROW = {"float", "half", "bfloat16"}
_16_BITS = _NARROW[1:]
_CASTS = {"to", "type", "type_as", "half", "bfloat16"}
_TO_INTEGER = {"to", "type", "int", "long", "short", "char", "byte"}
_ORDERINGS = {"argmax", "argmin", "argsort", "sort", "topk", "max", "min", "kthvalue", "median", "cummax", "cummin"}
_SEARCHES = {"searchsorted", "bucketize", "nonzero"}
_NUDGE_PAIRS = 2


class Float64(TorchFunctionMode):
    """Makes torch code compute in float64, whatever dtypes it names. With `keeps_casts`, one to 16 bits rounds."""

    def __init__(self, keeps_casts: bool) -> None:
        super().__init__()
        self.keeps_casts = keeps_casts
        self.picks_indices = False
        self.is_undefined = False  # a NaN or an infinity was made into an integer

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        cast = func(*args, **(kwargs or {})) if self.keeps_casts and name in _CASTS else None
        if torch.is_tensor(cast) and cast.dtype in _16_BITS:
            return cast.double()
        if name in _TO_NARROW:
            return args[0].double()
        args, kwargs = tree_map(_widened, (args, kwargs or {}))
        result = func(*args, **kwargs)
        self.picks_indices |= name in _SEARCHES
        if name in _ORDERINGS:
            self.picks_indices |= name.startswith("arg") or isinstance(result, tuple)
        if name in _TO_INTEGER and isinstance(result, torch.Tensor) and not result.is_floating_point():
            self.is_undefined |= not bool(args[0].double().isfinite().all())
        return result


@contextlib.contextmanager
def in_float64(keeps_casts: bool = False) -> Iterator[Float64]:
    default = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        with Float64(keeps_casts) as mode:
            yield mode
    finally:
        torch.set_default_dtype(default)


def widen(inputs: dict[str, Any]) -> dict[str, Any]:
    return dict(tree_map_only(torch.Tensor, lambda tensor: _widened(tensor).clone(), inputs))


@dataclass(frozen=True)
class Rounding:
    dtype: str
    site: Site | None
    is_cast: bool


def rounding_in(golden: Golden, inputs: dict[str, Any]) -> Rounding | None:
    """The first step that computes in 16 bits, or else the first cast to them that is used again."""
    computed: list[Rounding] = []
    casts: dict[int, tuple[torch.Tensor, Rounding]] = {}  # by id; holding the tensor keeps that unique
    used: list[Rounding] = []

    def watch(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        result, name = function(*args, **kwargs), function.overloadpacket.__name__.removesuffix("_")
        operands = [each for each in tree_leaves(args) if torch.is_tensor(each) and each.is_floating_point()]
        used.extend(casts[id(each)][1] for each in operands if id(each) in casts)
        if operands and torch.is_tensor(result) and result.dtype in _16_BITS and not function.is_view:
            rounding = Rounding(dtype_name(result), users_line(), name in MOVES)
            if name not in MOVES and not name.startswith("new_") and not name.endswith("_like"):
                computed.append(rounding)
            elif any(each.element_size() > 2 for each in operands):
                casts[id(result)] = result, rounding
        return result

    with Interceptor(watch), torch.no_grad():
        golden(tree_map_only(torch.Tensor, torch.clone, inputs))
    return next(iter(computed + used), None)


def in_full_precision(golden: Golden, inputs: dict[str, Any]) -> dict[str, torch.Tensor]:
    """Empty if the golden refuses float64."""
    with in_float64(), contextlib.suppress(Exception):
        return dict(golden(widen(inputs)))
    return {}


def is_undefined(golden: Golden, inputs: dict[str, Any]) -> bool:
    """Whether an integer result came from a NaN or an infinity, so that any value is as right as another."""
    with in_float64() as mode, contextlib.suppress(Exception):
        golden(widen(inputs))
    return mode.is_undefined


def noise(
    golden: Golden, inputs: dict[str, Any], expected: dict[str, torch.Tensor], nudge: str | None
) -> dict[str, torch.Tensor]:
    """By leaf, how far rounding moves each element: the golden's own error, and its response to nudged inputs.

    `golden` returns its leaves by name, like `expected`.
    `nudge` is "float32" or "input": the format by whose last bit the inputs move. Empty if float64 fails.
    """
    try:
        # A golden that only casts to 16 bits, and computes nothing in them, means that rounding.
        is_meant = (rounding := rounding_in(golden, inputs)) is not None and rounding.is_cast
        with in_float64(is_meant) as mode:
            exact = golden(widen(inputs))
        found = {name: _own_error(leaf, exact[name]) for name, leaf in expected.items()}
        for seed in range(_NUDGE_PAIRS if nudge else 0):
            for sign in (1, -1):
                nudged = _nudged(inputs, seed, sign, nudge == "input", mode.picks_indices)
                with in_float64(is_meant):
                    moved = golden(nudged)
                found = {name: so_far.maximum(_distance(moved[name], exact[name])) for name, so_far in found.items()}
    except Exception:  # a golden may refuse float64; it is then judged with no leniency
        return {}
    if mode.picks_indices:  # among tied elements any index is right, however far from the golden's
        is_index = {name: not leaf.is_floating_point() for name, leaf in expected.items()}
        found = {
            name: each.masked_fill(each > 0, torch.inf) if is_index[name] else each for name, each in found.items()
        }
    return found


def _nudged(inputs: dict[str, Any], seed: int, sign: int, by_own_step: bool, break_ties: bool) -> dict[str, Any]:
    generator = torch.Generator().manual_seed(seed)

    def nudge(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.dtype not in _NARROW:
            return tensor.clone()
        step = max(torch.finfo(tensor.dtype).eps if by_own_step else 0, 2 * torch.finfo(torch.float32).eps)
        change = sign * step * (2 * torch.rand(tensor.shape, generator=generator, dtype=torch.float64) - 1)
        return tensor.double() * (1 + change) + (change * 1e-30 if break_ties else 0)

    return dict(tree_map_only(torch.Tensor, nudge, inputs))


def _own_error(value: torch.Tensor, exact: Any) -> torch.Tensor:
    """The error beyond the one rounding that any result must have."""
    rounding = torch.finfo(value.dtype).eps / 2 * value.double().abs() if value.is_floating_point() else 0
    return (_distance(value, exact) - rounding).nan_to_num(0.0).clamp(min=0)


def _distance(first: Any, second: Any) -> torch.Tensor:
    return (torch.as_tensor(first).double() - torch.as_tensor(second).double()).abs().nan_to_num(0.0, 0.0)


def _widened(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.double() if value.dtype in _NARROW else value
    return torch.float64 if isinstance(value, torch.dtype) and value in _NARROW else value
