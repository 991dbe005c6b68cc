"""Commands about the methods and datasets on offer."""

from pathlib import Path

import click

from sfumato.cli import options
from sfumato.errors import InputError


@click.command("list")
@options.workdir_option
def list_(workdir: Path) -> None:
    """List the methods and datasets."""
    from sfumato.datasets.catalogue import GENERATED
    from sfumato.datasets.uci import UCI
    from sfumato.registry.builtin import ALIASES
    from sfumato.registry.lookup import discover

    methods = []
    for name, entries in discover(workdir).items():
        for entry in entries:
            notes = [] if entry.builtin else [entry.origin]
            notes += [f"alias {alias}" for alias, meant in ALIASES.items() if meant == name]
            notes += ["DUPLICATE NAME"] * (len(entries) > 1)
            methods.append((entry.name, f"{entry.summary} ({'; '.join(notes)})" if notes else entry.summary))
    uci = [(name, f"{spec.rows:,} x {spec.features}, {spec.splits} splits") for name, spec in UCI.items()]
    datasets = [*uci, *GENERATED.items(), ("FILE.csv", "your own, with --target COLUMN")]
    formatter = click.HelpFormatter(width=200)
    for title, rows in (("Methods", methods), ("Datasets", datasets)):
        with formatter.section(title):
            formatter.write_dl(rows)
    click.echo(formatter.getvalue(), nl=False)


@click.command()
@options.datasets_option
@options.workdir_option
def fetch(datasets: list[str], workdir: Path) -> None:
    """Download the UCI datasets now, for use offline."""
    from sfumato.datasets.catalogue import fetch_uci
    from sfumato.datasets.uci import UCI

    for name in datasets:
        if name not in UCI:
            raise InputError(f"no dataset {name!r} to fetch: choose from {', '.join(UCI)}")
    for name in datasets or UCI:
        click.echo(fetch_uci(name, workdir))
