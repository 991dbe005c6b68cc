"""CSV."""

from collections.abc import Mapping, Sequence

import pandas as pd

from sfumato.results.files import csv_text


def csv_file(rows: Sequence[Mapping[str, object]]) -> bytes:
    """Six significant digits: more would record rounding noise, which differs between machines."""
    safe = [{key: csv_text(v) if isinstance(v, str) else v for key, v in row.items()} for row in rows]
    return pd.DataFrame(safe).to_csv(index=False, float_format="%.6g", lineterminator="\n").encode()
