"""What a user can say about a dataset beside its name. Free of heavy imports."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sfumato.errors import InputError
from sfumato.tables.options import Options


@dataclass(frozen=True)
class DataOptions:
    targets: Sequence[str] = ()
    reading: Options = field(default_factory=Options)
    folds: int | None = None
    group: str | None = None
    time: str | None = None
    gap: float = 0.0
    split_column: str | None = None

    def __post_init__(self) -> None:
        if sum(map(bool, (self.group, self.time, self.split_column))) > 1:
            raise InputError("give only one of --group, --time and --split-column")
        if self.gap and not self.time:
            raise InputError("--gap is for --time")
        if self.folds and self.split_column:
            raise InputError("--split-column gives the folds itself; leave --folds out")

    @property
    def splitting(self) -> str:
        """What follows the dataset's name, so that other splits make another row."""
        names = ("folds", "group", "time", "gap", "split_column")
        marks = [
            f"{name}={value:g}" if name == "gap" else f"{name}={value}"
            for name in names
            if (value := getattr(self, name))
        ]
        return f"[{','.join(marks)}]".replace("split_column", "split", 1) if marks else ""
