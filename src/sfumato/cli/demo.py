"""`sfumato demo`."""

from itertools import groupby
from pathlib import Path

import click

from sfumato.cli import options
from sfumato.cli.run import exit_if_failed


@click.command()
@options.methods_option
@options.device_option
@options.jobs_option
@options.workdir_option
def demo(methods: list[str], device: str | None, jobs: int | None, workdir: Path) -> None:
    """Try the paper's methods on two small problems, offline and on a short schedule.

    Everything goes to demo/ in the workdir.
    """
    from sfumato.benchmarks import runner
    from sfumato.benchmarks.demo import demo_cells, predicted_densities
    from sfumato.datasets.generated import BIMODAL_PROBE
    from sfumato.report.demo import draw_densities, summary
    from sfumato.results.files import write_atomic
    from sfumato.results.scores import load_scores
    from sfumato.results.store import Store

    folder = workdir / "demo"
    if not Store(folder).root.exists():
        for name in filter(
            lambda name: (folder / name).exists(), ["scores.md", "densities.png", "picture.png"]
        ):
            raise click.ClickException(f"the demo would replace {folder / name}; choose another --workdir")
    cells, store = demo_cells(methods, workdir), Store(folder)
    with runner.open_workers(device, jobs) as workers:
        # One problem at a time, so that the workers compile different methods' kernels.
        problems = groupby(cells, lambda cell: cell.dataset.name)
        failures = sum(runner.run(list(own), store, workers) for _, own in problems)
    tables = summary(load_scores(folder, reference=False))
    click.echo(tables)
    write_atomic(folder / "scores.md", tables)
    exit_if_failed(failures)
    truth, densities = predicted_densities(cells, store)
    write_atomic(folder / "densities.png", draw_densities(BIMODAL_PROBE, truth, densities))
    click.echo(f"Predicted against true densities: {folder / 'densities.png'}", err=True)
    if not methods:
        _picture(folder, device)


def _picture(folder: Path, device: str | None) -> None:
    from sfumato.benchmarks.experiments.runner import run_demo
    from sfumato.report.plots.pictures import strip
    from sfumato.results.files import write_atomic
    from sfumato.training.devices import choose_device

    drawn = strip(run_demo(folder, choose_device(device)), "picture")
    write_atomic(folder / "picture.png", drawn["picture.png"])
    click.echo(f"A picture learnt as one distribution per row: {folder / 'picture.png'}", err=True)
