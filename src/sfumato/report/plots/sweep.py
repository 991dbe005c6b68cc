"""A score against the value of one setting, with a panel for each dataset."""

import math
from typing import Any

import numpy as np
from matplotlib.ticker import NullLocator

from sfumato.report.comparisons import Estimate
from sfumato.report.formats.text import clipped
from sfumato.report.plots.canvas import TEXT_WIDTH, canvas, export

COLUMNS = 3
Curves = dict[str, dict[str, dict[float, Estimate]]]  # by dataset, method and the setting's value


def draw(curves: Curves, setting: str, label: str, stem: str) -> dict[str, bytes]:
    columns, rows = min(COLUMNS, len(curves)), math.ceil(len(curves) / COLUMNS)
    methods = list(dict.fromkeys(method for own in curves.values() for method in own))
    with canvas(TEXT_WIDTH, 1.8 * rows + 0.5) as figure:
        figure.set_layout_engine("constrained")
        keys: dict[str, Any] = {}
        for place, (dataset, own) in enumerate(curves.items()):
            axes = figure.add_subplot(
                rows, columns, place + 1, xlabel=setting, ylabel="" if place % columns else label
            )
            for method, points in own.items():
                x, y, errors = np.array(sorted((value, at.mean, at.se) for value, at in points.items())).T
                keys[method] = axes.errorbar(
                    x, y, errors, color=f"C{methods.index(method)}", marker="o", markersize=3
                )
            axes.set_xscale("log" if x[-1] >= 10 * x[0] > 0 else "linear")
            ticks = x[:: 1 + len(x) // 5]
            axes.set_xticks(ticks, [f"{value:g}" for value in ticks])
            axes.xaxis.set_minor_locator(NullLocator())
            axes.set_title(clipped(dataset, 22), size=9)
        figure.legend(
            keys.values(), [clipped(name, 30) for name in keys], loc="outside lower center", ncols=3
        )
        return export(figure, stem)
