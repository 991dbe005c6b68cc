"""What the figures' experiments computed: one .npz file each, of plain arrays and a JSON header."""

import json
import logging
import zipfile
import zlib
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sfumato.results import reference
from sfumato.results.files import write_atomic
from sfumato.results.record import digest
from sfumato.results.store import Store

FORMAT = 1
EXPERIMENTS = ("mona-lisa", "paraboloid", "mnist")

Scores = dict[str, dict[str, float]]  # by method, then metric
Arrays = dict[str, np.ndarray]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    """All that decides an experiment's result."""

    experiment: str
    version: int
    settings: dict[str, Any]
    changes: str = ""  # from the default run, in words, such as "steps=100"
    image: str | None = None  # the name of the user's own picture
    checksum: str | None = None  # of its pixels

    @property
    def is_default(self) -> bool:
        return not self.changes and self.image is None

    @property
    def stem(self) -> str:
        """Of its files. A variant has its own, so it never replaces another result."""
        kind = self.experiment if self.image is None else "picture"
        return kind if self.is_default else f"{kind}-{digest([self.changes, self.image, self.checksum])[:8]}"


@dataclass(frozen=True)
class FigureResult:
    recipe: Recipe
    scores: Scores
    arrays: Arrays  # what the drawing needs
    provenance: dict[str, Any]  # wall and CPU seconds, threads, hardware, versions and commit

    def score_rows(self) -> pd.DataFrame:
        rows = [(method, *score) for method, scores in self.scores.items() for score in scores.items()]
        return pd.DataFrame(rows, columns=["method", "metric", "value"])


def own_folder(workdir: Path) -> Path:
    return Store(workdir).root / "figures"


def save(result: FigureResult, folder: Path) -> None:
    header = {"recipe": vars(result.recipe), "scores": result.scores, "provenance": result.provenance}
    entries: dict[str, Any] = {"header": json.dumps({"format": FORMAT, **header}), **result.arrays}
    buffer = BytesIO()
    np.savez_compressed(buffer, **entries)
    write_atomic(folder / f"{result.recipe.stem}.npz", buffer.getvalue())


def load(folder: Path) -> dict[str, FigureResult]:
    """The folder's results by stem. A file that cannot be read is named and left out."""
    results = []
    for path in sorted(folder.glob("*.npz")):
        try:
            results.append(_read(path))
        except (ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            log.warning("%s cannot be read (%s); `sfumato figure` redoes it", path, error)
    return {result.recipe.stem: result for result in results}


def _read(path: Path) -> FigureResult:
    arrays = dict(np.lib.npyio.NpzFile(BytesIO(path.read_bytes()), allow_pickle=False))
    header = json.loads(arrays.pop("header").item())
    if header["format"] > FORMAT:
        raise ValueError(f"it has format {header['format']}, from a newer sfumato")
    return FigureResult(Recipe(**header["recipe"]), header["scores"], arrays, header["provenance"])


def current(workdir: Path) -> list[tuple[FigureResult, bool]]:
    """The workdir's results, and the reference's for what it has not run; True marks the workdir's own."""
    own = load(own_folder(workdir))
    results = load(reference.reference_dir() / "figures") | own
    ordered = sorted(results.values(), key=lambda r: (EXPERIMENTS.index(r.recipe.experiment), r.recipe.stem))
    return [(result, result.recipe.stem in own) for result in ordered]


def export(results: list[FigureResult], folder: Path) -> None:
    """Put these results into the reference in `folder`, and rewrite its figures.csv."""
    for result in results:
        save(result, folder / "figures")
    stored = load(folder / "figures")
    tables = {name: stored[name].score_rows() for name in EXPERIMENTS if name in stored}
    table = pd.concat(tables, names=["experiment"]).reset_index("experiment")
    write_atomic(folder / "figures.csv", table.to_csv(index=False, float_format="%.6g", lineterminator="\n"))
