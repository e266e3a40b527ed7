"""In a child process: one compared output, as it goes into the record."""

from collections.abc import Sequence

import torch

from pypto_op.records.reasons import Reason
from pypto_op.records.run import MAP_NOT_FINITE, LeafResult, finite
from pypto_op.worker.numerics import diagnosis
from pypto_op.worker.numerics.compare import Comparison, dtype_name
from pypto_op.worker.verification.outputs import Pair


def leaf_result(
    pair: Pair, comparison: Comparison, unwritten: torch.Tensor | None, blocks: diagnosis.Blocks, pairs: Sequence[Pair]
) -> LeafResult:
    """`unwritten` marks elements that still hold the poison; `pairs` are all the outputs of the case."""
    mismatch, clues = comparison.mismatch, diagnosis.diagnose(comparison, unwritten, blocks)
    if mismatch:
        for other in (other for other in pairs if other is not pair and other.expected.numel()):
            if Comparison(pair.actual, other.expected, comparison.rtol, comparison.atol).all_close:
                clues.append(Reason.of("swapped", output=other.name))
    elif unwritten is not None and unwritten.any():  # the poison happened to equal the golden
        mismatch = Reason.of("never_written", region=diagnosis.locate(unwritten.numpy(), blocks))
    worst = [each for each in comparison.worst(3) if unwritten is None or not unwritten[tuple(each[0])]]
    return LeafResult(
        name=pair.name,
        shape=list(pair.actual.shape),
        dtype=dtype_name(pair.actual),
        all_close=mismatch is None,
        rtol=comparison.rtol,
        atol=comparison.atol,
        elements=comparison.total_elements,
        wrong_elements=comparison.out_of_tolerance_count,
        max_abs_diff=finite(comparison.max_diff),
        max_rel_diff=finite(comparison.max_relative_diff),
        mismatch=mismatch,
        clues=clues,
        outliers=[Reason.of("outlier", index=list(at), actual=_plain(a), expected=_plain(b)) for at, a, b in worst],
        error_map=diagnosis.error_map(comparison, MAP_NOT_FINITE) if comparison.out_of_tolerance_count else [],
    )


def _plain(value: float | complex) -> float:
    return abs(value) if isinstance(value, complex) else value
