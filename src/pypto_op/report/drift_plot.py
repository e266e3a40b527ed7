"""Error against iteration, one small panel for each value."""

import io
import math
from typing import TYPE_CHECKING

from pypto_op.records.drift import BisectReport, Compared
from pypto_op.report.saving import SIGNATURES

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_COLUMNS = 4
_COLOURS = {"matches": "#0072b2", "drifts": "#c1121f", "inherits": "#d98400", "differs": "#777777"}
_EXACT = 1e-10  # where a difference of zero is drawn on the logarithmic axis


def draw(report: BisectReport, image_format: str) -> bytes:
    from matplotlib.figure import Figure  # slow to import, and optional

    columns = min(max(len(report.values), 2), _COLUMNS)
    rows = max(math.ceil(len(report.values) / columns), 1)
    figure = Figure(figsize=(3.2 * columns, 1.9 * rows + 0.9), layout="constrained")
    differences = [each.max_abs_diff for value in report.values for each in value.per_iter if each.max_abs_diff]
    top = min(max(differences, default=1.0), 1e6) * 30
    for place, value in enumerate(report.values, start=1):
        _panel(figure.add_subplot(rows, columns, place), value, top)
    first = report.first_drift
    outcome = f"{first.name} drifts first, at line {first.line}" if first else report.status
    figure.suptitle(f"{report.target or report.op}, case {report.case}: {outcome}", parse_math=False)
    figure.supxlabel("iteration (filled: out of tolerance; triangle: not finite, or off the scale)", fontsize=9)
    figure.supylabel("largest absolute difference from the golden", fontsize=9)
    picture = io.BytesIO()
    figure.savefig(picture, format=image_format, dpi=110, metadata={"Creator": SIGNATURES["drift plot"]})
    return picture.getvalue()


def _panel(axes: "Axes", value: Compared, top: float) -> None:
    colour = _COLOURS[value.status]
    errors = [top if each.max_abs_diff is None else min(max(each.max_abs_diff, _EXACT), top) for each in value.per_iter]
    iterations = [each.iter for each in value.per_iter]
    axes.plot(iterations, errors, color=colour, linewidth=1.2)
    for is_close in (True, False):
        for marker in "o^":
            points = zip(value.per_iter, errors, strict=True)
            chosen = [
                (each.iter, y) for each, y in points if each.all_close == is_close and (y == top) == (marker == "^")
            ]
            face = "white" if is_close else colour
            axes.plot([x for x, _ in chosen], [y for _, y in chosen], marker, color=colour, mfc=face, ms=4)
    onset = "" if value.onset is None else f" from {value.onset}"
    weight = "bold" if value.status == "drifts" else "normal"
    axes.set_title(f"{value.name}:{value.line} {value.status}{onset}", color=colour, fontsize=9, fontweight=weight)
    axes.set(yscale="log", ylim=(_EXACT / 5, top * 5), xlim=(min(iterations) - 0.5, max(iterations) + 0.5))
    # Plain labels on a few fixed ticks take a fraction of the time of matplotlib's own.
    powers = range(round(math.log10(_EXACT)) + 1, math.ceil(math.log10(top)) + 1, 3)
    axes.set_yticks([10.0**power for power in powers], [f"1e{power}" for power in powers])
    axes.set_xticks(iterations[:: math.ceil(len(iterations) / 6)])
    axes.minorticks_off()
    axes.tick_params(labelsize=8)
    axes.grid(axis="y", color="#e6e6e6")
