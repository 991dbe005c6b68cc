"""The error that users can act on."""


class InputError(ValueError):
    """Bad input. The message names the cause; the command prints it without a traceback."""
