"""Commands that read the store."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sfumato.cli import options
from sfumato.errors import InputError

if TYPE_CHECKING:
    from sfumato.results.record import Record


@click.command()
@options.workdir_option
def results(workdir: Path) -> None:
    """Print this workdir's per-split scores as CSV."""
    from sfumato.results.frames import INDEX, own_metrics, to_csv
    from sfumato.results.record import SCORES
    from sfumato.results.scores import load_scores

    scores = load_scores(workdir, reference=False)
    failed, seeds = scores["error"].notna(), ["seed"] if scores.duplicated(INDEX).any() else []
    click.echo(to_csv(scores.loc[~failed, [*INDEX, *SCORES, *own_metrics(scores), *seeds]]), nl=False)
    if failed.any():
        click.echo(f"Failed splits left out: {failed.sum()}. See `sfumato status`.", err=True)


@click.command()
@options.workdir_option
def status(workdir: Path) -> None:
    """Show what has finished, and why anything failed."""
    from tabulate import tabulate

    from sfumato.results.scores import load_scores

    scores = load_scores(workdir, reference=False)
    if scores.empty:
        click.echo("Nothing has been run in this workdir.")
        return
    rows = [
        [
            *names,
            f"{cell['error'].isna().sum()}/{cell['splits'].max() * cell['seed'].nunique()}",
            cell["error"].count(),
            f"{cell['seconds'].sum():.0f}",
        ]
        for names, cell in scores.groupby(["method", "dataset"])
    ]
    click.echo(tabulate(rows, ["method", "dataset", "finished", "failed", "seconds"], disable_numparse=True))
    for (method, dataset, cause), failed in scores.groupby(["method", "dataset", "error"]):
        click.echo(f"\n{method} on {dataset}, split {', '.join(map(str, failed['split']))}:\n  {cause}")


@click.command()
@options.methods_option
@options.datasets_option
@click.option("--metric", "names", multiple=True, metavar="NAME", help="Only this one.  [default: all]")
@options.workdir_option
def rescore(methods: list[str], datasets: list[str], names: tuple[str, ...], workdir: Path) -> None:
    """Apply the metrics in methods/ to stored forecasts, with no training."""
    from sfumato.benchmarks import rescoring
    from sfumato.results.store import Store

    store, metrics = Store(workdir), rescoring.find_metrics(workdir, names)
    if not metrics:
        raise InputError(
            f'{workdir / "methods"} defines no metric; decorate a function with @sfumato.metric("NAME")'
        )
    changed = rescoring.rescore(_chosen(store.current(), methods, datasets), store, metrics)
    click.echo(f"Scored {changed} split(s) with {', '.join(metrics)}.", err=True)


def _chosen(
    cells: list[list["Record"]], methods: Collection[str], datasets: Collection[str]
) -> list["Record"]:
    records = [record for own in cells for record in own]
    records = [r for r in records if r.cell.method in (methods or [r.cell.method])]
    if records := [r for r in records if r.cell.dataset in (datasets or [r.cell.dataset])]:
        return records
    raise InputError("the workdir holds no runs of those methods and datasets; see `sfumato status`")


@click.command("export-reference")
@options.methods_option
@options.datasets_option
@options.reference_option
@options.workdir_option
def export_reference(methods: list[str], datasets: list[str], folder: Path | None, workdir: Path) -> None:
    """For maintainers: add finished splits to the reference.

    Takes the built-in methods and peers on the UCI datasets and the reported suites. A variant is taken
    if --method gives its label.
    """
    from sfumato.datasets.suite import REPORTED_SUITES, shipped_suite
    from sfumato.datasets.uci import UCI
    from sfumato.registry.builtin import BUILTIN, PEERS
    from sfumato.results.reference import export
    from sfumato.results.store import Store

    folders = dict.fromkeys(UCI, "") | {
        d: name for name in REPORTED_SUITES for d in shipped_suite(name).datasets
    }
    chosen = _chosen(Store(workdir).current(), methods or [*BUILTIN, *PEERS], datasets or folders)
    chosen = [record for record in chosen if not record.cell.seed or "seed=" in record.cell.method]
    if failed := next((record for record in chosen if record.error), None):
        raise InputError(  # the splits that did not fail would be a biased sample
            f"{failed.cell.method} failed on split {failed.split} of {failed.cell.dataset}: "
            "run it again, or leave the cell out with --method or --dataset"
        )
    folder = folder or workdir / "results" / "reference"
    for name in {folders.get(record.cell.dataset, "") for record in chosen}:
        export([record for record in chosen if folders.get(record.cell.dataset, "") == name], folder / name)
    click.echo(f"Exported {len(chosen)} splits to {folder}", err=True)
