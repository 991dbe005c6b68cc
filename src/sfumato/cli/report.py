"""`sfumato report` and `sfumato cite`."""

import re
from pathlib import Path
from typing import Any

import click

from sfumato.cli import options


def _powers(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, int | None]:
    texts = options.pairs(context, option, tuple(pair for pair in given if pair != "auto"))
    if not all(re.fullmatch(r"[+-]?\d\d?", text) for text in texts.values()):
        raise click.BadParameter("write auto, or a dataset and a whole number, such as naval=-3")
    return {name: int(text) for name, text in texts.items()} | dict.fromkeys({"auto"}.intersection(given))


methods_option = click.option(
    "--method", "methods", multiple=True, metavar="M[,M]", help="These columns, in this order."
)
datasets_option = click.option(
    "--dataset", "datasets", multiple=True, metavar="D[,D]", help="These rows, in this order."
)


@click.command()
@methods_option
@datasets_option
@options.suite_option
@click.option("--metric", "metrics", multiple=True, metavar="S[,S]", help="Only these, such as crps,nll.")
@click.option(
    "--name",
    "names",
    multiple=True,
    callback=options.pairs,
    metavar="NAME=TEXT",
    help="Show a method or a dataset as TEXT.",
)
@click.option(
    "--power",
    "powers",
    multiple=True,
    callback=_powers,
    metavar="DATASET=N",
    help="Count a row in units of 10^N. Or: auto.",
)
@click.option("--sizes/--no-sizes", default=True, help="The column n of the main tables.")
@options.workdir_option
def report(suite: Any, workdir: Path, **choice: Any) -> None:
    """Render tables and figures from stored scores.

    Writes the folder report/, prints its main tables, and trains nothing.
    """
    from sfumato.report.formats.markdown import overview
    from sfumato.report.render import write_report

    click.echo(overview(write_report(workdir, suite if suite.name else None, **choice)))
    click.echo(f"The whole report is in {workdir / 'report' / 'index.html'}", err=True)


@click.command()
@methods_option
@datasets_option
@options.suite_option
@options.workdir_option
def cite(suite: Any, workdir: Path, **choice: Any) -> None:
    """Print BibTeX for the methods and data of the last report, or of those that you choose."""
    last = workdir / "report" / "references.bib"
    if last.is_file() and not (suite.name or any(choice.values())):
        click.echo(last.read_text("utf-8"), nl=False)
        return
    from sfumato.report.citations import bibliography
    from sfumato.report.render import chosen_board

    click.echo(bibliography(chosen_board(workdir, suite if suite.name else None, **choice), suite), nl=False)
