"""Finds methods by name: built-in ones, peers and plug-ins. Importing it loads none of them."""

import pkgutil
from collections import defaultdict
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from sfumato.errors import InputError
from sfumato.methods.builtin import ALIASES, BUILTIN
from sfumato.methods.entry import Entry, Workload
from sfumato.methods.plugins import class_plugins, file_plugins, package_plugins, register
from sfumato.methods.settings import Settings

__all__ = ["Entry", "discover", "find", "register"]


@dataclass(frozen=True)
class BuiltinEntry(Entry):
    builtin = True

    def load(self) -> type:
        return pkgutil.resolve_name(f"sfumato.methods.{BUILTIN[self.name].location}")

    @property
    def version(self) -> str:
        return str(BUILTIN[self.name].version)

    @property
    def batched(self) -> bool:
        return True

    @property
    def uses_gpu(self) -> bool:
        return BUILTIN[self.name].uses_gpu

    @property
    def workload(self) -> Workload:
        return BUILTIN[self.name].workload

    @property
    def several_targets(self) -> bool:
        return BUILTIN[self.name].several_targets

    @property
    def defaults(self) -> Settings:
        return BUILTIN[self.name].defaults


@dataclass(frozen=True)
class PeerEntry(Entry):
    """Another library's method, wrapped as a plain class in peers.py."""

    class_name: str
    library: str
    revision: int = 1  # raise it when results change

    def load(self) -> type:
        if find_spec(self.library) is None:
            raise InputError(f"{self.name} needs the package {self.library}: pip install {self.library}")
        return pkgutil.resolve_name(f"sfumato.methods.peers:{self.class_name}")

    @property
    def version(self) -> str:
        return str(self.revision)


PEERS = (
    PeerEntry("ngboost", "NGBoost with a Gaussian output", "peer", "NgBoost", "ngboost"),
    PeerEntry("catboost", "CatBoost with a held-out variance", "peer", "CatBoost", "catboost"),
    PeerEntry("gp", "exact Gaussian process, ARD Matern 5/2", "peer", "GaussianProcess", "sklearn"),
)


def discover(workdir: Path = Path()) -> dict[str, list[Entry]]:
    """Every name, with all the methods that claim it."""
    claims = defaultdict(list)
    builtins = [BuiltinEntry(name, spec.summary, "built-in") for name, spec in BUILTIN.items()]
    for entry in (*builtins, *PEERS, *file_plugins(workdir), *package_plugins()):
        claims[ALIASES.get(entry.name, entry.name)].append(entry)
    for entry in class_plugins():
        # Importing a plug-in's own module registers it here too, and that is no clash.
        if all(rival.origin in ("built-in", "peer") for rival in claims[entry.name]):
            claims[entry.name].append(entry)
    return dict(claims)


def find(name: str, workdir: Path = Path()) -> Entry:
    claims = discover(workdir)
    entries = claims.get(ALIASES.get(name, name))
    if not entries:
        raise InputError(f"unknown method {name!r}: choose from {', '.join(claims)}")
    if len(entries) > 1:
        origins = " and ".join(entry.origin for entry in entries)
        raise InputError(f"duplicate method name {name!r}: it is taken by {origins}. Rename one.")
    return entries[0]
