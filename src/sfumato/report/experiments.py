"""The experiments' figures, drawn from their stored results."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from sfumato.report.plots import pictures, rings
from sfumato.results import figures
from sfumato.results.figures import FigureResult
from sfumato.results.files import write_atomic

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


@dataclass(frozen=True)
class ExperimentFigure:
    title: str
    caption: str
    images: list[Path]  # PNG files, each with a PDF beside it
    scores: pd.DataFrame  # method, metric, value; empty after an experiment's first figure
    source: str


def draw_all(workdir: Path, out_dir: Path) -> list[ExperimentFigure]:
    return [figure for result, own in figures.current(workdir) for figure in draw(result, own, out_dir)]


def draw(result: FigureResult, own: bool, out_dir: Path) -> list[ExperimentFigure]:
    """Write one result's figures into `out_dir`."""
    recipe, scores, drawn = result.recipe, score_table(result), []
    name = (recipe.image or NAMES[recipe.experiment]) + (f" [{recipe.changes}]" if recipe.changes else "")
    source = "your own run" if own else "the reference"
    if "authors_correlation" in scores["metric"].to_numpy():
        source += "; authors_correlation is that of the pictures that Kelen et al. published"
    for drawing in DRAWINGS[recipe.experiment]:
        stem, title = (
            (f"{recipe.stem}-{drawing.part}", f"{name}: {drawing.part}")
            if drawing.part
            else (recipe.stem, name)
        )
        for file, data in drawing.draw(result, stem).items():
            write_atomic(out_dir / file, data)
        shown = scores[:0] if drawing.part else scores
        drawn.append(ExperimentFigure(title, drawing.caption, [out_dir / f"{stem}.png"], shown, source))
    return drawn


def score_table(result: FigureResult) -> pd.DataFrame:
    """The result's scores; for the Mona Lisa, with the authors' beside them."""
    scores = result.score_rows()
    if result.recipe.experiment != "mona-lisa" or result.recipe.image:
        return scores
    quoted = [(method, "authors_correlation", value) for method, value in AUTHORS_CORRELATIONS.items()]
    return pd.concat([scores, pd.DataFrame(quoted, columns=scores.columns)], ignore_index=True)
