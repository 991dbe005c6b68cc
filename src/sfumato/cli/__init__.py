"""The `sfumato` command. Each command imports what it needs when it runs, so that start-up stays quick."""

import click

from sfumato import __version__
from sfumato.cli.catalogue import fetch, list_
from sfumato.cli.check import check
from sfumato.cli.demo import demo
from sfumato.cli.exchange import export_splits, import_
from sfumato.cli.figure import export_figures, figure
from sfumato.cli.group import PlainErrors
from sfumato.cli.model import fit, predict
from sfumato.cli.report import cite, report
from sfumato.cli.reproduce import reproduce
from sfumato.cli.results import export_reference, rescore, results, status
from sfumato.cli.run import run


@click.group(cls=PlainErrors, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Distribution-free regression: reproduce Kelen et al. (ICLR 2025), and add your own method or data."""


for command in (
    *(list_, fetch, demo, run, reproduce, figure, check, export_splits, import_, rescore),
    *(report, cite, results, status, export_reference, export_figures, fit, predict),
):
    main.add_command(command)
