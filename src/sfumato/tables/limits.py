"""The limits on a table's size."""

from sfumato.errors import InputError

MIN_ROWS_TO_FIT = 5
MIN_ROWS_TO_BENCHMARK = 20  # which leaves two to test
MAX_ROWS = 10_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 100_000_000  # a fit holds several float64 copies
MAX_FILE_BYTES = 1_000_000_000


def check_size(rows: int = 1, columns: int = 1) -> None:
    sizes = [
        ("rows", rows, MAX_ROWS),
        ("columns", columns, MAX_COLUMNS),
        ("cells", rows * columns, MAX_CELLS),
    ]
    for what, count, limit in sizes:
        if count > limit:
            raise InputError(f"the table has more {what} than the limit of {limit:,}")
