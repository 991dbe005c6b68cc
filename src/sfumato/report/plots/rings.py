"""The paraboloid's samples, over the circles that they should lie on."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from sfumato.report.plots.canvas import canvas, export
from sfumato.results.figures import FigureResult

PANELS = {"crps": "CRPS", "wcrps": "WCRPS", "mdn-10": "MDN-10", "mdn-100": "MDN-100"}
COLUMNS = 4


def panels(result: FigureResult, stem: str) -> dict[str, bytes]:
    """Each model at input 1."""
    rings = [
        (
            f"{title}, radial error {result.scores[name]['radial_error']:.3f}",
            1.0,
            result.arrays[f"panel-{name}"],
        )
        for name, title in PANELS.items()
    ]
    return _sheet(rings, reach=1.35, inches=2.5, stem=stem)


def grid(result: FigureResult, stem: str) -> dict[str, bytes]:
    """WCRPS at sixteen radii, all to one scale."""
    radii = result.arrays["radii"]
    rings = [(f"radius {r:g}", r, points) for r, points in zip(radii, result.arrays["grid"], strict=True)]
    return _sheet(rings, reach=1.12 * radii.max(), inches=1.6, stem=stem)


def _sheet(
    rings: list[tuple[str, float, np.ndarray]], reach: float, inches: float, stem: str
) -> dict[str, bytes]:
    """Titled cells that show `reach` around their centre. One set of axes for all is much quicker to draw."""
    rows, tall = len(rings) // COLUMNS, 1.1  # a cell is 1 wide
    with canvas(COLUMNS * inches, rows * tall * inches) as figure:
        axes: Axes = figure.add_axes((0, 0, 1, 1), xlim=(0, COLUMNS), ylim=(-rows * tall, 0))
        axes.set_axis_off()
        dots = []
        for index, (title, radius, points) in enumerate(rings):
            line, column = divmod(index, COLUMNS)
            x, y = column + 0.5, 0.5 - (line + 1) * tall
            axes.text(x, y + 0.5, title, ha="center", size=10)
            axes.add_artist(Circle((x, y), radius / reach / 2, fill=False, color="#d8d2c6", linewidth=3))
            dots.append(points[np.abs(points).max(1) < reach] / reach / 2 + (x, y))
        axes.plot(
            *np.concatenate(dots).T, ".", color="#14609e", markersize=1.6, markeredgewidth=0, rasterized=True
        )
        return export(figure, stem)
