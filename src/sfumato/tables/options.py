"""What a user can say about a table, to overrule a guess."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Options:
    drop: Sequence[str] = ()
    types: Mapping[str, str] = field(default_factory=dict)  # by column: number, category, date or time
    missing: Sequence[str] = ()
    decimal: str | None = None
    day_first: bool | None = None
    sheet: str | None = None
    usual_decimal: str | None = None  # of the file as a whole; a column's own cells overrule it
    in_python: bool = False  # where there are no options, and the user changes the frame instead

    def advice(self, option: str, in_python: str) -> str:
        return in_python if self.in_python else f"pass {option}"
