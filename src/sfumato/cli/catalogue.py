"""Commands about the methods and datasets on offer."""

from pathlib import Path
from typing import Any

import click

from sfumato.cli import options
from sfumato.errors import InputError


@click.command("list")
@options.workdir_option
def list_(workdir: Path) -> None:
    """List the methods, datasets and suites."""
    from sfumato.datasets.suite import TABLE_SUITES, shipped_suite
    from sfumato.datasets.uci import GENERATED, UCI
    from sfumato.registry.builtin import ALIASES
    from sfumato.registry.entry import METRIC_PREFIX
    from sfumato.registry.lookup import discover

    methods = []
    for name, entries in discover(workdir).items():
        for entry in entries:
            notes = [] if entry.builtin else [entry.origin]
            notes += [f"alias {alias}" for alias, meant in ALIASES.items() if meant == name]
            notes += ["DUPLICATE NAME"] * (len(entries) > 1)
            methods.append((entry.name, f"{entry.summary} ({'; '.join(notes)})" if notes else entry.summary))
    uci = [(name, f"{spec.rows:,} x {spec.features}, {spec.splits} splits") for name, spec in UCI.items()]
    datasets = [
        *uci,
        *GENERATED.items(),
        ("FILE.csv", "your own, with --target COLUMN"),
        ("openml:ID", "from OpenML"),
    ]
    suites = [(name, ", ".join(shipped_suite(name).datasets)) for name in TABLE_SUITES]
    metrics = [
        (name.removeprefix(METRIC_PREFIX), own[0].origin) for name, own in discover(workdir, True).items()
    ]
    formatter = click.HelpFormatter(width=120)
    for title, rows in [
        ("Methods", methods),
        ("Datasets", datasets),
        ("Suites", suites),
        *[("Metrics", metrics)] * bool(metrics),
    ]:
        with formatter.section(title):
            formatter.write_dl(rows)
    click.echo(formatter.getvalue(), nl=False)


@click.command()
@options.datasets_option
@options.suite_option
@options.workdir_option
def fetch(datasets: list[str], suite: Any, workdir: Path) -> None:
    """Download datasets now, for use offline. By default, the paper's nine."""
    from sfumato.datasets.catalogue import fetch_uci
    from sfumato.datasets.public import fetch_table
    from sfumato.datasets.suite import shipped_tables
    from sfumato.datasets.uci import UCI

    tables = {table.name: table for table in suite.tables} | shipped_tables()
    for name in datasets:
        if name not in UCI and name not in tables:
            raise InputError(f"no dataset {name!r} to fetch: choose from {', '.join([*UCI, *tables])}")
    for name in datasets or suite.datasets or UCI:
        if name in UCI or name in tables:
            click.echo(fetch_uci(name, workdir) if name in UCI else fetch_table(tables[name], workdir))
