"""Files that released versions wrote still open, whole."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sfumato
from sfumato.results.record import Record

HERE = Path(__file__).parent
PREDICTIONS = json.loads((HERE / "models" / "predictions.json").read_text())


@pytest.mark.parametrize("name", PREDICTIONS)
def test_a_model_predicts_what_it_did(name):
    model = sfumato.load(HERE / "models" / f"{name}.sfumato")
    table = model.predict_table(pd.DataFrame({"size": [-1.0, 0.5], "kind": ["a", "b"]}))
    np.testing.assert_allclose(table, PREDICTIONS[name], atol=0.01)


def test_a_record_keeps_its_scores():
    data = (HERE / "record-format1.json").read_bytes()
    record = Record.from_json(data)
    assert (record.cell.method, record.cell.dataset, record.split) == ("wcrps", "yacht", 0)
    assert record.scores == json.loads(data)["scores"]
