"""The comparator and the tolerance policy, for users' own tests."""

from typing import Any

from pypto_op.report.sentences import sentence
from pypto_op.spec.fields import StatedTolerance
from pypto_op.worker.numerics.compare import as_tensor
from pypto_op.worker.numerics.diagnosis import diagnose
from pypto_op.worker.numerics.leaves import tensor_leaf_pairs
from pypto_op.worker.numerics.tolerance import Policy


def assert_close(actual: Any, expected: Any, *, rtol: float | None = None, atol: float | None = None) -> None:
    """Raise AssertionError unless `actual` matches `expected` as `verify` would judge it.

    Both are tensors, or tuples, lists and dicts of them. Shapes and dtypes must agree. A tolerance that is not given is
    sized to each dtype, and one that would pass zeros is tightened to the scale of `expected`.
    """
    __tracebackhide__ = True
    pairs = [(path, as_tensor(a).cpu(), as_tensor(b).cpu()) for path, a, b in tensor_leaf_pairs(actual, expected)]
    if not pairs:
        raise AssertionError("neither side holds a tensor, so nothing was compared")
    quantises = not all(wanted.is_floating_point() for *_, wanted in pairs)
    policy = Policy([StatedTolerance(rtol, atol)], quantises=quantises)
    lines = []
    for path, got, wanted in pairs:
        judgement = policy.judge(got, wanted)
        if mismatch := judgement.comparison.mismatch:
            lines.append(f"{path}: {sentence(mismatch)}")
            lines += [f"  {sentence(clue)}" for clue in diagnose(judgement.comparison, None, {})]
            lines += map(sentence, judgement.remarks_on(path))
    if lines:
        raise AssertionError("\n".join(lines))
