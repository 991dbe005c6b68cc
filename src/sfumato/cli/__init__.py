"""The `sfumato` command. Each command imports what it needs when it runs, so that start-up stays quick."""

import click

from sfumato import __version__
from sfumato.cli.catalogue import fetch, list_
from sfumato.cli.check import check
from sfumato.cli.demo import demo
from sfumato.cli.figure import export_figures, figure
from sfumato.cli.group import PlainErrors
from sfumato.cli.model import fit, predict
from sfumato.cli.report import report
from sfumato.cli.reproduce import reproduce
from sfumato.cli.results import export_reference, results, status
from sfumato.cli.run import run


@click.group(cls=PlainErrors, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Distribution-free regression: reproduce Kelen et al. (ICLR 2025), and add your own method or data."""


main.add_command(list_)
main.add_command(fetch)
main.add_command(demo)
main.add_command(run)
main.add_command(reproduce)
main.add_command(figure)
main.add_command(report)
main.add_command(results)
main.add_command(status)
main.add_command(check)
main.add_command(export_reference)
main.add_command(export_figures)
main.add_command(fit)
main.add_command(predict)
