"""A roofline plot of a saved benchmark."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pypto_op.records.benchmark import BenchReport, Point
from pypto_op.report.bench_tables import has_kernel_times
from pypto_op.report.saving import SIGNATURES
from pypto_op.spec.chip_profile import ChipProfile

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MARKERS = "osD^vP*Xph"


def draw(roofline: tuple[BenchReport, ChipProfile, Sequence[Point]], image_format: str) -> bytes:
    import matplotlib
    from matplotlib.figure import Figure

    report, profile, points = roofline
    with matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none", "font.size": 9}):
        figure = Figure(figsize=(9, 5), dpi=150, layout="constrained")
        axes = figure.subplots()
        axes.set(xscale="log", yscale="log", xlabel="operations a byte", ylabel="TFLOP/s")
        _draw_roofs(axes, profile, points)
        _draw_points(axes, points)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
        axes.grid(color="0.9")
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_title(f"{report.op} on {profile.name}\n{_caption(report)}", loc="left")
        figure.supxlabel(f"Roofs: {profile.source or 'from the profile that was given'}", fontsize=7, color="0.4")
        image = io.BytesIO()
        figure.savefig(image, format=image_format, metadata={"Title": SIGNATURES["roofline"]})
    return image.getvalue()


def _caption(report: BenchReport) -> str:
    if report.timing_method == "cost_model":
        return "ESTIMATED by PyPTO's cost model, not measured: good for ranking only"
    timed = "a call's kernels on the device" if has_kernel_times(report) else "a whole call, launch included"
    return f"Measured on an NPU: median time of {timed}"


def _draw_roofs(axes: "Axes", profile: ChipProfile, points: Sequence[Point]) -> None:
    bandwidth = profile.memory_gb_per_s / 1000
    peaks = {point.peak_tflops: f"{point.case.unit}, {point.case.dtype}" for point in points}
    landmarks = [*(point.intensity for point in points), *(peak / bandwidth for peak in peaks)]
    left, right = min(landmarks) / 5, max(landmarks) * 10
    for peak, title in peaks.items():
        axes.plot([left, peak / bandwidth, right], [left * bandwidth, peak, peak], color="0.2")
        label = f"{title}: {peak:g} TFLOP/s"
        axes.annotate(label, (right, peak), (-2, 3), textcoords="offset points", ha="right", va="bottom")
    label = f"memory: {profile.memory_gb_per_s:g} GB/s"
    axes.annotate(label, (left, left * bandwidth), (8, -2), textcoords="offset points", va="top")
    heights = [left * bandwidth, *peaks, *(point.tflops for point in points)]
    axes.set(xlim=(left, right), ylim=(min(heights) / 3, max(heights) * 3))


def _draw_points(axes: "Axes", points: Sequence[Point]) -> None:
    """A colour for each case, and a marker for each candidate."""
    cases = list(dict.fromkeys(point.case.id for point in points))
    names = list(dict.fromkeys(point.entry.name for point in points))
    colours = {case: f"C{number}" for number, case in enumerate(cases)}
    markers = {name: _MARKERS[number % len(_MARKERS)] for number, name in enumerate(names)}
    for point in points:
        colour = colours[point.case.id]
        fill = colour if point.entry.role == "operator" else "none"
        axes.plot(point.intensity, point.tflops, markers[point.entry.name], color=colour, markerfacecolor=fill)
    own = {
        point.case.id: f": {point.efficiency * 100:.3g}% of the roof"
        for point in points
        if point.entry.role == "operator"
    }
    keys = [(case + own.get(case, ""), "o", colour, colour) for case, colour in colours.items()]
    if len(names) > 1:
        keys += [(name, markers[name], "0.3", "none" if number else "0.3") for number, name in enumerate(names)]
    handles = [axes.plot([], [], marker, color=edge, markerfacecolor=fill)[0] for _, marker, edge, fill in keys]
    axes.legend(handles, [key[0] for key in keys], loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
