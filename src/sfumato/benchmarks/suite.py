"""Suites: which methods run on which datasets, and with what settings."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from sfumato.errors import InputError
from sfumato.registry.builtin import ALIASES


class Rule(msgspec.Struct, forbid_unknown_fields=True):
    """Settings for some of a suite's methods and datasets; by default, for all."""

    values: dict[str, Any] = msgspec.field(name="set")
    methods: list[str] = []
    datasets: list[str] = []


class Suite(msgspec.Struct, forbid_unknown_fields=True):
    methods: list[str] = []
    datasets: list[str] = []
    rules: list[Rule] = msgspec.field(default=[], name="settings")
    name: str = ""

    def settings(self, method: str, dataset: str) -> dict[str, Any]:
        """Where rules overlap, the later one wins."""
        matching = (rule for rule in self.rules if method in rule.methods and dataset in rule.datasets)
        return {name: value for rule in matching for name, value in rule.values.items()}


@cache
def paper_suite() -> Suite:
    return read_suite(Path(__file__).with_name("paper.toml"))


def read_suite(path: Path) -> Suite:
    try:
        suite = msgspec.convert({"name": path.stem} | tomllib.loads(path.read_text("utf-8-sig")), Suite)
    except ValueError as error:
        raise InputError(f"suite {path}: {error}") from error
    parts: list[Any] = [suite, *suite.rules]
    for part in parts:
        part.methods = [ALIASES.get(name, name) for name in part.methods or suite.methods]
        part.datasets = part.datasets or suite.datasets
        if others := [name for name in part.datasets if name not in suite.datasets]:
            raise InputError(
                f"suite {path}: [[settings]] names {others[0]!r}, which is not among its datasets"
            )
    return suite
