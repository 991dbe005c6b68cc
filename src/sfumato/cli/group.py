"""What every command does about messages and errors."""

import logging
from typing import Any

import click

from sfumato.errors import InputError


class _Echo(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


class PlainErrors(click.Group):
    """Logs go to standard error, and what the user can put right is told without a traceback."""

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
