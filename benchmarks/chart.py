"""Draws CPU per event and memory per Pod as an SVG bar chart."""

from html import escape

from benchmarks import plan
from benchmarks.report import number
from benchmarks.results import Measure, Results
from benchmarks.subjects.catalog import SUBJECTS
from benchmarks.targets import UNITS

PANELS = (("CPU per event", "event", "µs"), ("Resident memory per Pod", "resident", "kB"))
COLOURS = {"ours": "#1a7f64", "go": "#4f7fb8", "python": "#9aa0a6"}
LABEL_WIDTH, PANEL_WIDTH, BAR_WIDTH, ROW_HEIGHT, TOP = 230, 320, 240, 26, 44


def svg(results: Results) -> str:
    """One row for each subject that was measured, the cheapest first, on linear scales."""
    medians = {
        measure: {
            name: spread.median
            for name in plan.FAST + plan.SLOW
            if (spread := results.spread(Measure("churn", name, measure)))
        }
        for _, measure, _ in PANELS
    }
    names = sorted(medians["event"], key=medians["event"].__getitem__)
    width, height = LABEL_WIDTH + PANEL_WIDTH * len(PANELS), TOP + ROW_HEIGHT * len(names) + 10
    shapes = [f'<rect width="{width}" height="{height}" fill="#fff"/>']
    for row, name in enumerate(names):
        y = TOP + row * ROW_HEIGHT + 14
        shapes.append(_text(LABEL_WIDTH - 10, y, SUBJECTS[name].label, 'text-anchor="end"'))
    for panel, (title, measure, unit) in enumerate(PANELS):
        x, largest = LABEL_WIDTH + panel * PANEL_WIDTH, max([1, *medians[measure].values()])
        shapes.append(_text(x, 26, f"{title} (less is better)", 'font-weight="bold"'))
        for row, name in enumerate(names):
            value, y = medians[measure][name], TOP + row * ROW_HEIGHT
            length, colour = max(1, BAR_WIDTH * value / largest), COLOURS[SUBJECTS[name].runtime]
            shapes.append(
                f'<rect x="{x}" y="{y}" width="{length:.1f}" height="18" fill="{colour}"/>'
            )
            shapes.append(_text(x + length + 6, y + 14, f"{number(value / UNITS[unit])} {unit}"))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
        ' font-family="sans-serif" font-size="13" fill="#1f2328" role="img">'
        "<title>CPU per event and memory per Pod, informers beside its peers</title>"
    )
    return "\n".join([opening, *shapes, "</svg>\n"])


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'
