"""The error that users can act on, and how any error is told to them."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """Bad input. The message names the cause; the command prints it without a traceback.

    >>> from sfumato import Samples
    >>> Samples([0, float("nan")])
    Traceback (most recent call last):
    sfumato.errors.InputError: samples contain NaN
    """


def describe_error(error: BaseException) -> str:
    """One line: the exception, and the last place outside installed libraries that it passed through."""
    if isinstance(error, InputError):
        return str(error)
    text = ": ".join(filter(None, [type(error).__name__, " ".join(str(error).split())[:500]]))
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith((sys.prefix, sys.base_prefix, "<"))]
    if isinstance(error, SyntaxError) or not own:
        return text
    return f"{text} ({Path(own[-1].filename).name}, line {own[-1].lineno})"


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Put `subject` in front of the message of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error


CROSSED = "the quantiles of {} row(s) crossed, and were sorted"
