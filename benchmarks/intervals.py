"""Coverage of default 90% intervals on rows that the fit never saw, and the cost of many intervals.

    python benchmarks/intervals.py [--method M] [--set KEY=VALUE] [--folds 5] [--rows 100000]

The real tables are read from $SFUMATO_DATA_MIRROR/tables, if that folder exists.
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from sklearn import clone
from sklearn.model_selection import KFold
from tabulate import tabulate

import sfumato
from sfumato.cli.options import set_option
from sfumato.tables.files import read_dataset

TABLES = {
    "forestfires": ["area"],
    "penguins_raw": ["Flipper Length (mm)", "Body Mass (g)"],
    "sao_paulo_traffic": ["Slowness in traffic (%)"],
}
NOISES = {
    "skewed": lambda rng, x: rng.lognormal(0, 1, len(x)),
    "bimodal": lambda rng, x: rng.choice([-1, 1], len(x)) * (2 + x) + rng.normal(0, 0.2, len(x)),
    "heteroscedastic": lambda rng, x: rng.normal(0, np.exp(2 * x)),
}
FITTED_ROWS, TEST_ROWS, FEATURES = 500, 2000, 10

Fold = tuple[Any, np.ndarray, Any, np.ndarray]  # features and targets to fit, then to test


def synthetic(noise: str, rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, FEATURES))
    return X, 2 * np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + NOISES[noise](rng, X[:, 3])


def problems(folds: int) -> Iterator[tuple[str, list[Fold]]]:
    """Each real table's cross-validation folds, and as many fresh draws of each synthetic one."""
    for name, targets in TABLES.items():
        path = Path(os.environ.get("SFUMATO_DATA_MIRROR", "")) / "tables" / f"{name}.csv"
        if not path.is_file():
            click.echo(f"Skipped {name}: there is no {path}.", err=True)
            continue
        data = read_dataset(path, targets)
        X, y, cuts = data.table.features, data.y, KFold(folds, shuffle=True, random_state=0).split(data.y)
        yield name, [(X.iloc[fit], y[fit], X.iloc[test], y[test]) for fit, test in cuts]
    for noise in NOISES:
        seeds = range(folds)
        yield (
            noise,
            [(*synthetic(noise, FITTED_ROWS, s), *synthetic(noise, TEST_ROWS, folds + s)) for s in seeds],
        )


def coverages(model: sfumato.Regressor, fold: Fold, seed: int) -> dict[str, float]:
    X, y, X_test, y_test = fold
    model = clone(model).set_params(random_state=seed).fit(X, y)
    intervals = {
        "calibrated": model.predict_interval(X_test),
        "raw": model.predict_interval(X_test, raw=True),
    }
    return {name: np.mean((b[..., 0] <= y_test) & (y_test <= b[..., 1])) for name, b in intervals.items()}


def cost(model_file: Path, rows: int) -> tuple[float, float]:
    """Seconds to load a model and predict intervals, and this process's peak memory in GB."""
    X, _ = synthetic("skewed", rows, seed=1)
    start = time.perf_counter()
    sfumato.load(model_file, "cpu").predict_interval(X)
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


@click.command(help=__doc__)
@click.option("--method", default="pool")
@set_option
@click.option("--folds", type=click.IntRange(2), default=5)
@click.option("--rows", type=click.IntRange(1), default=100_000)
def main(method: str, overrides: dict[str, Any], folds: int, rows: int) -> None:
    model = sfumato.Regressor(method, overrides)
    # A fresh process, so that the peak is that of predicting.
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"))
    with fresh, tempfile.TemporaryDirectory() as folder:
        clone(model).fit(*synthetic("skewed", FITTED_ROWS, seed=0)).save(Path(folder) / "model")
        seconds, memory = fresh.submit(cost, Path(folder) / "model", rows).result()
    click.echo(f"Intervals for {rows:,} rows on the CPU: {seconds:.1f} s, {memory:.2f} GB at the peak.\n")

    results = []
    for name, cuts in problems(folds):
        click.echo(f"Fitting {name}.", err=True)
        shares = pd.DataFrame([coverages(model, fold, seed) for seed, fold in enumerate(cuts)])
        results.append([name, shares.calibrated.mean(), shares.calibrated.sem(), shares.raw.mean()])
    click.echo(tabulate(results, ["table", "coverage", "standard error", "raw coverage"], "github", ".1%"))


if __name__ == "__main__":
    main()
