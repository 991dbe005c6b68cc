"""A method as the registry knows it: where its code is, and how to set it up."""

import hashlib
import inspect
import json
import pkgutil
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from sfumato.errors import InputError, about, describe_error
from sfumato.methods.base import Method
from sfumato.methods.settings import Settings, checked

BUILT_IN, PEER, PACKAGE_PREFIX = "built-in", "peer", "package "
METRIC_PREFIX = "metric "  # of the names that metrics are registered under
SUPPLIED = ("seed", "device")  # constructor arguments that are passed in, and so are not settings


class BrokenMethod(InputError):
    """A plug-in whose code cannot be loaded."""


@dataclass(frozen=True)
class Entry:
    """Cheap to make and to send to a worker: the method's code runs only once it is needed."""

    name: str
    summary: str
    origin: str
    location: str | type = ""  # "module:Class", or the class
    members: tuple["Entry", ...] = field(default=(), kw_only=True, repr=False)  # that a pool may ask for

    @property
    def builtin(self) -> bool:
        return self.origin == BUILT_IN

    @property
    def wholly_builtin(self) -> bool:
        return all(entry.builtin for entry in (self, *self.members))

    @property
    def shipped(self) -> bool:
        return self.origin in (BUILT_IN, PEER)

    def load(self) -> Any:
        """A `Method` subclass, or a plain class for the adapter, or a metric's function."""
        try:
            return self._import() if self.name.startswith(METRIC_PREFIX) else _checked_class(self._import())
        except (Exception, SystemExit) as error:
            if self.shipped and isinstance(error, ModuleNotFoundError):
                package = str(error.name).partition(".")[0].replace("_", "-")
                raise InputError(f"{self.name} needs the package {package}: pip install {package}") from error
            cause = describe_error(error)
            raise BrokenMethod(f"{self.name} ({self.origin}) cannot be loaded: {cause}") from error

    @property
    def version(self) -> str:
        """Changes whenever the method's results may. Stored runs are keyed by it."""
        if self.origin.startswith(PACKAGE_PREFIX):
            return short_hash(self.origin.encode() + Path(inspect.getfile(self.load())).read_bytes())
        own = str(getattr(self.load(), "version", 1))
        return "+".join([own, *(member.version for member in self.members if not member.builtin)])

    @property
    def batched(self) -> bool:
        """Whether it trains many splits together."""
        return issubclass(self.load(), Method)

    @property
    def uses_gpu(self) -> bool:
        return getattr(self.load(), "uses_gpu", "device" in inspect.signature(self.load()).parameters)

    @property
    def several_targets(self) -> bool:
        return getattr(self.load(), "several_targets", False)

    @property
    def takes_frames(self) -> bool:
        return getattr(self.load(), "takes_frames", False)

    def resolve(self, overrides: dict[str, Any]) -> dict[str, Any]:
        """All settings, checked, in the form that they have after a trip through JSON."""
        settings = self._settings(overrides)
        return json.loads(json.dumps(asdict(settings) if self.batched else settings))

    def create(self, overrides: dict[str, Any], device: str = "cpu") -> Method:
        from sfumato.registry.adapter import Adapter

        model_class = self.load() if self.batched else partial(Adapter, self.name, self.load())
        method: Any = model_class(settings := self._settings(overrides), device)
        if self.members:
            method.entries = {entry.name: entry for entry in self.using(settings.members).members}
        return method

    def using(self, names: Collection[str]) -> "Entry":
        """A pool with only these members, and the one that it falls back on. Others stay as they are."""
        known = {entry.name: entry for entry in self.members}
        if known and (unknown := [name for name in names if name not in known]):
            raise InputError(f"unknown member {unknown[0]!r}: choose from {', '.join(known)}")
        return replace(self, members=tuple(known[name] for name in known if name in (*names, "marginal")))

    def _import(self) -> type:
        return pkgutil.resolve_name(self.location) if isinstance(self.location, str) else self.location

    def _settings(self, overrides: dict[str, Any]) -> Any:
        known = asdict(self.load().defaults) if self.batched else _plain_defaults(self.load())
        if unknown := [name for name in overrides if name not in known]:
            raise InputError(
                f"{self.name} has no setting {unknown[0]!r}; it has {', '.join(known) or 'none'}"
            )
        with about(self.name):
            if self.batched:
                return replace(self.load().defaults, **overrides)
            return known | {
                name: _like_default(name, value, known[name]) for name, value in overrides.items()
            }


def short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _checked_class(model_class: type) -> type:
    if not inspect.isclass(model_class):
        raise InputError(f"{model_class!r} is not a class")
    if issubclass(model_class, Method):
        if not isinstance(model_class.defaults, Settings):
            raise InputError("its `defaults` must be an instance of a Settings dataclass")
    elif not hasattr(model_class, "fit"):
        raise InputError("its class needs fit(X, y)")
    elif not (hasattr(model_class, "sample") or hasattr(model_class, "predict_distribution")):
        raise InputError("its class needs sample(X, n_samples) or predict_distribution(X)")
    return model_class


def _plain_defaults(model_class: type) -> dict[str, Any]:
    """A plain class's settings: its constructor's arguments whose defaults are plain data."""
    parameters = inspect.signature(model_class).parameters.values()
    return {p.name: p.default for p in parameters if p.name not in SUPPLIED and _is_plain_data(p.default)}


def _is_plain_data(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain_data, value))
    return isinstance(value, bool | int | float | str | None)


def _like_default(name: str, value: Any, default: Any) -> Any:
    """A plain class states no types, so a value must only be of its default's broad kind."""
    if not _is_plain_data(value):
        raise InputError(f"setting {name} must be a number, text or a list of them, not {value!r}")
    if isinstance(default, list | tuple):
        return type(default)(value if isinstance(value, list | tuple) else [value])
    if isinstance(default, bool):
        return checked(name, value, bool)
    if isinstance(default, int | float) and value is not None and not type(default) is type(value) is int:
        return checked(name, value, float)
    return value
