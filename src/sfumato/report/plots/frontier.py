"""Score against time, with a panel for each unit of time."""

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from matplotlib.transforms import Bbox

from sfumato.report.formats.text import clipped
from sfumato.report.plots.canvas import BLUE, DPI, INK, TEXT_WIDTH, canvas, export

PANEL_HEIGHT = 2.6  # inches
LINE = 8  # points
FAR = 1.6  # times the median score; a point beyond it is named at the edge, so that the others stay apart


class Point(NamedTuple):
    time: float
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
        for place, (axis, points) in enumerate(reversed(panels.items())):
            axes = figure.add_axes(
                (0.13, (place + 0.17) / len(panels), 0.85, 0.79 / len(panels)), xscale="log"
            )
            axes.set(xlabel=axis, ylabel=textwrap.fill(label, 30))
            _panel(axes, points)
        return export(figure, stem)


def _panel(axes: Axes, points: list[Point]) -> None:
    (time, scores), best = np.array([point[:2] for point in points]).T, on_frontier(points)
    near = scores <= FAR * np.median(scores)
    low, high = scores.min(), scores[near].max()
    margin = 0.12 * (high - low) or 0.05
    top, first, end = high + 1.5 * margin, time[near].min() / 2, time.max() * 2.5
    axes.set(xlim=(first / 1.3, end), ylim=(low - margin, high + 2.2 * margin))
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if end > 300 * first else (1, 3)))
    axes.xaxis.set(
        major_formatter=FuncFormatter(lambda value, _: f"{value:g}"), minor_formatter=NullFormatter()
    )
    places = {point: (max(point.time, first), min(point.score, top)) for point in points}
    steps = [*(places[point] for point in best if point.score <= top), (end, low)]
    axes.step(*zip(*steps, strict=True), where="post", color=BLUE, linewidth=1, alpha=0.5)
    dots = {point: axes.transData.transform(place) * 72 / DPI for point, place in places.items()}
    taken = [Bbox([dot - 2, dot + 2]) for dot in dots.values()]
    frame = Bbox(axes.bbox.get_points() * 72 / DPI)
    for point in sorted(points, key=lambda point: point.score):
        far, colour = bool(point.score > top), BLUE if point in best else INK
        name = clipped(point.name, 28) + f" ({point.score:.2f} at {point.time:.2g})" * far
        axes.plot(*places[point], "^" if far else "o", color=colour, markersize=4)
        taken.append(box := _free_box(dots[point], 4.4 * len(name), taken, frame))
        x, y = box.p0 - dots[point]
        offset, side = ((x, y + LINE / 2), "left") if x > 0 else ((x + box.width, y + LINE / 2), "right")
        style: dict[str, Any] = {"size": 7.5, "ha": side, "va": "center", "color": colour}
        axes.annotate(name, places[point], offset, textcoords="offset points", **style)


def _free_box(dot: np.ndarray, width: float, taken: list[Bbox], frame: Bbox) -> Bbox:
    """The nearest place for a name that lies in the frame and covers nothing. All is in points."""
    boxes = [
        Bbox.from_bounds(dot[0] + across, dot[1] + up - LINE / 2, width, LINE)
        for up in (6, -6, 0, 13, -13, 21, -21, 29)
        for across in (4, -4 - width)
    ]
    return min(boxes, key=lambda box: box.count_overlaps(taken) + 2 - frame.count_contains([box.p0, box.p1]))
