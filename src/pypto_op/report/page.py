"""A run as one self-contained HTML page, with an error map for each failing output."""

import itertools
import math
from pathlib import Path

from pypto_op.records.run import MAP_NOT_FINITE, LeafResult, RunResult
from pypto_op.report.text import case_details, printable

_VERDICTS = {"pass": "Pass", "fail": "Wrong result", "error": "No verdict", "unchecked": "Values not checked"}
_SHADES = ("#fde293", "#fbb04e", "#f0713a", "#d23b3b", "#8f1d45")  # one for each power of ten past the tolerance
_NOT_FINITE_SHADE = "#4a3aa8"


def as_html(run: RunResult) -> str:
    import jinja2  # slow to import, and most runs write no page

    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    template = environment.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    shades = {"shades": _SHADES, "not_finite_shade": _NOT_FINITE_SHADE}
    helpers = {"details": case_details, "strips": _strips, "grid": _grid}
    return printable(template.render(run=run, verdicts=_VERDICTS, **shades, **helpers))


def _grid(leaf: LeafResult) -> tuple[int, int]:
    """The rows and columns that the map covers. Leading axes are stacked."""
    return math.prod(leaf.shape[:-1]), leaf.shape[-1] if leaf.shape else 1


def _strips(leaf: LeafResult) -> dict[str, str]:
    """For each colour, an SVG path of the runs of cells that have it."""
    paths: dict[str, str] = {}
    for y, row in enumerate(leaf.error_map):
        x = 0
        for shade, cells in itertools.groupby(map(_shade, row)):
            width = len(list(cells))
            if shade:
                paths[shade] = f"{paths.get(shade, '')}M{x} {y}h{width}v1h-{width}z"
            x += width
    return paths


def _shade(level: int) -> str | None:
    if level == MAP_NOT_FINITE:
        return _NOT_FINITE_SHADE
    return _SHADES[min(level, len(_SHADES)) - 1] if level else None
