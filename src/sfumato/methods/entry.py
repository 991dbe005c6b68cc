"""A method as the registry knows it: where its code is, and how to set it up."""

import inspect
import json
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, replace
from typing import Any

from sfumato.errors import InputError
from sfumato.methods.adapter import Adapter, is_plain_data, plain_defaults
from sfumato.methods.base import Method
from sfumato.methods.settings import Settings


class BrokenMethod(InputError):
    """A plug-in whose code cannot be loaded."""


@dataclass(frozen=True)
class Workload:
    """Roughly what one split costs a core. It steers the jobs' sizes and order, and the time left."""

    milliseconds_per_row: float = 4.0
    fixed_seconds: float = 0.0
    fills_a_core: bool = False  # so that a CPU gains nothing from training splits together

    def seconds(self, rows: int) -> float:
        return self.fixed_seconds + self.milliseconds_per_row * rows / 1000


@dataclass(frozen=True)
class Entry(ABC):
    """Cheap to make and to send to a worker: the method's code runs only once it is needed."""

    name: str
    summary: str
    origin: str

    builtin = False

    @abstractmethod
    def load(self) -> type:
        """A `Method` subclass, or a plain class for the adapter."""

    @property
    @abstractmethod
    def version(self) -> str:
        """Changes whenever the method's results may. Stored runs are keyed by it."""

    @property
    def batched(self) -> bool:
        """Whether it trains many splits together."""
        return issubclass(self.load(), Method)

    @property
    def uses_gpu(self) -> bool:
        """Whether it works on the device that it is given. The others work on the CPU."""
        return self.batched or "device" in inspect.signature(self.load()).parameters

    @property
    def workload(self) -> Workload:
        return Workload()

    @property
    def several_targets(self) -> bool:
        return getattr(self.load(), "several_targets", False)

    @property
    def defaults(self) -> Settings | dict[str, Any]:
        return getattr(self.load(), "defaults", Settings()) if self.batched else plain_defaults(self.load())

    def resolve(self, overrides: dict[str, Any]) -> dict[str, Any]:
        """All settings, checked, in the form that they have after a trip through JSON."""
        return json.loads(json.dumps(_as_dict(self._settings(overrides))))

    def create(self, overrides: dict[str, Any], device: str = "cpu") -> Method:
        settings = self._settings(overrides)
        if isinstance(settings, dict):
            return Adapter(self.name, self.load(), settings, device)
        return self.load()(settings, device)

    def _settings(self, overrides: dict[str, Any]) -> Settings | dict[str, Any]:
        defaults = self.defaults
        known = _as_dict(defaults)
        for name in overrides:
            if name not in known:
                raise InputError(f"{self.name} has no setting {name!r}; it has {', '.join(known) or 'none'}")
        try:
            if isinstance(defaults, dict):
                return defaults | {k: _like_default(k, v, defaults[k]) for k, v in overrides.items()}
            return replace(defaults, **overrides)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error


def _as_dict(settings: Settings | dict[str, Any]) -> dict[str, Any]:
    return settings if isinstance(settings, dict) else asdict(settings)


def _like_default(name: str, value: Any, default: Any) -> Any:
    """A plain class states no types, so a value must only be of its default's broad kind."""
    if not is_plain_data(value):
        raise InputError(f"setting {name} must be a number, text or a list of them, not {value!r}")
    if isinstance(default, list | tuple):
        return type(default)(value if isinstance(value, list | tuple) else [value])
    if isinstance(default, bool) and not isinstance(value, bool):
        raise InputError(f"setting {name} must be true or false, not {value!r}")
    if type(default) in (int, float) and type(value) not in (int, float, type(None)):
        raise InputError(f"setting {name} must be a number, not {value!r}")
    return float(value) if (type(default), type(value)) == (float, int) else value
