import gzip

import numpy as np
import pandas as pd
import pytest

from sfumato.tables import streams
from sfumato.tables.files import read_dataset, read_features

FORMS = {
    "t.csv": lambda frame: frame.to_csv(index=False).encode(),
    "t.csv.gz": lambda frame: gzip.compress(frame.to_csv(index=False).encode()),
    "excel.csv": lambda frame: (
        "Title\r\n"
        + frame.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
        + "Total;;\r\n"
        + ";;\r\n" * 30
    ).encode("cp1252"),
    "wide.txt": lambda frame: frame.to_csv(index=False, sep="\t").encode("utf-16"),
    "t.parquet": lambda frame: frame.to_parquet(),
}


@pytest.mark.parametrize("name", FORMS)
def test_blocks_hold_the_rows_of_the_whole_file(name, tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    towns = ["Oslo", "Lima"] * 245 + ["Zürich"] * 10  # the first accent comes late
    frame = pd.DataFrame({"town": towns, "x": random.normal(size=500).round(2), "y": random.normal(size=500)})
    (path := tmp_path / name).write_bytes(FORMS[name](frame))
    schema = read_dataset(path, ["y"]).table.schema
    [(whole, _, _)] = read_features(path, schema)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(streams, "BLOCK_CELLS", 60)
    blocks = [table.features.astype({"town": object}) for table, _, _ in read_features(path, schema)]
    assert len(blocks) > 10
    pd.testing.assert_frame_equal(pd.concat(blocks), whole.features.astype({"town": object}))
