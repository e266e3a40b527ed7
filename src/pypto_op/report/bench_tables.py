"""A benchmark as console text."""

from collections.abc import Mapping, Sequence

from pypto_op.files import shown
from pypto_op.records.benchmark import BenchReport, CaseReport, Entry, Point
from pypto_op.report.text import counted
from pypto_op.spec.chip_profile import ChipProfile

_REFUSALS = {"incomparable": "incomparable", "not_timed": "not timed"}
_ESTIMATES = "estimates from PyPTO's cost model, not measurements; good for ranking only"


def timing_lines(report: BenchReport) -> list[str]:
    if not report.cases:
        return []
    if report.timing_method == "device":
        method = f"measured on the NPU; median and quartiles of {report.repeats} synchronised calls"
        method += ", ranked by the kernels' own time" if has_kernel_times(report) else ", launch included"
    else:
        method = _ESTIMATES
    lines = [f"{report.op}: {method}"]
    for case in report.cases:
        shapes = ", ".join(f"{name} {shape}" for name, shape in case.input_shapes.items())
        lines += [f"  {case.id}: {shapes} {case.dtype}".rstrip(), *_entry_lines(case)]
    return lines + [f"{report.op}: note: {note}" for note in report.notes]


def trial_line(case_id: str, entry: Entry, defaults: Mapping[str, int]) -> str:
    changes = {name: size for name, size in entry.partition.items() if size != defaults.get(name)}
    outcome = _short_time(entry) if entry.status == "timed" else f"refused: {entry.reason}"
    return f"  {case_id}  {_sizes(changes) or 'the default sizes'}: {outcome}"


def tuning_lines(report: BenchReport) -> list[str]:
    lines = []
    for case in (case for case in report.cases if case.winner):
        own, best = case.entries[0], next(entry for entry in case.entries if entry.partition == case.winner)
        refused = sum(entry.status != "timed" for entry in case.entries)
        gain = "as before" if best is own else f"down from {_short_time(own)}"
        lines.append(f"{report.op}: {case.id}: the best of {counted(len(case.entries), 'trial')} ({refused} refused)")
        lines.append(f"  {_sizes(case.winner)}: {_short_time(best)}, {gain}")
    if lines and report.timing_method != "device":
        lines.append(f"{report.op}: {_ESTIMATES}")
    return lines + [f"{report.op}: note: {note}" for note in report.notes]


def _sizes(partition: Mapping[str, int]) -> str:
    return " ".join(f"{name}={size}" for name, size in partition.items())


def _short_time(entry: Entry) -> str:
    source = "on the device" if entry.samples else "estimated"
    return f"{entry.kernel_microseconds or entry.microseconds:,.2f} us {source}"


def efficiency_lines(report: BenchReport, profile: ChipProfile, points: Sequence[Point]) -> list[str]:
    measured = "the kernels' measured times" if has_kernel_times(report) else "measured times of whole calls"
    basis = measured if report.timing_method == "device" else "estimates, so it is an estimate too"
    rows = [
        [
            point.case.id,
            point.entry.name,
            f"{point.tflops:.3g} TFLOP/s",
            f"{point.tflops / point.intensity * 1000:,.1f} GB/s",
            f"{point.efficiency * 100:.3g}% of the {point.bound} roof",
        ]
        for point in points
    ]
    lines = [f"{report.op}: efficiency on {profile.name}, from {basis}", *(f"  {row}" for row in _aligned(rows))]
    if any(point.efficiency > 1 for point in points):
        lines.append("  above 100%: the data came from a cache, or the formulas or the profile are wrong")
    return lines


def has_kernel_times(report: BenchReport) -> bool:
    return any(case.entries[0].kernel_microseconds for case in report.cases)


def _entry_lines(case: CaseReport) -> list[str]:
    entries = sorted(case.entries, key=lambda entry: entry.rank or len(case.entries) + 1)
    rows = _aligned([_cells(entry, is_alone=len(entries) == 1) for entry in entries])
    lines = []
    for entry, row in zip(entries, rows, strict=True):
        files = [("trace", trace) for trace in entry.traces] + ([("log", entry.log)] if entry.log else [])
        lines += [f"    {row}", *(f"        {kind}: {shown(path)}" for kind, path in files)]
    return lines


def _cells(entry: Entry, is_alone: bool) -> list[str]:
    is_default = entry.role == "operator" and entry.partition and not is_alone
    first = [
        "" if is_alone else f"{entry.rank}." if entry.rank else "-",
        entry.name + (" (default)" if is_default else ""),
    ]
    if entry.status != "timed":
        return [*first, f"{_REFUSALS[entry.status]}: {entry.reason}"]
    spread = f" ({entry.quartiles[0]:,.1f} to {entry.quartiles[1]:,.1f})" if entry.quartiles else ""
    time = f"{entry.microseconds:,.2f} us{spread if entry.samples else ' estimated'}"
    if entry.kernel_microseconds:
        time = f"{entry.kernel_microseconds:,.2f} us on the device; whole call {time}"
    ratio = f"{entry.ratio:.3g}x the operator's time" if entry.ratio and entry.role != "operator" else ""
    kernels = ", ".join(dict.fromkeys(entry.kernels))
    return [*first, time, ratio, f"kernel: {kernels}" if kernels else ""]


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """A row's last cell may be as long as it likes, and an empty column takes no room."""
    widths = [max((len(row[n]) for row in rows if n < len(row) - 1), default=0) for n in range(max(map(len, rows)))]
    padded = [[cell.ljust(width) for cell, width in zip(row, widths, strict=False)] for row in rows]
    return ["  ".join(filter(None, row)).rstrip() for row in padded]
