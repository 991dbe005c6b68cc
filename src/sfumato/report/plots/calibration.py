"""Calibration curves, a panel per dataset."""

import math
from itertools import cycle, product

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sfumato.report.catalogue import PLUS, SHIPPED
from sfumato.report.digits import number
from sfumato.report.formats.text import clipped
from sfumato.report.plots.canvas import canvas, export
from sfumato.report.scoreboard import Scoreboard
from sfumato.results.record import PIT_LEVELS

COLUMNS, KEYS_PER_LINE, NAME_WIDTH = 3, 4, 34
WIDTH, PANEL_HEIGHT, KEY_HEIGHT = 10.0, 2.3, 0.21  # inches


def draw(board: Scoreboard, stem: str) -> dict[str, bytes]:
    """The figure's files; none if there is no curve."""
    panels = {dataset: curves for dataset in board.datasets if (curves := mean_curves(board, dataset))}
    if not panels:
        return {}
    methods = [method for method in board.contenders if any(method in curves for curves in panels.values())]
    looks = _looks(methods)
    columns, rows = min(COLUMNS, len(panels)), math.ceil(len(panels) / COLUMNS)
    footer = 0.65 + KEY_HEIGHT * math.ceil(len(methods) / KEYS_PER_LINE)
    height = rows * PANEL_HEIGHT + footer + 0.3
    with canvas(WIDTH, height) as figure:
        grid = figure.add_gridspec(
            rows,
            columns,
            left=0.08,
            right=0.98,
            top=1 - 0.35 / height,
            bottom=footer / height,
            hspace=0.35,
            wspace=0.24,
        )
        for i, (dataset, curves) in enumerate(panels.items()):
            axes = figure.add_subplot(grid[i])
            _panel(axes, board.title(dataset), curves, looks)
            axes.set_xlabel("nominal level" if i + columns >= len(panels) else "")
            axes.set_ylabel("" if i % columns else "observed − nominal")
        keys = [Line2D([], [], **looks[method]) for method in methods]
        names = [clipped(board.title(method), NAME_WIDTH) for method in methods]
        figure.legend(keys, names, loc="lower center", ncols=KEYS_PER_LINE, handlelength=2.6)
        return export(figure, stem)


def mean_curves(board: Scoreboard, dataset: str) -> dict[str, np.ndarray]:
    """Each method's PIT curve minus the ideal one, averaged over its splits."""
    return {
        method: np.mean([row["pit_curve"] for row in board.runs[method, dataset].rows], axis=0) - PIT_LEVELS
        for method in board.scores(board.contenders, dataset, "calibration_error")
    }


def _looks(methods: list[str]) -> dict[str, dict]:
    """A line style for each method. wcrps-plus and the user's methods stand out."""
    styles = cycle(product(("-", "--", ":", "-."), map(colormaps["tab10"], range(10))))
    looks = {}
    for method in methods:
        dash, colour = ("-", "black") if method == PLUS else next(styles)
        width = 2.0 if method == PLUS or method not in SHIPPED else 1.0
        looks[method] = {"linestyle": dash, "color": colour, "linewidth": width}
    return looks


def _panel(axes: Axes, dataset: str, curves: dict[str, np.ndarray], looks: dict[str, dict]) -> None:
    axes.plot([0, 1], [0, 0], color="#8a8378", linewidth=0.7)
    for method, curve in curves.items():
        axes.plot(PIT_LEVELS, curve, **looks[method])
    reach = max(1, math.ceil(np.abs(list(curves.values())).max() / 0.02)) * 0.02
    axes.set(xlim=(0, 1), ylim=(-reach, reach))
    axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
    axes.set_yticks([-reach, 0, reach], [number(-reach, ".2f"), "0", number(reach, "+.2f")])
    axes.set_title(clipped(dataset, NAME_WIDTH), weight="bold", size=10, y=1)
