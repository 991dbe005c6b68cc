"""The suites' tables, a user's table by URL, and OpenML's."""

import hashlib
import json
import threading
import warnings
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import _openml

from sfumato.datasets import catalogue
from sfumato.datasets.suite import shipped_tables
from sfumato.errors import InputError

CHECKS = pd.read_csv(Path(__file__).with_name("checks.csv"), index_col="name")
ROWS = "".join(f"{i},{'ab'[i % 2]},{3 * i + i % 2}\n" for i in range(40))


@pytest.mark.parametrize("name", shipped_tables())
def test_a_table_has_its_known_shape_mean_and_first_test_row(name, mirror, tmp_path):
    dataset, known = catalogue.load(name, tmp_path), CHECKS.loc[name]
    train, test = dataset.splitter.cut(dataset.rows, 0)
    assert (*dataset.features.shape, test[0]) == (known.rows, known.features, known.first_test_row)
    assert dataset.y.reshape(dataset.rows, -1)[:, 0].mean() == pytest.approx(
        known.first_target_mean, rel=1e-5
    )
    assert len(train) <= 2400 and len(test) <= 600 and not set(train) & set(test)
    assert np.isfinite(dataset.split(0).X_test).all()


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder, and the URL of a local server that offers it."""
    monkeypatch.delenv("SFUMATO_DATA_MIRROR", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (folder := tmp_path / "site").mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.usefixtures("inline")
def test_a_suite_adds_a_table_by_url_and_gets_a_leaderboard(site, work):
    folder, url = site
    (folder / "t.csv").write_text(f"x,kind,y\n{ROWS}")
    digest, suite = hashlib.sha256((folder / "t.csv").read_bytes()).hexdigest(), work.path / "mine.toml"
    table = f'[[tables]]\nname = "toy"\nurl = "{url}/t.csv"\nsha256 = "{digest}"\ncredit = "Our lab"'
    suite.write_text(f'methods = ["marginal", "linear"]\nbaseline = "marginal"\n{table}')
    work.cli("run", "--suite", str(suite))
    assert "linear leads" in work.cli("report", "--suite", str(suite)).stdout
    assert "Our lab" in work.cli("cite").stdout


def test_openml(site, tmp_path, monkeypatch):
    folder, url = site
    header = "@relation t\n@attribute x numeric\n@attribute kind {a,b}\n@attribute y numeric\n@data\n"
    arff = (header + ROWS).encode()
    about = {"id": "7", "name": "t", "version": "1", "format": "ARFF", "status": "active", "description": ""}
    about |= {"file_id": "7", "url": f"{url}/data", "md5_checksum": hashlib.md5(arff).hexdigest()}
    flags = dict.fromkeys(["is_ignore", "is_row_identifier"], "false") | {"number_of_missing_values": "0"}
    features = [
        {"index": str(index), "name": name, "data_type": kind, "is_target": str(name == "y").lower(), **flags}
        for index, (name, kind) in enumerate([("x", "numeric"), ("kind", "nominal"), ("y", "numeric")])
    ]
    answers = {
        "_DATA_INFO": {"data_set_description": about},
        "_DATA_FEATURES": {"data_features": {"feature": features}},
    }
    for name, answer in (answers | {"_DATA_QUALITIES": {}}).items():
        (folder / f"{name}7").write_text(json.dumps(answer))
        monkeypatch.setattr(_openml, name, f"{url}/{name}{{}}")
    (folder / "data").write_bytes(arff)
    dataset = catalogue.load("openml:7", tmp_path)
    assert (dataset.splits, dataset.y[3], dataset.features.dtypes["kind"]) == (5, 10, "category")
    monkeypatch.setattr(_openml.time, "sleep", lambda seconds: None)
    with (
        pytest.raises(InputError, match="could not fetch openml:8"),
        warnings.catch_warnings(action="ignore"),
    ):
        catalogue.load("openml:8", tmp_path)
