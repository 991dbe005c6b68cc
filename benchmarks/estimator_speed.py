"""`Regressor` at its defaults: prediction beside a forest, and growth with the table."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from timing import Row, best_time

from sfumato import Regressor


def table(rows: int, columns: int = 10, targets: int = 1, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Friedman's first problem, shifted by a column for each further target."""
    random = np.random.default_rng(seed)
    X = random.random((rows, columns))
    shifted = (np.roll(X, target, 1).T for target in range(targets))
    y = np.stack(
        [10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4] for x in shifted], 1
    )
    return X, (y + random.normal(size=y.shape)).squeeze()


def prediction(device: str) -> Iterator[Row]:
    ours, forest = (
        Regressor(device=device).fit(*table(2000)),
        RandomForestRegressor(300, random_state=0).fit(*table(2000)),
    )
    for rows in (1, 100_000):
        X = table(rows, seed=1)[0]
        times = [best_time(partial(predict, X), 0.5) for predict in (ours.predict_interval, forest.predict)]
        yield f"intervals of {rows:,} row(s)", times[0], "300 trees' points", times[1]


def growth(device: str) -> Iterator[Row]:
    """The ratio is the growth in time."""

    def seconds(rows: int = 1000, **shape: int) -> np.ndarray:
        X, y = table(rows, **shape)
        start = time.perf_counter()
        model = Regressor(device=device).fit(X, y)
        return np.array([time.perf_counter() - start, best_time(partial(model.predict_interval, X), 0)])

    for targets in (1, 2):  # compiles
        Regressor(settings={"effort": 0.01}, device=device).fit(*table(100, targets=targets))
    base = seconds()
    for name, count in {"rows": 10_000, "columns": 100, "targets": 10}.items():
        for work, before, after in zip(("fit", "predict"), base, seconds(**{name: count}), strict=True):
            yield f"{work}, 1,000 rows × 10 columns", before, f"10 × the {name}", after
