"""What every command does about messages and errors."""

import logging
from collections import Counter
from typing import Any

import click

from sfumato.errors import InputError


class _Echo(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


def _refuse_repeats(command: click.Command, context: click.Context, arguments: list[str]) -> None:
    """Click would keep the last value, and drop the others without a word."""
    given = command.make_parser(context).parse_args(list(arguments))[2]
    for option, count in Counter(given).items():
        if count > 1 and not option.multiple:
            raise click.UsageError(
                f"{' or '.join(option.opts + option.secondary_opts)} is given {count} times; give it once"
            )


class PlainErrors(click.Group):
    """Logs go to standard error, and what the user can put right is told without a traceback."""

    def resolve_command(self, context: click.Context, arguments: list[str]) -> Any:
        name, command, rest = super().resolve_command(context, arguments)
        if command:
            _refuse_repeats(command, click.Context(command, context, name, resilient_parsing=True), rest)
        return name, command, rest

    def invoke(self, context: click.Context) -> Any:
        log, handler = logging.getLogger("sfumato"), _Echo()
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        try:
            return super().invoke(context)
        except BrokenPipeError:  # as in `sfumato results | head`, which click ends quietly
            raise
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except KeyboardInterrupt:
            click.echo("\nInterrupted. What had finished is kept; the same command does the rest.", err=True)
            context.exit(130)
        finally:
            log.removeHandler(handler)
