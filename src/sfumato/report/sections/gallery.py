"""The image and multivariate experiments: their pictures and scores, from their stored results."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sfumato.report.digits import number
from sfumato.report.document import MISSING, Picture, Section, Table, TableCell
from sfumato.report.plots import pictures, rings
from sfumato.results.figures import FigureResult

# Measured on the pictures that Kelen et al. published, each made from 10,000 samples a row.
AUTHORS_CORRELATIONS = {"mdn": 0.945, "simple": 0.928, "weighted": 0.929, "mh": 0.968, "lmh": 0.976}
NAMES = {"mona-lisa": "Mona Lisa", "paraboloid": "Paraboloid", "mnist": "MNIST"}


class Drawing(NamedTuple):
    draw: Callable[[FigureResult, str], dict[str, bytes]]
    part: str  # tells an experiment's later figures from its first
    caption: str


DRAWINGS = {
    "mona-lisa": [
        Drawing(
            pictures.strip,
            "",
            "Each row of the picture is a distribution over columns, learnt from 5,000 draws. tv is the mean "
            "total variation from the true rows; correlation is with the original, at 125 pixels a side.",
        ),
        Drawing(pictures.row, "row", "One row's true and predicted densities."),
    ],
    "paraboloid": [
        Drawing(
            rings.panels,
            "",
            "Samples of (u, v) given u² + v² = 1, over the true circle. energy is the held-out energy score, "
            "and energy_ratio its ratio to the true law's. At input 1, radial_error is the mean distance "
            "from the circle, and angle_error is Kuiper's distance from uniform angles.",
        ),
        Drawing(rings.grid, "radii", "WCRPS's samples at sixteen radii, over the true circles."),
    ],
    "mnist": [
        Drawing(
            pictures.digits,
            "",
            "Ten samples of each digit, ordered by the likelihood of their noise. energy is the held-out "
            "energy score, and energy_ratio its ratio to that of real training digits. variety is the mean "
            "distance between two samples of a digit, and recognised the share that a classifier names "
            "rightly. gaussian is a baseline without a network.",
        )
    ],
}


def section(results: Sequence[tuple[FigureResult, bool]]) -> Section:
    """From each result, and whether it is the user's own. Every PNG has a PDF beside it."""
    blocks: list[Table | Picture] = []
    files: dict[str, bytes] = {}
    drawn = 0
    for result, own in results:
        recipe = result.recipe
        name = (recipe.image or NAMES[recipe.experiment]) + (f" [{recipe.changes}]" if recipe.changes else "")
        for draw, part, caption in DRAWINGS[recipe.experiment]:
            stem = f"figures/{recipe.stem}" + (f"-{part}" if part else "")
            files |= draw(result, stem)
            drawn += 1
            blocks.append(Picture(f"{stem}.png", f"{name}: {part}" if part else name, caption))
            if not part:
                blocks.append(_scores(f"experiment-{drawn}", name, result, own))
    defaults = [result for result, _ in results if result.recipe.stem == "mona-lisa"]
    return Section("experiments", "Experiments", [], blocks, [*map(_headline, defaults)], files)


def _headline(result: FigureResult) -> str:
    lmh, mdn = (result.scores[method]["correlation"] for method in ("lmh", "mdn"))
    return (
        f"The Mona Lisa reaches a correlation of {lmh:.3f} with LMH (the authors' published picture:"
        f" {AUTHORS_CORRELATIONS['lmh']}), and {mdn:.3f} with an MDN."
    )


def _scores(name: str, title: str, result: FigureResult, own: bool) -> Table:
    scores, source = result.scores, "your own run" if own else "the reference"
    if result.recipe.experiment == "mona-lisa" and not result.recipe.image:
        scores = {m: scores[m] | {"authors_correlation": value} for m, value in AUTHORS_CORRELATIONS.items()}
        source += "; authors_correlation is that of the pictures that Kelen et al. published"
    metrics = list(dict.fromkeys(metric for row in scores.values() for metric in row))
    rows = [
        [TableCell(method), *(TableCell(number(row[m], ".4g")) if m in row else MISSING for m in metrics)]
        for method, row in scores.items()
    ]
    return Table(name, f"{title}: scores", f"Source: {source}.", ["Method", *metrics], rows)
