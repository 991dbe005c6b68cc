"""Writing files safely."""

import os
import re
import uuid
from pathlib import Path

TEMPORARY = f".{'[0-9a-f]' * 32}.tmp"  # what a kill in the middle of `write_atomic` can leave


def write_atomic(path: Path, data: bytes | str) -> None:
    """Readers see the old file or the whole new one, whatever happens meanwhile. Text is UTF-8."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(data.encode() if isinstance(data, str) else data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)


def csv_text(text: str) -> str:
    """Text that a spreadsheet will not run as a formula. Quoting is left to the CSV writer."""
    risky = text.startswith(("=", "+", "-", "@", "\t", "\r")) and not re.fullmatch(r"[+-][\d.,]+", text)
    return f"'{text}" if risky else text
