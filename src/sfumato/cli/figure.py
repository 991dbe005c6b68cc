"""`sfumato figure`."""

from pathlib import Path
from typing import Any

import click

from sfumato.cli import options
from sfumato.errors import InputError


@click.command()
@click.argument("experiment", type=click.Choice(["mona-lisa", "paraboloid", "mnist"]))
@click.option(
    "--image",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="For mona-lisa: learn this picture instead.",
)
@options.set_option
@options.device_option
@options.workdir_option
def figure(
    experiment: str, image: Path | None, overrides: dict[str, Any], device: str | None, workdir: Path
) -> None:
    """Train and draw one of the paper's figures.

    Prints its scores and rewrites the report. What this workdir has already trained is only redrawn.
    """
    from tabulate import tabulate

    from sfumato.benchmarks.experiments.runner import run
    from sfumato.report.render import write_report
    from sfumato.training.devices import choose_device

    result = run(experiment, overrides, workdir, choose_device(device), image)
    rows = [{"method": method, **scores} for method, scores in result.scores.items()]
    click.echo(tabulate(rows, "keys", floatfmt=".4f"))
    write_report(workdir)
    picture = workdir / "report" / "figures" / f"{result.recipe.stem}.png"
    click.echo(f"The figure is {picture}, with a PDF beside it", err=True)


@click.command("export-figures")
@options.reference_option
@options.workdir_option
def export_figures(folder: Path | None, workdir: Path) -> None:
    """For maintainers: copy the figures' results into the reference."""
    from sfumato.results import figures

    results = [
        result for result in figures.load(figures.own_folder(workdir)).values() if result.recipe.is_default
    ]
    if not results:
        raise InputError(f"{workdir} holds no figure with default settings; `sfumato figure` trains one")
    folder = folder or workdir / "results" / "reference"
    figures.export(results, folder)
    click.echo(f"Exported {', '.join(result.recipe.stem for result in results)} to {folder}", err=True)
