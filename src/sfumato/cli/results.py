"""Commands that read the store."""

from pathlib import Path

import click

from sfumato.cli import options
from sfumato.errors import InputError


@click.command()
@options.workdir_option
def results(workdir: Path) -> None:
    """Print this workdir's per-split scores as CSV."""
    from sfumato.results.frames import INDEX, to_csv
    from sfumato.results.record import SCORES
    from sfumato.results.scores import own_scores

    scores = own_scores(workdir)
    failed = scores["error"].notna()
    click.echo(to_csv(scores.loc[~failed, [*INDEX, *SCORES]]), nl=False)
    if failed.any():
        click.echo(f"Failed splits left out: {failed.sum()}. See `sfumato status`.", err=True)


@click.command()
@options.workdir_option
def status(workdir: Path) -> None:
    """Show what has finished, and why anything failed."""
    from tabulate import tabulate

    from sfumato.results.scores import own_scores

    scores = own_scores(workdir)
    if scores.empty:
        click.echo("Nothing has been run in this workdir.")
        return
    rows = [
        [
            *names,
            f"{cell['error'].isna().sum()}/{cell['splits'].max()}",
            cell["error"].count(),
            f"{cell['seconds'].sum():.0f}",
        ]
        for names, cell in scores.groupby(["method", "dataset"])
    ]
    click.echo(tabulate(rows, ["method", "dataset", "finished", "failed", "seconds"], disable_numparse=True))
    for (method, dataset, cause), failed in scores.groupby(["method", "dataset", "error"]):
        click.echo(f"\n{method} on {dataset}, split {', '.join(map(str, failed['split']))}:\n  {cause}")


@click.command("export-reference")
@options.methods_option
@options.datasets_option
@options.reference_option
@options.workdir_option
def export_reference(methods: list[str], datasets: list[str], folder: Path | None, workdir: Path) -> None:
    """For maintainers: add finished splits to the reference.

    Takes the built-in methods and peers on the UCI datasets. A variant is taken if --method gives its label.
    """
    from sfumato.datasets.uci import UCI
    from sfumato.registry.builtin import BUILTIN, PEERS
    from sfumato.results.reference import export
    from sfumato.results.store import Store

    methods = methods or [*BUILTIN, *PEERS]
    chosen = [
        record
        for records in Store(workdir).current()
        for record in records
        if record.cell.method in methods and record.cell.dataset in (datasets or UCI)
    ]
    if failed := next((record for record in chosen if record.error), None):
        raise InputError(  # the splits that did not fail would be a biased sample
            f"{failed.cell.method} failed on split {failed.split} of {failed.cell.dataset}: "
            "run it again, or leave the cell out with --method or --dataset"
        )
    if not chosen:
        raise InputError(f"{workdir} holds no runs of those methods and datasets; see `sfumato status`")
    folder = folder or workdir / "results" / "reference"
    export(chosen, folder)
    click.echo(f"Exported {len(chosen)} splits to {folder}", err=True)
