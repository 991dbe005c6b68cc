"""`sfumato export-splits` and `sfumato import`: methods in any language."""

from pathlib import Path
from typing import Any

import click

from sfumato.cli import options

FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command("export-splits")
@options.data_options
@click.option("--out", type=FOLDER, required=True, help="It gets DATASET/SPLIT/train.csv and test.csv.")
@click.option("--encoded", is_flag=True, help="Write numbers alone, as the built-in methods get them.")
@options.workdir_option
def export_splits(datasets: list[str], out: Path, encoded: bool, workdir: Path, **details: Any) -> None:
    """Write each split as CSV files, without its test targets."""
    from sfumato.benchmarks.exchange import export
    from sfumato.benchmarks.plan import Request

    request = Request([], datasets or details["suite"].datasets, **details)
    if not request.datasets:
        raise click.UsageError("give --dataset or --suite; `sfumato list` shows the choices")
    for folder in export(request, out, workdir, encoded):
        click.echo(folder)


@click.command("import")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--method", required=True, metavar="NAME", help="What to call the column.")
@options.splits_option
@options.workdir_option
def import_(folder: Path, method: str, splits: list[int] | None, workdir: Path) -> None:
    """Score the forecasts in FOLDER/DATASET/SPLIT/samples.csv or quantiles.csv.

    samples.csv has no header, and a row of draws for each row of test.csv. quantiles.csv has its levels as
    the header.
    """
    from sfumato.benchmarks.exchange import imported
    from sfumato.benchmarks.rescoring import rescore_new
    from sfumato.results.store import Store

    results = imported(folder, method, workdir, splits)
    for result in results:
        Store(workdir).save(result.record, result.forecasts)
    rescore_new({result.record.cell.key for result in results}, workdir)
    click.echo(f"Imported {len(results)} split(s) as {method}. `sfumato report` shows them.", err=True)
