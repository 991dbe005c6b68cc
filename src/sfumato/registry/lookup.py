"""Finds a method by its name."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from sfumato.errors import InputError
from sfumato.registry.builtin import ALIASES, BUILTIN, PEERS, POOL
from sfumato.registry.entry import BUILT_IN, METRIC_PREFIX, PEER, Entry
from sfumato.registry.plugins import class_plugins, file_plugins, package_plugins


def discover(workdir: Path = Path(), metrics: bool = False) -> dict[str, list[Entry]]:
    """Every method's name, or every metric's, with all the entries that claim it."""
    claims = defaultdict(list)
    shipped = [
        Entry(name, summary, origin, f"sfumato.methods.{location}")
        for origin, methods in [(BUILT_IN, BUILTIN), (PEER, PEERS)]
        for name, (location, summary) in methods.items()
    ]
    for entry in (*shipped, *file_plugins(workdir), *package_plugins()):
        claims[ALIASES.get(entry.name, entry.name)].append(entry)
    for entry in class_plugins():
        # Importing a plug-in's own module registers it here too, and that is no clash.
        if all(rival.shipped for rival in claims[entry.name]):
            claims[entry.name].append(entry)
    return {name: own for name, own in claims.items() if name.startswith(METRIC_PREFIX) == metrics}


def find(name: str, workdir: Path = Path()) -> Entry:
    claims = discover(workdir, name.startswith(METRIC_PREFIX))
    entries = claims.get(ALIASES.get(name, name))
    if not entries:
        raise InputError(f"unknown method {name!r}: choose from {', '.join(claims)}")
    if len(entries) > 1:
        origins = " and ".join(entry.origin for entry in entries)
        raise InputError(f"duplicate method name {name!r}: it is taken by {origins}. Rename one.")
    if name == POOL:
        others = (own[0] for other, own in claims.items() if other != POOL and len(own) == 1)
        return replace(entries[0], members=tuple(others))
    return entries[0]
