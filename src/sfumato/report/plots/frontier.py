"""Score against time, with a panel for each kind of hardware."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from sfumato.report.formats.text import clipped
from sfumato.report.plots.canvas import BLUE, DPI, INK, TEXT_WIDTH, canvas, export

PANEL_HEIGHT = 2.6  # inches
FAR = 1.6  # times the median score; a point beyond it is named at the edge, so that the others stay apart


class Point(NamedTuple):
    seconds: float
    score: float
    name: str


def on_frontier(points: Sequence[Point]) -> list[Point]:
    """Those that no faster point equals or beats, fastest first."""
    best: list[Point] = []
    for point in sorted(points):
        best += [point] * (not best or point.score < best[-1].score)
    return best


def draw(panels: dict[str, list[Point]], label: str, stem: str) -> dict[str, bytes]:
    with canvas(TEXT_WIDTH, PANEL_HEIGHT * len(panels)) as figure:
        for place, (hardware, points) in enumerate(reversed(panels.items())):
            axes = figure.add_axes(
                (0.12, (place + 0.17) / len(panels), 0.86, 0.79 / len(panels)), xscale="log"
            )
            axes.set(xlabel=f"seconds for a split, on {clipped(hardware, 50)}", ylabel=label)
            _panel(axes, points)
        return export(figure, stem)


def _panel(axes: Axes, points: list[Point]) -> None:
    (seconds, scores), best = np.array([point[:2] for point in points]).T, on_frontier(points)
    low, high = scores.min(), scores[scores <= FAR * np.median(scores)].max()
    margin = 0.12 * (high - low) or 0.05
    top, (start, end) = high + 1.5 * margin, (seconds.min() / 1.6, seconds.max() * 5)
    axes.set(xlim=(start, end), ylim=(low - margin, high + 2 * margin))
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if end > 300 * start else (1, 3)))
    axes.xaxis.set(
        major_formatter=FuncFormatter(lambda value, _: f"{value:g}"), minor_formatter=NullFormatter()
    )
    steps = [(point.seconds, min(point.score, top)) for point in best] + [(end, low)]
    axes.step(*zip(*steps, strict=True), where="post", color=BLUE, linewidth=1, alpha=0.5)
    taken: list[np.ndarray] = []  # each name's left, right and middle height, in points
    for point in sorted(points, key=lambda point: point.score):
        far, colour = bool(point.score > top), BLUE if point in best else INK
        place, name = (
            (point.seconds, min(point.score, top)),
            clipped(point.name, 28) + f" ({point.score:.2f})" * far,
        )
        axes.plot(*place, "^" if far else "o", color=colour, markersize=4)
        x, y = axes.transData.transform(place) * 72 / DPI
        left = x + 4 if x + 4.6 * len(name) < 72 * TEXT_WIDTH else x - 4 - 4.4 * len(name)
        boxes = [
            np.array([left, left + 4.4 * len(name), y + shift]) for shift in (4, -5, 12, -13, 20, -21, 28)
        ]
        free = (
            b for b in boxes if not any(b[0] < t[1] and t[0] < b[1] and abs(b[2] - t[2]) < 8 for t in taken)
        )
        taken.append(box := next(free, boxes[0]))
        axes.annotate(
            name,
            place,
            (left - x, box[2] - y),
            textcoords="offset points",
            size=7.5,
            va="center",
            color=colour,
        )
