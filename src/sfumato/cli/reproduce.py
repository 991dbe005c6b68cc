"""`sfumato reproduce`."""

from contextlib import suppress
from pathlib import Path

import click

from sfumato.cli import options
from sfumato.cli.run import exit_if_failed
from sfumato.errors import InputError

BEYOND_THE_PAPER = ["wcrps-plus", "pool"]


@click.command()
@options.methods_option
@options.datasets_option
@options.splits_option
@click.option(
    "--figures/--no-figures",
    default=None,
    help="Train the figures' models.  [default: yes, unless methods, datasets or splits are chosen]",
)
@options.from_reference_option
@options.device_option
@options.jobs_option
@options.scheduler_option
@options.workdir_option
def reproduce(
    methods: list[str],
    datasets: list[str],
    splits: list[int] | None,
    figures: bool | None,
    from_reference: bool,
    device: str | None,
    jobs: int | None,
    scheduler: str | None,
    workdir: Path,
) -> None:
    """Run the paper's table, its figures, then wcrps-plus and pool.

    Cheap jobs go first and the report is rewritten as they finish. It is safe to interrupt: the same command
    resumes. The reference results count as work done only with --from-reference.
    """
    from sfumato.benchmarks import runner
    from sfumato.benchmarks.plan import Request, plan
    from sfumato.datasets.suite import paper_suite
    from sfumato.report.render import write_report
    from sfumato.results.store import Store
    from sfumato.training.devices import choose_device

    paper, store = paper_suite(), Store(workdir)
    cells = plan(
        Request(methods or paper.methods + BEYOND_THE_PAPER, datasets or paper.datasets, splits), workdir
    )

    def refresh() -> None:
        with suppress(InputError):  # no reason to stop training; the last report, below, tells of it
            write_report(workdir)

    def run(beyond: bool) -> int:
        chosen = [cell for cell in cells if (cell.entry.name in BEYOND_THE_PAPER) == beyond]
        if not chosen:
            return 0
        with runner.open_workers(device, jobs, scheduler) as workers:
            return runner.run(chosen, store, workers, refresh, from_reference)

    failures, failed_figures = run(beyond=False), []
    if figures or (figures is None and not (methods or datasets or splits)):
        from sfumato.benchmarks.experiments.runner import run_all

        refresh()
        failed_figures = run_all(workdir, choose_device(device), from_reference)
        refresh()
    failures += run(beyond=True)
    write_report(workdir)
    click.echo(f"The report is in {workdir / 'report'}", err=True)
    exit_if_failed(failures)
    if failed_figures:
        raise click.ClickException(f"no figure for {', '.join(failed_figures)}; the same command retries")
