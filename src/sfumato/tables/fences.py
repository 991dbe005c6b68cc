"""Keeps one wild cell, or an extreme scale, from ruining a column for every method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

JUMP = 10  # a value is wild if it is this many times as far from the middle as the next one in
CORE = 0.1  # the share of a column's distinct values, at each end, that may be wild
USUAL_SIZES = 2.0**-30, 2.0**30  # outside these, squares can leave the range of float32


@dataclass(frozen=True)
class Fences:
    """For each of C columns."""

    span: np.ndarray  # [2, C]: the least and the most of the fitted values that are not wild
    limits: np.ndarray  # [2, C]: where wild values start; infinite if the fit met none there
    scale: np.ndarray  # [C]: a power of two, which is 1 unless the column's size is extreme

    @classmethod
    def of(cls, values: np.ndarray) -> "Fences":
        span, limits = np.transpose([_ends(_distinct(column)) for column in values.T], (1, 2, 0))
        sizes = np.abs(span).max(0)
        extreme = (sizes > 0) & ((sizes < USUAL_SIZES[0]) | (sizes > USUAL_SIZES[1]))
        return cls(span, limits, np.where(extreme, np.ldexp(0.5, np.frexp(sizes)[1]), 1.0))

    @classmethod
    def none(cls, columns: int) -> "Fences":
        everything = np.tile([[-np.inf], [np.inf]], columns)
        return cls(everything, everything, np.ones(columns))

    def wild(self, values: np.ndarray) -> np.ndarray:
        return (values < self.limits[0]) | (values > self.limits[1])

    def describe(self, values: np.ndarray, names: Sequence[str], rows: Any) -> list[str]:
        """A warning for each column that has wild values."""
        return [
            f"column {name!r} has {wild.sum()} value(s) far from all its others, such as {cells[wild][0]:g} "
            f"in data row {rows[wild.argmax()]}; training takes the nearest ordinary value instead"
            for name, cells, wild in zip(names, values.T, self.wild(values).T, strict=False)
            if wild.any()
        ]

    def tamed(self, values: np.ndarray) -> np.ndarray:
        """Each wild value becomes the nearest fitted one that is not."""
        if np.isinf(self.limits).all():
            return values
        return np.where(self.wild(values), values.clip(*self.span), values)


def _distinct(column: np.ndarray) -> np.ndarray:
    found = np.unique(column)
    return np.nan_to_num(found[: max(1, len(found) - np.isnan(found[-1]))])


def _ends(distinct: np.ndarray) -> list[list[float]]:
    span, limits = [distinct[0], distinct[-1]], [-np.inf, np.inf]
    count, middle = max(1, int(CORE * len(distinct))), distinct[len(distinct) // 2]
    core = distinct[-1 - count] - distinct[count] if len(distinct) >= 5 else np.inf
    for side, outwards in enumerate([distinct[count::-1], distinct[-1 - count :]]):
        reach = JUMP * np.maximum(np.abs(outwards[:-1] - middle), core / 2)
        if (jumps := np.abs(outwards[1:] - middle) > reach).any():
            span[side] = outwards[jumps.argmax()]
            limits[side] = middle + (2 * side - 1) * reach[jumps.argmax()]
    return [span, limits]
