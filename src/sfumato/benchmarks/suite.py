"""Suites: which methods run on which datasets, and with what settings."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from sfumato.errors import InputError
from sfumato.methods.builtin import ALIASES


@dataclass(frozen=True)
class Rule:
    methods: list[str]
    datasets: list[str]
    values: dict[str, Any]


@dataclass(frozen=True)
class Suite:
    name: str = ""
    methods: list[str] = field(default_factory=list)
    datasets: list[str] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)

    def settings(self, method: str, dataset: str) -> dict[str, Any]:
        """Where rules overlap, the later one wins."""
        matching = (rule for rule in self.rules if method in rule.methods and dataset in rule.datasets)
        return {name: value for rule in matching for name, value in rule.values.items()}


@cache
def paper_suite() -> Suite:
    return read_suite(Path(__file__).with_name("paper.toml"))


def read_suite(path: Path) -> Suite:
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        _check_keys(content, "methods", "datasets", "settings")
        methods, datasets = _methods(content), _names(content, "datasets")
        tables = content.get("settings", [])
        if not isinstance(tables, list):
            raise ValueError("write each group of settings under [[settings]], with double brackets")
        return Suite(path.stem, methods, datasets, [_rule(table, methods, datasets) for table in tables])
    except ValueError as error:
        raise InputError(f"suite {path}: {error}") from error


def _rule(table: Any, methods: list[str], datasets: list[str]) -> Rule:
    if not isinstance(table, dict) or not isinstance(table.get("set"), dict):
        raise ValueError("each [[settings]] needs set = { name = value }")
    _check_keys(table, "methods", "datasets", "set")
    table = {"methods": methods, "datasets": datasets} | table
    for name in _names(table, "datasets"):
        if name not in datasets:
            raise ValueError(f"[[settings]] names {name!r}, which is not among the suite's datasets")
    return Rule(_methods(table), table["datasets"], table["set"])


def _methods(table: dict[str, Any]) -> list[str]:
    return [ALIASES.get(name, name) for name in _names(table, "methods")]


def _names(table: dict[str, Any], key: str) -> list[str]:
    names = table.get(key)
    if not (isinstance(names, list) and names and all(isinstance(name, str) for name in names)):
        raise ValueError(f'{key} must be a list of names, such as {key} = ["a", "b"]')
    return names


def _check_keys(table: dict[str, Any], *known: str) -> None:
    for key in table:
        if key not in known:
            raise ValueError(f"unknown key {key!r}: choose from {', '.join(known)}")
