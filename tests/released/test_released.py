"""Files that released versions wrote still open, whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sfumato
from sfumato.benchmarks.exchange import imported
from sfumato.report.sections import gallery
from sfumato.results import figures
from sfumato.results.frames import to_frame
from sfumato.results.record import Record
from sfumato.results.reference import export, reference_rows
from sfumato.results.scores import load_scores
from sfumato.results.store import Store

HERE = Path(__file__).parent
KEY = "51bd7e330a0fb6fa"  # under which 0.2.0 stored the record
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


def test_a_record_keeps_its_place_in_the_store_and_has_gaps_for_newer_scores(tmp_path):
    data = (HERE / "record-format1.json").read_bytes()
    folder = tmp_path / "results/runs/wcrps/yacht" / KEY
    folder.mkdir(parents=True)
    (folder / "0.json").write_bytes(data)
    assert Store(tmp_path).is_finished(Record.from_json(data).cell, 0)
    assert load_scores(tmp_path, reference=False)[["crps", "mae"]].isna().to_numpy().tolist() == [
        [False, True]
    ]


def test_a_reference_keeps_its_scores_as_it_grows(tmp_path):
    folder = shutil.copytree(HERE / "reference-format1", tmp_path / "reference")
    written, before = pd.read_csv(folder / "scores.csv"), reference_rows(folder)
    pd.testing.assert_frame_equal(to_frame(before)[written.columns], written)
    export([Record.from_json((HERE / "record-format1.json").read_bytes())], folder)
    after = [row for row in reference_rows(folder) if row["method"] != "wcrps"]
    pd.testing.assert_frame_equal(to_frame(after), to_frame(before))
    assert [row["environments"] for row in after] == [row["environments"] for row in before]


def test_a_figure_result_opens():
    (result,) = figures.load(HERE / "reference-format1" / "figures").values()
    assert result.recipe.experiment == "mnist"
    assert list(gallery.section([(result, False)]).files) == ["figures/mnist.png", "figures/mnist.pdf"]


@pytest.mark.parametrize("name", ["pool", "wcrps-plus", "mdn"])
def test_a_model_of_format_2_predicts_what_it_did(name):
    table = sfumato.load(HERE / "0.3.0" / f"{name}.sfumato").predict_table(
        pd.DataFrame({"size": [-1.0, 0.5], "kind": ["a", "b"]})
    )
    np.testing.assert_allclose(table, pd.read_csv(HERE / "0.3.0" / f"{name}.csv"), atol=0.01)


def test_the_store_the_reference_and_the_export_of_0_3_0_open(tmp_path):
    work = shutil.copytree(HERE / "0.3.0", tmp_path / "work")
    shutil.move(work / "store", (work / "results").mkdir() or work / "results" / "runs")
    scores = sfumato.load_scores(work, reference=False).set_index("method")
    for method in ("marginal", "theirs"):
        law, y = sfumato.load_forecasts(method, "diabetes", workdir=work)
        assert law.crps(y).mean() == pytest.approx(scores.loc[method, "crps"], rel=1e-3)
    assert reference_rows(work / "reference")[0]["crps"] == pytest.approx(scores.loc["marginal", "crps"])
    (result,) = imported(work / "splits", "again", work, None)
    assert result.record.scores["crps"] == pytest.approx(scores.loc["theirs", "crps"])
