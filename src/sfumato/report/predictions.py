"""Draws the distributions that a fitted model predicts for a few rows."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from sfumato.report.plots.canvas import canvas, export

COLUMNS = 3
BLUE, RED = "#2f6690", "#b5432e"


@dataclass(frozen=True)
class Panel:
    """One row's prediction for one target."""

    target: str
    row: int
    grid: np.ndarray
    density: np.ndarray
    median: float
    lower: float
    upper: float
    observed: float | None = None


def draw_predictions(panels: list[Panel], title: str, interval: str, kind: str) -> bytes:
    """A "png" or "pdf" file of the panels; `interval` names the shaded band."""
    columns = min(COLUMNS, len(panels))
    rows = -(-len(panels) // columns)
    with canvas(3.2 * COLUMNS, 2.2 * rows + 0.7) as figure:
        figure.set_layout_engine("constrained")
        for place, panel in enumerate(panels, start=1):
            _draw(figure.add_subplot(rows, columns, place), panel, interval)
        figure.suptitle(title)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
        return export(figure, "plot")[f"plot.{kind}"]


def _draw(axes: Axes, panel: Panel, interval: str) -> None:
    axes.plot(panel.grid, panel.density, color=BLUE, label="density")
    inside = (panel.grid >= panel.lower) & (panel.grid <= panel.upper)
    axes.fill_between(
        panel.grid, panel.density, where=inside.tolist(), color=BLUE, alpha=0.2, lw=0, label=interval
    )
    axes.axvline(panel.median, color=BLUE, linestyle=":", label="median")
    if panel.observed is not None:
        axes.axvline(panel.observed, color=RED, label="observed")
    axes.set(title=f"data row {panel.row}", xlabel=panel.target[:45], yticks=[], ylim=(0, None))
    axes.locator_params(axis="x", nbins=5)
    axes.spines["left"].set_visible(False)
