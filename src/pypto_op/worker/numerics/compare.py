"""The one comparator."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch

from pypto_op.records.reasons import Reason
from pypto_op.report.sentences import sentence
from pypto_op.worker.numerics.differences import Block, compare_blocks

_STATISTICS = (
    *("all_close", "shape_match", "dtype_match", "total_elements", "matching_nan_count"),
    *("out_of_tolerance_count", "out_of_tolerance_ratio", "max_diff", "mean_diff", "std_diff"),
    *("max_out_of_tolerance_diff", "mean_out_of_tolerance_diff"),
)
_ON_DEMAND = (
    *("max_relative_diff", "tolerance_mask", "diff_tensor"),
    *("outlier_indices", "outlier_values1", "outlier_values2", "outlier_diffs", "outlier_relative_diffs"),
)


class Comparison(Mapping[str, Any]):
    """How `first` differs from `second`, which `rtol` scales. Whatever needs memory is computed when it is read."""

    def __init__(self, first: Any, second: Any, rtol: float, atol: float, slack: torch.Tensor | None = None) -> None:
        if not (rtol >= 0 and atol >= 0):
            raise ValueError(f"rtol and atol must be numbers that are not negative, not {rtol!r} and {atol!r}")
        self.first, self.second = as_tensor(first), as_tensor(second)
        self.rtol, self.atol, self._slack = rtol, atol, slack
        self.shape_match = self.first.shape == self.second.shape
        self.dtype_match = self.first.dtype == self.second.dtype
        self.total_elements = self.second.numel() if self.shape_match else max(self.first.numel(), self.second.numel())
        self.matching_nan_count = self.out_of_tolerance_count = 0
        self.max_diff = self.mean_diff = self.std_diff = 0.0
        self.max_out_of_tolerance_diff = self.mean_out_of_tolerance_diff = 0.0
        if self.shape_match:
            with np.errstate(all="ignore"):
                self._gather_statistics()
        else:
            self.out_of_tolerance_count = self.total_elements
            self.max_diff = self.mean_diff = self.max_out_of_tolerance_diff = self.mean_out_of_tolerance_diff = math.inf
        self.out_of_tolerance_ratio = self.out_of_tolerance_count / max(self.total_elements, 1)
        self.all_close = self.shape_match and self.dtype_match and self.out_of_tolerance_count == 0

    def __getitem__(self, key: str) -> Any:
        if key not in self:
            raise KeyError(key)
        return getattr(self, key)

    def __contains__(self, key: object) -> bool:
        return key in _STATISTICS or key in _ON_DEMAND

    def __iter__(self) -> Iterator[str]:
        return iter(_STATISTICS + _ON_DEMAND)

    def __len__(self) -> int:
        return len(_STATISTICS + _ON_DEMAND)

    def __bool__(self) -> bool:
        """Otherwise `assert detailed_tensor_compare(...)` could never fail."""
        return self.all_close

    def __repr__(self) -> str:
        return repr({key: self[key] for key in _STATISTICS})

    @cached_property
    def max_relative_diff(self) -> float:
        relative = (_relative(block.diff, block.magnitude).max() for block in self._blocks())
        return float(max(relative, default=0.0 if self.shape_match else math.inf))

    @cached_property
    def tolerance_mask(self) -> torch.Tensor | None:
        parts = [np.ones(len(block.diff), bool) if block.wrong is None else ~block.wrong for block in self._blocks()]
        return self._joined(parts, torch.bool)

    @cached_property
    def diff_tensor(self) -> torch.Tensor | None:
        is_single = self.second.is_floating_point() and self.second.element_size() <= 4
        return self._joined(
            [block.diff.copy() for block in self._blocks()], torch.float32 if is_single else torch.float64
        )

    @cached_property
    def outlier_indices(self) -> tuple[torch.Tensor, ...] | None:
        """One tensor an axis, worst first."""
        return None if self._outliers is None else self._unravel(self._outliers)

    @cached_property
    def outlier_values1(self) -> torch.Tensor | None:
        return self._at_outliers(self.first)

    @cached_property
    def outlier_values2(self) -> torch.Tensor | None:
        return self._at_outliers(self.second)

    @cached_property
    def outlier_diffs(self) -> torch.Tensor | None:
        return self._at_outliers(self.diff_tensor)

    @cached_property
    def outlier_relative_diffs(self) -> torch.Tensor | None:
        relative = [_relative(block.diff, block.magnitude) for block in self._blocks()]
        return self._at_outliers(self._joined(relative, torch.float64))

    def worst(self, count: int) -> list[tuple[tuple[int, ...], Any, Any]]:
        """The index and both values of the worst outliers, found without holding more than a block."""
        found: list[tuple[float, int]] = []
        start = 0
        for block in self._blocks() if self.out_of_tolerance_count and count > 0 else ():
            if block.wrong is not None and (len(found) < count or block.largest_diff > -found[-1][0]):
                places = np.flatnonzero(block.wrong)
                if len(places) > count:
                    places = places[np.argpartition(-block.diff[places], count)[:count]]
                found = sorted(found + [(-float(block.diff[place]), start + int(place)) for place in places])[:count]
            start += len(block.diff)
        indices = [tuple(map(int, np.unravel_index(flat, tuple(self.second.shape)))) for _, flat in found]
        return [(index, self.first[index].item(), self.second[index].item()) for index in indices]

    @property
    def mismatch(self) -> Reason | None:
        if not self.shape_match:
            return Reason.of("shapes_differ", actual=list(self.first.shape), expected=list(self.second.shape))
        if not self.dtype_match:
            return Reason.of("dtypes_differ", actual=dtype_name(self.first), expected=dtype_name(self.second))
        if self.all_close:
            return None
        largest, count = self.max_out_of_tolerance_diff, self.out_of_tolerance_count
        code = "values_not_finite" if math.isinf(largest) else "values_differ"
        return Reason.of(code, rtol=self.rtol, atol=self.atol, count=count, total=self.total_elements, largest=largest)

    def problem(self) -> str:
        """One line that says what is wrong; empty if nothing is."""
        return sentence(self.mismatch)

    def _blocks(self) -> Iterator[Block]:
        if self.shape_match:
            yield from compare_blocks(self.first, self.second, self.rtol, self.atol, self._slack)

    def _gather_statistics(self) -> None:
        seen, squares, wrong_sum = 0, 0.0, 0.0
        ones = np.ones(0, np.float32)
        for diff, wrong, _, largest, matching_nans in self._blocks():
            size = len(diff)
            ones = ones if len(ones) >= size else np.ones(size, diff.dtype)
            total = float(diff @ ones[:size])  # a dot product is several times quicker than a sum
            self.max_diff = max(self.max_diff, largest)
            self.matching_nan_count += matching_nans
            if wrong is not None:
                count = int(np.count_nonzero(wrong))
                outliers = diff if count == size else diff[wrong]
                self.out_of_tolerance_count += count
                wrong_sum += total if count == size else float(outliers.sum())
                worst = largest if count == size else float(outliers.max())
                self.max_out_of_tolerance_diff = max(self.max_out_of_tolerance_diff, worst)
            # Each block's spread about its own mean, then merged, so that nothing cancels.
            shift = total / size - self.mean_diff
            diff -= total / size
            squares += float(diff @ diff) + shift * shift * seen * size / (seen + size)
            self.mean_diff += shift * size / (seen + size)
            seen += size
        self.std_diff = math.sqrt(squares / (seen - 1)) if seen > 1 else 0.0
        self.mean_out_of_tolerance_diff = wrong_sum / max(self.out_of_tolerance_count, 1)
        if math.isinf(self.max_diff):
            self.mean_diff = self.std_diff = math.inf

    @cached_property
    def _outliers(self) -> torch.Tensor | None:
        if not self.out_of_tolerance_count or self.tolerance_mask is None or self.diff_tensor is None:
            return None
        places = (~self.tolerance_mask).reshape(-1).nonzero()[:, 0]
        return places[self.diff_tensor.reshape(-1)[places].argsort(descending=True, stable=True)]

    def _unravel(self, flat: torch.Tensor) -> tuple[torch.Tensor, ...]:
        shape = tuple(self.second.shape)
        return tuple(map(torch.from_numpy, np.unravel_index(flat.numpy(), shape))) if shape else ()

    def _at_outliers(self, values: torch.Tensor | None) -> torch.Tensor | None:
        return None if values is None or self._outliers is None else values.cpu().reshape(-1)[self._outliers]

    def _joined(self, parts: list[Any], dtype: torch.dtype) -> torch.Tensor | None:
        if not self.shape_match:
            return None
        return torch.from_numpy(np.concatenate(parts or [np.empty(0)])).to(dtype).reshape(self.second.shape)


def detailed_tensor_compare(
    tensor1: Any,
    tensor2: Any,
    tensor_name: str = "tensor",
    rtol: float = 1e-3,
    atol: float = 1e-3,
    verbose: bool = True,
    max_outliers_display: int = 20,
    *,
    name: str | None = None,
) -> Comparison:
    """Compare two tensors within atol + rtol * |tensor2|. A mismatch is reported in the result, never raised."""
    result = Comparison(tensor1, tensor2, rtol, atol)
    if verbose:
        nans = f", and {result.matching_nan_count:,} NaNs in the same places" if result.matching_nan_count else ""
        agreement = f"all {result.total_elements:,} elements match, the largest difference being {result.max_diff:.3g}"
        print(f"{name or tensor_name}: {result.problem() or agreement}{nans}")
        for index, first, second in result.worst(max_outliers_display):
            print(f"  {list(index)}: {first} against {second}")
    return result


def same_values(first: torch.Tensor, second: torch.Tensor) -> bool:
    """In shape and dtype too. Unlike in `torch.equal`, NaNs match."""
    return Comparison(first, second, 0, 0).all_close


def as_tensor(value: Any) -> torch.Tensor:
    if isinstance(value, torch.Tensor):
        return value.detach()
    array = np.array(value)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"cannot compare a {type(value).__name__}; give a tensor, an array or a number")
    return torch.from_numpy(array)


def dtype_name(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _relative(diff: Any, magnitude: Any) -> Any:
    return diff.astype(np.float64) / np.maximum(magnitude.astype(np.float64), 1e-12)
