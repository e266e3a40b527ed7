"""From captured values to the records of a report."""

from pypto_op.files import shown
from pypto_op.records.drift import Compared, Drift, LoopIndex, ValueStatus
from pypto_op.worker.drift.alignment.placement import Placement
from pypto_op.worker.drift.difference import Difference, per_iteration
from pypto_op.worker.drift.values import Captured


def drift(value: Captured, problem: str) -> Drift:
    loops = [LoopIndex(each.index_name, each.index_value, each.number, each.loop.line) for each in value.passes]
    return Drift(value.name, value.site.line, value.iteration, shown(value.site.file), loops, problem)


def compared(
    placement: Placement, differences: dict[Captured, Difference], status: ValueStatus, onset: Captured | None
) -> Compared:
    shown_value = onset or next(iter(placement.spots))
    per_iter = per_iteration((value.iteration or 0, differences[value]) for value in placement.spots)
    first_wrong = onset.iteration if onset else None
    is_output = bool(shown_value.write and shown_value.write.address)
    return Compared(shown_value.name, shown_value.site.line, status, first_wrong, str(placement), per_iter, is_output)
