"""Following differences along the kernel's data flow, to tell the origin of an error from its heirs and from decoys."""

import enum
from collections import defaultdict

from pypto_op.records.drift import ValueStatus
from pypto_op.worker.drift.alignment.series import Series
from pypto_op.worker.drift.difference import Difference
from pypto_op.worker.drift.values import Captured

_TOO_SMALL_TO_EXPLAIN = 1e-3  # of the outputs' error
_LARGE_ENOUGH_TO_EXPLAIN = 0.5
_GONE = 1 / 30  # of a difference, in the values that follow


class _Fate(enum.IntEnum):
    """What becomes of a difference."""

    UNUSED = 0
    ABSORBED = 1  # the values that are computed from it match again
    REACHES_OUTPUT = 2


class Blame:
    """`output_error` is the outputs' largest error, as in Difference: 0 if they match, None if it is not known."""

    def __init__(
        self,
        values: list[Captured],
        series: list[Series],
        differences: dict[Captured, Difference],
        output_error: float | None,
    ) -> None:
        self._values, self._differences, self._output_error = values, differences, output_error
        self._series = {value: each for each in series for value in each.values}
        self._wrong = {value for value, difference in differences.items() if self._counts(difference)}
        self._children: dict[Captured, list[Captured]] = defaultdict(list)
        for value in values:
            for parent in value.parents:
                self._children[parent].append(value)
        self._fates: dict[Captured, _Fate] = {}
        for value in reversed(values):
            self._fates[value] = self._fate(value)
        self._harmful = self._find_harmful()
        self._tainted: set[Captured] = set()
        for value in values:
            if any(parent in self._harmful or parent in self._tainted for parent in value.parents):
                self._tainted.add(value)

    def origin(self) -> Captured | None:
        """The first value whose error reaches an output, or the start of the run of errors that it ends."""
        first = next((value for value in self._values if value in self._harmful), None)
        return first and self.onset(self._series[first])

    def onset(self, series: Series) -> Captured | None:
        compared = [value for value in series.values if value in self._differences]
        at = next((at for at, value in enumerate(compared) if value in self._harmful), None)
        if at is None:
            return next((value for value in compared if value in self._wrong), None)
        while at and compared[at - 1] in self._wrong:
            at -= 1
        return compared[at]

    def status(self, series: Series) -> ValueStatus:
        wrong = [value for value in series.values if value in self._wrong]
        if first := next((value for value in wrong if value in self._harmful), None):
            return "inherits" if first in self._tainted else "drifts"
        if wrong and wrong[0] in self._tainted:
            return "inherits"
        is_close = not any(self._differences[value].problem for value in series.values if value in self._differences)
        return "matches" if is_close and not wrong else "differs"

    def _counts(self, difference: Difference) -> bool:
        """The tolerance was sized for the outputs, so a value is also weighed against their error."""
        if not self._output_error:
            return bool(difference.problem)
        share = _TOO_SMALL_TO_EXPLAIN if difference.problem else _LARGE_ENOUGH_TO_EXPLAIN
        return difference.error >= share * self._output_error

    def _fate(self, value: Captured) -> _Fate:
        is_output = bool(value.write and value.write.address is not None)
        if is_output or (self._output_error is None and not self._children[value]):
            return _Fate.REACHES_OUTPUT
        fates = (_Fate.ABSORBED if self._matches(child) else self._fates[child] for child in self._children[value])
        return max(fates, default=_Fate.UNUSED)

    def _matches(self, value: Captured) -> bool:
        return value in self._differences and value not in self._wrong

    def _find_harmful(self) -> set[Captured]:
        harmful: set[Captured] = set()
        decoys, guilty = set(), set()
        for value in self._values if self._output_error != 0 else ():
            series = self._series.get(value)
            if value not in self._wrong or series in decoys:
                continue
            if self._fates[value] is _Fate.REACHES_OUTPUT:
                harmful.add(value)
                guilty.add(series)
            elif series not in guilty and self._means_something_else(value):
                decoys.add(series)
        return harmful

    def _means_something_else(self, value: Captured) -> bool:
        """Whether a difference vanishes, and not just because the value was multiplied by a state of zeros."""
        error = self._differences[value].error
        witnesses = [
            child
            for child in self._children[value]
            if all(parent is value or parent.tensor.any() for parent in child.parents)
            and (self._differences[child].error < _GONE * error if self._matches(child) else self._fates[child])
        ]
        return self._fates[value] is _Fate.ABSORBED and bool(witnesses)
