"""`sfumato run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sfumato.cli import options

if TYPE_CHECKING:
    from sfumato.datasets.suite import Suite


@click.command()
@options.methods_option
@options.data_options
@options.set_option
@options.tune_option
@options.seeds_option
@options.from_reference_option
@options.device_option
@options.jobs_option
@options.scheduler_option
@options.workdir_option
def run(
    methods: list[str],
    datasets: list[str],
    suite: "Suite",
    overrides: dict[str, Any],
    grid: dict[str, Any],
    from_reference: bool,
    device: str | None,
    jobs: int | None,
    scheduler: str | None,
    workdir: Path,
    **details: Any,
) -> None:
    """Train and score methods on datasets or your own files.

    Finished splits are kept, so the same command resumes an interrupted run and retries failures.
    """
    from sfumato.benchmarks import rescoring, runner
    from sfumato.benchmarks.plan import Request, plan
    from sfumato.results.store import Store

    if both := overrides.keys() & grid.keys():
        raise click.UsageError(f"{both.pop()} is given to both --set and --tune")
    methods, datasets = methods or suite.methods, datasets or suite.datasets
    if not (methods and datasets):
        raise click.UsageError("give --method and --dataset, or --suite; `sfumato list` shows the choices")
    cells = plan(Request(methods, datasets, overrides=overrides | grid, suite=suite, **details), workdir)
    store, keys = Store(workdir), {job.cell.key for job in cells}
    with runner.open_workers(device, jobs, scheduler) as workers:
        failures = runner.run(cells, store, workers, from_reference=from_reference)
    rescoring.rescore_new(keys, workdir)
    exit_if_failed(failures)


def exit_if_failed(failures: int) -> None:
    if failures:
        raise click.ClickException(
            f"{failures} split{'s' * (failures > 1)} failed. "
            "`sfumato status` shows why, and the same command retries."
        )
