"""The demo's tables, and its plot of predicted against true densities."""

import numpy as np
import pandas as pd

from sfumato.datasets.dataset import Probe
from sfumato.report.catalogue import PAPER_METRICS, metric_info, title
from sfumato.report.plots.canvas import canvas, export
from sfumato.report.tables import markdown_table


def summary(scores: pd.DataFrame) -> str:
    return "\n".join(
        f"{metric_info(metric).title} (mean ± standard error; lower is better)\n\n"
        f"{markdown_table(scores, metric)}\n"
        for metric in PAPER_METRICS
    )


def draw_densities(probe: Probe, truth: np.ndarray, densities: dict[str, np.ndarray]) -> bytes:
    """A PNG with a row for each method and a column for each probed input. Densities are [P, G]."""
    with canvas(10, 1 + 1.15 * len(densities)) as figure:
        figure.set_layout_engine("constrained")
        panels = figure.subplots(len(densities), len(truth), sharex=True, sharey=True, squeeze=False)
        for row, (method, predicted) in zip(panels, densities.items(), strict=True):
            for axes, true_curve, curve in zip(row, truth, predicted, strict=True):
                axes.fill_between(probe.grid, true_curve, color="#d8d2c6", linewidth=0, label="true density")
                axes.plot(probe.grid, curve, color="#1f5f8b", linewidth=1.3, label="predicted density")
            row[0].set(ylabel=title(method), ylim=(0, 1.25 * truth.max()), yticks=[])
        for top, bottom, x in zip(panels[0], panels[-1], probe.X[:, 0], strict=True):
            top.set_title(f"x = {x:g}")
            bottom.set_xlabel("y")
        figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
        return export(figure, "densities")["densities.png"]
