"""`sfumato report`."""

from pathlib import Path

import click

from sfumato.cli.options import workdir_option


@click.command()
@click.option("--method", "methods", multiple=True, metavar="M[,M]", help="Only these.  [default: all]")
@click.option("--dataset", "datasets", multiple=True, metavar="D[,D]", help="Only these.  [default: all]")
@click.option("--metric", "metrics", multiple=True, metavar="S[,S]", help="Only these, such as crps,nll.")
@workdir_option
def report(
    methods: tuple[str, ...], datasets: tuple[str, ...], metrics: tuple[str, ...], workdir: Path
) -> None:
    """Render tables and figures from stored scores.

    Writes the folder report/, prints its main tables, and trains nothing.
    """
    from sfumato.report.formats.markdown import overview
    from sfumato.report.render import write_report

    written = write_report(workdir, methods, datasets, metrics)
    click.echo(overview(written))
    click.echo(f"The whole report is in {workdir / 'report' / 'index.html'}", err=True)
