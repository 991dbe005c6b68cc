"""What is stored for one (method, dataset, split)."""

import hashlib
import json
import time
from dataclasses import asdict, dataclass, field, replace
from typing import Any

FORMAT = 2  # 1 lacked the scores from `mae` on, and the fields from `cpu_seconds` on
SCORES = (
    "nll",
    "rmse",
    "crps",
    "nll_kde",
    "nll_binned",
    "coverage90",
    "width90",
    "calibration_error",
    "energy",
    "mae",
    "interval_score90",
    "coverage50",
    "crps_left",
    "crps_right",
    "energy_scaled",
)
OPTIONAL_SCORES = ("nll_binned", "energy", "energy_scaled")  # for a target on a grid, and for several targets
PIT_LEVELS = tuple(step / 20 for step in range(1, 20))


def digest(content: Any) -> str:
    """A hash of JSON-able content that is the same on every machine."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Cell:
    """One method on one dataset, with all that decides its scores."""

    method: str  # the column's label, such as "wcrps" or "wcrps[width=20]"
    version: str
    settings: dict[str, Any]
    seed: int
    dataset: str
    checksum: str
    rows: int
    splits: int
    step: float | None

    @property
    def key(self) -> str:
        return digest([1, asdict(self)])[:16]  # stored runs lie under this key, so it never changes

    @property
    def seedless_key(self) -> str:
        """What the seeds of one column share."""
        return replace(self, seed=0).key


@dataclass(frozen=True)
class Record:
    """A split's scores, or the reason why it has none."""

    cell: Cell
    split: int
    error: str | None = None
    scores: dict[str, float | None] = field(default_factory=dict)
    pit_curve: list[float] = field(default_factory=list)  # the share of PIT values up to each of PIT_LEVELS
    densities: list[list[float]] | None = None  # at the dataset's probe, if it has one
    epochs: int | None = None
    seconds: float | None = None  # its share of the training time, plus its scoring
    environment: dict[str, Any] = field(default_factory=dict)
    finished: float = field(default_factory=time.time)
    cpu_seconds: float | None = None  # `seconds` in processor time, which a busy machine does not stretch
    scoring_seconds: float | None = None  # the part of that which is not the method's own work
    test_ratio: float | None = None  # of test rows to training rows
    kind: str | None = None  # of the dataset's target
    crossed: int = 0  # test rows whose quantiles had to be sorted
    tuning: dict[str, Any] | None = None  # the settings chosen, each candidate's score, and the CPU seconds
    metrics: dict[str, tuple[str, float]] = field(default_factory=dict)  # the user's: version and score

    def to_json(self) -> str:
        content = asdict(self)
        return json.dumps({"format": FORMAT, "digest": digest(content), **content}, indent=1)

    @classmethod
    def from_json(cls, data: bytes) -> "Record":
        """Raises ValueError unless `data` is exactly what `to_json` wrote."""
        content = json.loads(data)
        if not isinstance(content, dict) or content.pop("format", None) not in range(1, FORMAT + 1):
            raise ValueError(f"it is not a record of a format up to {FORMAT}")
        if content.pop("digest", None) != digest(content):
            raise ValueError("its content does not match its checksum")
        return cls(cell=Cell(**content.pop("cell")), **content)
