"""The image and multivariate experiments: their pictures and scores."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from sfumato.report.digits import number
from sfumato.report.document import MISSING, Cell, Picture, Section, Table


def section(workdir: Path, draw_all: Callable[[Path, Path], Sequence[Any]]) -> Section:
    """Every file that `draw_all` writes goes into figures/, and its images onto the page."""
    blocks: list[Table | Picture] = []
    with TemporaryDirectory() as name:
        folder = Path(name)

        def place(path: Path) -> str:
            return f"figures/{path.relative_to(folder).as_posix()}"

        for index, figure in enumerate(draw_all(workdir, folder), start=1):
            blocks += [Picture(place(image), figure.title, figure.caption) for image in figure.images]
            blocks.append(_scores(f"experiment-{index}", figure.title, figure.scores, figure.source))
        files = {place(path): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return Section("experiments", "Experiments", [], blocks, files=files)


def _scores(name: str, title: str, scores: pd.DataFrame, source: str) -> Table:
    values = scores.set_index(["method", "metric"])["value"].to_dict()
    metrics = list(scores["metric"].unique())
    rows = [
        [
            Cell(method),
            *(Cell(number(values[method, m], ".4g")) if (method, m) in values else MISSING for m in metrics),
        ]
        for method in scores["method"].unique()
    ]
    return Table(name, f"{title}: scores", f"Source: {source}.", ["Method", *metrics], rows)
