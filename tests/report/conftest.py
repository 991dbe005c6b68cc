import numpy as np
import pytest

from sfumato.datasets.uci import UCI
from sfumato.report.render import compose
from sfumato.report.scoreboard import scoreboard
from sfumato.results.frames import to_frame

LEVELS = np.linspace(0.05, 0.95, 19)


@pytest.fixture(scope="session")
def runs():
    """Makes one cell's rows. Every loss is `values[split]` unless given by name; a text is a failure."""

    def make(method, dataset, values, source="reference", **losses):
        spec = UCI.get(dataset, UCI["yacht"])
        rows = []
        for split, value in values.items() if isinstance(values, dict) else enumerate(values):
            row = {"method": method, "dataset": dataset, "split": split, "source": source}
            row |= {"rows": spec.rows, "splits": spec.splits, "step": spec.step}
            if isinstance(value, str):
                row["error"] = value
            else:
                row |= dict.fromkeys(["nll", "rmse", "crps", "nll_kde", "width90"], value)
                row |= {"nll_binned": value if spec.step else None, "pit_curve": list(LEVELS + 0.01)}
                row |= {"coverage90": 0.9, "calibration_error": 0.01}
                row |= {metric: scores[split] for metric, scores in losses.items()}
            rows.append(row)
        return rows

    return make


@pytest.fixture(scope="session")
def around():
    """Makes n scores with exactly this mean, which alternate about it."""
    return lambda mean, spread=0.01, n=20: [mean + spread * (-1) ** split for split in range(n)]


@pytest.fixture(scope="session")
def board_of():
    return lambda *cells, **choice: scoreboard(to_frame(row for cell in cells for row in cell), **choice)


@pytest.fixture
def report_of(board_of, monkeypatch):
    """Composes a report without the time that drawing takes."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *args, **kwargs: None)
    return lambda *cells, **choice: compose(board_of(*cells, **choice))


@pytest.fixture(scope="session")
def lookup():
    """A report's table as {row label: {heading: cell}}."""

    def find(report, name):
        (table,) = [table for section in report.sections for table in section.tables if table.name == name]
        return {row[0].text: dict(zip(table.header[1:], row[1:], strict=True)) for row in table.rows}

    return find
