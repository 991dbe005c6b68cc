"""The Mona Lisa's panels and one of its rows, and the sheet of digits."""

import numpy as np

from sfumato.report.plots.canvas import canvas, export
from sfumato.results.figures import FigureResult

PANELS = {
    "original": "Original",
    "mdn": "MDN",
    "simple": "Simple",
    "weighted": "Weighted",
    "mh": "MH",
    "lmh": "LMH",
}
ROW_LOOKS = {"mdn": "#b3401a", "simple": "#7b9e3c", "weighted": "#8a63a8", "mh": "#d99a1e", "lmh": "#14609e"}
WIDTH, GAP, TITLE, FOOTER = 12.4, 0.05, 0.32, 0.3  # inches
MAX_PANEL_HEIGHT = 4.0


def strip(result: FigureResult, stem: str) -> dict[str, bytes]:
    """The six panels side by side, each above its scores."""
    rows, columns = result.arrays["panel-original"].shape
    cell = (WIDTH - GAP) / len(PANELS)
    tall = min((cell - GAP) * rows / columns, MAX_PANEL_HEIGHT)
    height = TITLE + tall + FOOTER
    white = max(1, np.percentile(result.arrays["panel-original"], 99.9))
    with canvas(WIDTH, height) as figure:
        for index, (name, title) in enumerate(PANELS.items()):
            left, wide = (GAP + index * cell) / WIDTH, (cell - GAP) / WIDTH
            axes = figure.add_axes((left, FOOTER / height, wide, tall / height))
            axes.imshow(result.arrays[f"panel-{name}"], cmap="gray", vmin=0, vmax=white)
            axes.set_axis_off()
            middle = left + wide / 2
            figure.text(middle, 1 - 0.22 / height, f"({'abcdef'[index]}) {title}", ha="center", size=12)
            if name in result.scores:
                scores = "TV {tv:.3f}, correlation {correlation:.3f}".format(**result.scores[name])
                figure.text(middle, 0.1 / height, scores, ha="center", size=9.5)
        return export(figure, stem)


def row(result: FigureResult, stem: str) -> dict[str, bytes]:
    """One row's true density, under each model's."""
    truth = result.arrays["row-original"]
    x, per_unit = (2 * np.arange(len(truth)) + 1) / len(truth) - 1, len(truth) / 2
    with canvas(10, 5) as figure:
        grid = {"left": 0.06, "right": 0.98, "top": 0.97, "bottom": 0.1, "hspace": 0.1}
        upper, lower = figure.subplots(2, sharex=True, gridspec_kw=grid)
        for axes, names in ((upper, ("simple", "weighted", "mh")), (lower, ("mdn", "lmh"))):
            axes.fill_between(x, truth * per_unit, color="#d8d2c6", linewidth=0, label="true density")
            for name in names:
                curve = result.arrays[f"row-{name}"] * per_unit
                axes.plot(x, curve, color=ROW_LOOKS[name], linewidth=1.1, label=PANELS[name])
            axes.set(xlim=(-1, 1), ylim=(0, 1.3 * truth.max() * per_unit), ylabel="density")
            axes.locator_params(nbins=4)
            axes.legend(loc="upper right", ncols=4)
        lower.set_xlabel(f"column, in row {result.arrays['row']}")
        return export(figure, stem)


def digits(result: FigureResult, stem: str) -> dict[str, bytes]:
    """A line for each label, from the likeliest noise to the least likely."""
    sheet = np.block([list(line) for line in result.arrays["digits"]])
    with canvas(5.6, 5.9) as figure:
        axes = figure.add_axes((0, 0, 1, 5.6 / 5.9))
        axes.imshow(sheet, cmap="gray_r", vmin=0, vmax=255, interpolation="none")
        axes.set_axis_off()
        figure.text(0.02, 0.965, "likely noise")
        figure.text(0.98, 0.965, "unlikely noise", ha="right")
        return export(figure, stem)
