"""How methods declare their settings, and those of the paper's protocol."""

from dataclasses import dataclass, field, fields
from typing import Any, get_args, get_origin, get_type_hints

import msgspec

from sfumato.errors import InputError

MAX_SAMPLES = 1_000_000
_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def within(default: Any, low: float, high: float) -> Any:
    """A setting whose value, or each of whose values, lies in [low, high].

    >>> @dataclass(frozen=True)
    ... class RidgeSettings(Settings):
    ...     penalty: float = within(0.1, 0, 100)
    >>> RidgeSettings(penalty=-1)
    Traceback (most recent call last):
    sfumato.errors.InputError: setting penalty must be a number from 0 to 100, not -1
    """
    return field(default=default, metadata={"range": (low, high)})


def checked(name: str, value: Any, kind: Any, limits: tuple[float, float] | None = None) -> Any:
    """The value as a `kind`. NumPy's numbers are accepted, and for a tuple also a list or a single value."""
    several = get_origin(kind) is tuple
    item = get_args(kind)[0] if several else kind
    try:
        values = value if several and isinstance(value, list | tuple) else [value]
        values = [msgspec.convert(own.item() if hasattr(own, "item") else own, item) for own in values]
        if limits and not all(limits[0] <= own <= limits[1] for own in values):
            raise ValueError
    except ValueError:
        wanted = _WORDS.get(item, str(item)) + (" from {} to {}".format(*limits) if limits else "")
        raise InputError(f"setting {name} must be {wanted}, not {value!r}") from None
    return tuple(values) if several else values[0]


@dataclass(frozen=True)
class Settings:
    """The base of a method's settings: a frozen dataclass that checks each field's type and range.

    >>> NetworkSettings(width=20).patience
    50
    """

    def __post_init__(self) -> None:
        kinds = get_type_hints(type(self))
        for own in fields(self):
            value = checked(own.name, getattr(self, own.name), kinds[own.name], own.metadata.get("range"))
            object.__setattr__(self, own.name, value)


@dataclass(frozen=True)
class NetworkSettings(Settings):
    """The paper's training protocol.

    >>> NetworkSettings(learning_rate=3e-3).width
    50
    """

    width: int = within(50, 1, 8192)
    learning_rate: float = within(1e-3, 1e-9, 1)
    weight_decay: float = within(1e-6, 0, 1)
    batch_size: int = within(0, 0, 1_000_000)  # 0: the paper's rule, sqrt(rows) - 5
    max_epochs: int = within(1000, 1, 1_000_000)
    patience: int = within(50, 0, 1_000_000)
