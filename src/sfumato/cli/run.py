"""`sfumato run`."""

from pathlib import Path
from typing import Any

import click

from sfumato.cli import options


@click.command()
@options.methods_option
@options.datasets_option
@click.option("--target", "targets", multiple=True, metavar="COLUMN", help="What to predict in a file.")
@options.splits_option
@options.set_option
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Any but 0 is a variant.")
@click.option(
    "--suite",
    "suite_path",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A TOML file of methods, datasets and settings.",
)
@options.reading_options(options.COLUMN_OPTIONS + options.SPELLING_OPTIONS)
@options.from_reference_option
@options.device_option
@options.jobs_option
@options.scheduler_option
@options.workdir_option
def run(
    methods: list[str],
    datasets: list[str],
    suite_path: Path | None,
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
    from sfumato.benchmarks import runner
    from sfumato.benchmarks.plan import Request, plan
    from sfumato.benchmarks.suite import Suite, read_suite
    from sfumato.results.store import Store

    suite = read_suite(suite_path) if suite_path else Suite()
    request = Request(methods or suite.methods, datasets or suite.datasets, suite=suite, **details)
    if not (request.methods and request.datasets):
        raise click.UsageError("give --method and --dataset, or --suite; `sfumato list` shows the choices")
    cells = plan(request, workdir)
    with runner.open_workers(device, jobs, scheduler) as workers:
        exit_if_failed(runner.run(cells, Store(workdir), workers, from_reference=from_reference))


def exit_if_failed(failures: int) -> None:
    if failures:
        raise click.ClickException(
            f"{failures} split{'s' * (failures > 1)} failed. "
            "`sfumato status` shows why, and the same command retries."
        )
