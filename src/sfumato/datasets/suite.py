"""Suites: which methods run on which datasets, and with what settings. Free of heavy imports."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import msgspec

from sfumato.errors import InputError

FOLDER = Path(__file__).with_name("suites")
TABLE_SUITES = ("modern", "joint", "develop")
REPORTED_SUITES = ("modern", "joint")
Name = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9][\w.-]*\Z")]


class TableSpec(msgspec.Struct, forbid_unknown_fields=True):
    """A table to download. Its columns are numbers, but for text and those in `categories`."""

    name: Name
    url: Annotated[str, msgspec.Meta(pattern="^https?://")]
    sha256: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]
    targets: list[str] | Annotated[int, msgspec.Meta(ge=1)] = 1  # names, or how many of the last columns
    drop: list[str] = []
    categories: list[str] = []
    separator: str = ","
    header: bool = True
    credit: str = ""
    path: Annotated[str, msgspec.Meta(pattern=r"^(\w[\w.-]*(/\w[\w.-]*)*)?\Z")] = (
        ""  # in the cache, if not the usual one
    )

    @property
    def cached(self) -> str:
        file = re.sub(r"[^\w.-]|^\.", "_", self.url.partition("?")[0].rpartition("/")[2]) or "table"
        return self.path or f"suites/{self.name}/{file}"


class Rule(msgspec.Struct, forbid_unknown_fields=True):
    """Settings for some of a suite's methods and datasets; by default, for all."""

    values: dict[str, Any] = msgspec.field(default={}, name="set")
    tune: dict[str, list[Any]] = {}
    methods: list[str] = []
    datasets: list[str] = []


class Suite(msgspec.Struct, forbid_unknown_fields=True):
    methods: list[str] = []
    datasets: list[str] = []
    tables: list[TableSpec] = []
    rules: list[Rule] = msgspec.field(default=[], name="settings")
    sweep: dict[str, list[Any]] = {}  # each value of each setting makes a column
    baseline: str | None = None  # of its leaderboard
    name: str = ""

    def settings(self, method: str, dataset: str, aliases: Mapping[str, str] | None = None) -> dict[str, Any]:
        """Where rules overlap, the later one wins. A setting to tune has the value {"tune": choices}."""
        settings: dict[str, Any] = {}
        for rule in self.rules:
            methods = [(aliases or {}).get(name, name) for name in rule.methods or self.methods]
            if method in methods and dataset in (rule.datasets or self.datasets):
                settings |= rule.values | {name: {"tune": choices} for name, choices in rule.tune.items()}
        return settings


@cache
def shipped_suite(name: str) -> Suite:
    return read_suite(FOLDER / f"{name}.toml")


def paper_suite() -> Suite:
    return shipped_suite("paper")


def shipped_tables() -> dict[str, TableSpec]:
    return {table.name: table for name in TABLE_SUITES for table in shipped_suite(name).tables}


def find_suite(name: str) -> Suite:
    """A shipped suite, or a file."""
    if name in ("paper", *TABLE_SUITES):
        return shipped_suite(name)
    if not Path(name).is_file():
        raise InputError(
            f"unknown suite {name!r}: give a TOML file, or one of paper, {', '.join(TABLE_SUITES)}"
        )
    return read_suite(Path(name))


def read_suite(path: Path) -> Suite:
    try:
        suite = msgspec.convert({"name": path.stem} | tomllib.loads(path.read_text("utf-8-sig")), Suite)
    except ValueError as error:
        raise InputError(f"suite {path}: {error}") from error
    suite.datasets = list(dict.fromkeys([*suite.datasets, *(table.name for table in suite.tables)]))
    for rule in suite.rules:
        if others := [name for name in rule.datasets if name not in suite.datasets]:
            raise InputError(
                f"suite {path}: [[settings]] names {others[0]!r}, which is not among its datasets"
            )
    return suite
