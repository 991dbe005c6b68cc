"""Other people's figures, quoted for comparison. None of them is computed here."""

import csv
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from importlib.resources import files

# The paper copies PBP-MV from a table with two decimals. Its other figures have five significant digits.
ROUNDING = {"pbp-mv": 0.005}


@dataclass(frozen=True)
class Published:
    """A mean over the standard splits, with its standard error."""

    mean: float
    se: float
    splits: int
    source: str
    rounding: float  # how far the true mean may lie from the printed one


@dataclass(frozen=True)
class BestKnown:
    """The best figure known from any source."""

    value: Decimal  # keeps the digits that were quoted
    holder: str
    source: str

    @property
    def rounding(self) -> float:
        """Half a unit of the last quoted digit."""
        return 0.5 * 10.0 ** int(self.value.as_tuple().exponent)


@cache
def published() -> dict[tuple[str, str, str], Published]:
    """The paper's results by (method, dataset, metric)."""
    return {
        (row["method"], row["dataset"], row["metric"]): Published(
            float(row["mean"]),
            float(row["se"]),
            int(row["splits"]),
            row["source"],
            ROUNDING.get(row["method"], 0.0),
        )
        for row in _rows("published.csv")
    }


@cache
def records() -> dict[tuple[str, str], BestKnown]:
    """The best known figures by (dataset, metric)."""
    return {
        (row["dataset"], row["metric"]): BestKnown(Decimal(row["value"]), row["holder"], row["source"])
        for row in _rows("records.csv")
    }


def _rows(name: str) -> csv.DictReader:
    return csv.DictReader((files("sfumato.results") / name).read_text(encoding="utf-8").splitlines())
