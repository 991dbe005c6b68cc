"""Every difference from the published tables, as a grid coloured by verdict."""

from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.patches import Patch, Rectangle

from sfumato.report.catalogue import metric_info
from sfumato.report.digits import number
from sfumato.report.plots.canvas import canvas, export
from sfumato.report.scoreboard import Scoreboard
from sfumato.report.verdicts import Verdict

COLOURS = {"better": "#8fc1e8", "reproduced": "#cfe5c8", "worse": "#f2a07e", "failed": "#c9c4bb"}
# Inches. Placing the panels by hand takes a fraction of the time of a layout engine.
CELL_WIDTH, CELL_HEIGHT, LEFT, TOP, BOTTOM = 0.9, 0.27, 0.85, 0.62, 0.5


def draw(board: Scoreboard, cells: list[Verdict], stem: str) -> dict[str, bytes]:
    metrics = list(dict.fromkeys(cell.metric for cell in cells))
    methods = [method for method in board.methods if any(cell.method == method for cell in cells)]
    datasets = list(dict.fromkeys(cell.dataset for cell in cells))
    across, down = CELL_WIDTH * len(methods), CELL_HEIGHT * len(datasets)
    width, height = max(6.5, LEFT + across + 0.2), len(metrics) * (TOP + down) + BOTTOM
    with canvas(width, height) as figure:
        for i, metric in enumerate(metrics, start=1):
            axes = figure.add_axes(
                (LEFT / width, 1 - i * (TOP + down) / height, across / width, down / height)
            )
            _frame(axes, metric, *([*map(board.title, names)] for names in (methods, datasets)))
            _tiles(axes, [cell for cell in cells if cell.metric == metric], methods, datasets)
        keys = [Patch(color=COLOURS[name], label=name) for name in COLOURS if name != "failed"]
        keys.append(Patch(facecolor="white", edgecolor="#8a8378", linewidth=2, label="outline: partial cell"))
        figure.legend(handles=keys, loc="lower center", ncols=len(keys))
        return export(figure, stem)


def _frame(axes: Axes, metric: str, methods: list[str], datasets: list[str]) -> None:
    axes.set(xlim=(-0.5, len(methods) - 0.5), ylim=(len(datasets) - 0.5, -0.5))
    axes.set_axis_off()
    axes.text(-0.5, -1.85, f"{metric_info(metric).title}: ours − published", weight="bold", size=11)
    for column, method in enumerate(methods):
        axes.text(column, -0.75, method, ha="center")
    for row, dataset in enumerate(datasets):
        axes.text(-0.58, row, dataset, ha="right", va="center")


def _tiles(axes: Axes, cells: list[Verdict], methods: list[str], datasets: list[str]) -> None:
    places = [(methods.index(cell.method), datasets.index(cell.dataset)) for cell in cells]
    hollow = [cell.runs.partial and not cell.runs.errors for cell in cells]
    colours = [COLOURS[cell.outcome] for cell in cells]
    tiles = PatchCollection(
        [Rectangle((x - 0.46, y - 0.39), 0.92, 0.78) for x, y in places],
        facecolors=["white" if empty else colour for empty, colour in zip(hollow, colours, strict=True)],
        edgecolors=colours,
        linewidths=2,
    )
    axes.add_collection(tiles, autolim=False)
    for (x, y), cell in zip(places, cells, strict=True):
        axes.text(x, y, _label(cell), ha="center", va="center_baseline", size=8.5)


def _label(cell: Verdict) -> str:
    if cell.outcome == "failed":
        return "failed"
    if metric_info(cell.metric).unit == "nats":
        return number(cell.gap, "+.2f")
    return number(cell.gap / cell.theirs.mean, "+.1%") if cell.theirs.mean else number(cell.gap, "+.4f")
