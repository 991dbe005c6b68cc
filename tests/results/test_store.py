import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from sfumato.datasets import catalogue
from sfumato.datasets.request import DataOptions
from sfumato.datasets.splits import RandomSplits
from sfumato.results.environment import describe
from sfumato.results.forecasts import decode
from sfumato.results.record import SCORES
from sfumato.results.scores import load_scores
from sfumato.results.store import Store

pytestmark = pytest.mark.usefixtures("inline")


def fitted(work):
    """The methods fitted since the last call."""
    names = {name for name, _ in work.fits()}
    (work.methods / "fits").unlink(missing_ok=True)
    return names


def test_results_has_the_public_columns(work):
    assert work.results().columns.tolist() == ["method", "dataset", "split", *SCORES]
    work.run("linear")
    results = work.results()
    assert results["split"].tolist() == [0, 1]
    assert results.columns[results.isna().any()].tolist() == ["nll_binned", "energy", "energy_scaled"]


def test_only_what_changed_is_run_again(work):
    work.add_linear("other")
    work.run("linear,other")
    assert fitted(work) == {"linear", "other"}
    work.run("other,linear")
    assert fitted(work) == set()
    work.run("other,linear", "--set", "spread=1")
    assert fitted(work) == set()
    work.add_linear("other", sample="samples + 1")
    work.run("linear,other")
    assert fitted(work) == {"other"}


def test_an_edit_hides_old_splits_and_undoing_it_brings_them_back(work):
    work.run("linear")
    original = work.results()
    work.add_linear(sample="samples + 100")
    work.run("linear", "--splits", "1")
    assert work.results()["split"].tolist() == [1]
    fitted(work)
    work.add_linear()
    work.run("linear")
    assert fitted(work) == set()
    pd.testing.assert_frame_equal(work.results(), original)


def test_variants_and_seeds_are_columns_of_their_own(work):
    for arguments in ([], ["--set", "spread=2"], ["--seed", "1"]):
        work.run("linear", *arguments)
    widths = work.results().groupby("method")["width90"].mean()
    assert widths["linear[spread=2.0]"] == pytest.approx(2 * widths["linear"])
    assert widths["linear[seed=1]"] != widths["linear"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:100],
        lambda data: b"",
        lambda data: b"\xff\x00garbage",
        lambda data: b"[]",
        lambda data: data.replace(b'"rmse": ', b'"rmse": 1'),
        lambda data: data.replace(b'"format": 2', b'"format": 3'),
    ],
)
def test_a_damaged_record_is_named_and_redone(work, damage):
    work.run("linear")
    original, path = work.results(), work.records()[0]
    path.write_bytes(damage(path.read_bytes()))
    assert str(path) in work.cli("status").stderr
    assert len(work.results()) == 1
    assert str(path) in work.run("linear").stderr
    assert len(work.fits()) == 3
    pd.testing.assert_frame_equal(work.results(), original)


def test_a_failure_never_replaces_a_result(work):
    work.run("linear")
    store = Store(work.path)
    store.save(replace(store.current()[0][0], error="in another run"))
    assert load_scores(work.path, reference=False)["error"].tolist() == [None, None]


@pytest.mark.parametrize("name", ["a_b&c%|<x>", "../../../x", "..", "=SUM(A1)"])
def test_names_stay_text(work, name):
    work.add_linear(name, file="odd.py")
    work.run(name)
    assert len(work.records()) == len(list(work.path.parent.rglob("*.json"))) == 2
    assert set(load_scores(work.path, reference=False)["method"]) == {name}
    assert set(work.results()["method"]) == {"'=SUM(A1)" if name.startswith("=") else name}


def table(seed=0):
    generator = np.random.default_rng(seed)
    x = generator.normal(size=60).round(3)
    kind = ["rare"] * 2 + ["a", "b"] * 29
    return pd.DataFrame({"x": x, "kind": kind, "y": (2 * x + generator.normal(size=60)).round(3)})


def test_a_file_scores_the_same_however_it_is_saved_and_named(work):
    table().to_csv(work.path / "plain.csv", index=False)
    table().to_csv(work.path / "a, b.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    for name in ("plain.csv", "a, b.csv"):
        work.run("linear", "--dataset", str(work.path / name), "--target", "y")
    results = work.results().set_index("dataset")
    np.testing.assert_array_equal(results.loc["plain.csv:y", "crps"], results.loc["a, b.csv:y", "crps"])


def test_other_data_under_one_name_get_their_own_row(work):
    path = work.path / "data.csv"
    for seed, method in enumerate(["linear", "marginal"]):
        table(seed).to_csv(path, index=False)
        work.run(method, "--dataset", str(path), "--target", "y")
    rows = dict(zip(*(work.results()[column] for column in ("method", "dataset")), strict=True))
    assert rows["marginal"] == "data.csv:y"
    assert rows["linear"].startswith("data.csv:y@")


def test_splits_that_encode_to_other_widths_share_a_job(work):
    frame = table()
    frame.loc[RandomSplits().cut(60, 0)[1][0], "x"] = np.nan  # a training row in split 1 alone
    path = work.path / "data.csv"
    frame.to_csv(path, index=False)
    dataset = catalogue.load(str(path), work.path, DataOptions(["y"]))
    assert dataset.split(0).X_train.shape != dataset.split(1).X_train.shape
    work.run("marginal", "--dataset", str(path), "--target", "y")
    assert work.results()["split"].tolist() == [0, 1]


def test_a_resumed_block_gives_the_scores_of_a_whole_one(work):
    arguments = ("wcrps", "--set", "max_epochs=2")
    work.run(*arguments)
    whole = work.results()
    work.records()[1].unlink()
    work.run(*arguments)
    pd.testing.assert_frame_equal(work.results(), whole, check_exact=True)


def test_several_targets_need_a_method_that_has_them(work):
    table().assign(z=table(1)["y"]).to_csv(work.path / "data.csv", index=False)
    arguments = ["--dataset", str(work.path / "data.csv"), "--target", "y", "--target", "z"]
    assert "linear predicts one target" in work.run("linear", *arguments, status=1).stderr
    work.run("marginal", *arguments)
    assert (work.results()["energy"] > 0).all()


def test_a_user_can_name_the_hardware(monkeypatch):
    monkeypatch.setenv("SFUMATO_HARDWARE", "the slow nodes")
    assert describe.__wrapped__("cpu")["hardware"] == "the slow nodes"


def test_the_reference_fills_in_what_was_not_run(work, tmp_path, monkeypatch):
    reference = tmp_path / "reference"
    monkeypatch.setattr("sfumato.results.reference.reference_dir", lambda: reference)
    work.run("linear,marginal")
    for method in ("linear", "marginal"):  # the second export keeps the first
        work.cli("export-reference", "--method", method, "--dataset", "diabetes", "--to", str(reference))
    assert (reference / "scores.csv").read_text() == work.cli("results").stdout
    linear, _ = json.loads((reference / "provenance.json").read_text())["cells"]
    assert linear["settings"] == {"spread": 1.0}
    assert linear["environments"][0].keys() == {"device", "hardware", "versions", "commit"}

    own, shipped = load_scores(work.path, reference=False), load_scores(tmp_path / "empty")
    inexact = ["source", "seconds", "cpu_seconds", "scoring_seconds", "test_ratio", "pit_curve"]
    pd.testing.assert_frame_equal(shipped.drop(columns=inexact), own.drop(columns=inexact), rtol=1e-14)
    np.testing.assert_allclose(shipped["pit_curve"].tolist(), own["pit_curve"].tolist(), atol=1e-5)

    for path in work.records():
        path.unlink()
    assert "1 splits to run" in work.run("linear", "--splits", "0").stderr
    assert load_scores(work.path)["source"].tolist() == ["own", "reference", "reference", "reference"]
    work.add_linear(sample="samples + 1")
    work.run("linear", "--splits", "0")
    assert load_scores(work.path)["source"].tolist() == ["own", "reference", "reference"]


def test_the_reference_grows_by_what_it_lacks_on_any_machine(work, tmp_path, monkeypatch):
    reference = tmp_path / "reference"
    monkeypatch.setattr("sfumato.results.reference.reference_dir", lambda: reference)

    def go_on(splits):
        shutil.rmtree(work.path / "results", ignore_errors=True)
        work.run("linear", "--splits", splits, "--from-reference")
        work.cli("export-reference", "--method", "linear", "--dataset", "diabetes", "--to", str(reference))
        return work.results()["split"].tolist(), pd.read_csv(reference / "scores.csv")["split"].tolist()

    assert go_on("0-1") == ([0, 1], [0, 1])
    assert go_on("0-3") == ([2, 3], [0, 1, 2, 3])
    scores = pd.read_csv(reference / "scores.csv")
    scores.assign(mae=scores["mae"].mask(scores["split"] == 1)).to_csv(reference / "scores.csv", index=False)
    assert go_on("0-3") == ([1], [0, 1, 2, 3])
    work.add_linear(sample="samples + 1")
    assert go_on("2") == ([2], [2])


def test_a_list_of_methods_can_hold_a_variant_s_label(work, tmp_path):
    work.run("linear,marginal")
    work.run("linear", "--set", "spread=2.0", "--seed", "3")
    labels = set(work.results()["method"]) - {"linear"}
    assert any("," in label for label in labels)
    work.cli("export-reference", "--method", ",".join(labels), "--dataset", "diabetes", "--to", str(tmp_path))
    assert set(pd.read_csv(tmp_path / "scores.csv")["method"]) == labels


def test_a_record_keeps_its_forecasts(work):
    work.run("linear")
    store = Store(work.path)
    for record in store.current()[0]:
        forecast, y = decode(store.forecasts_path(record.cell, record.split).read_bytes())
        assert forecast.crps(y).mean() == pytest.approx(record.scores["crps"], rel=1e-3)
        assert -forecast.log_prob(y).mean() == pytest.approx(record.scores["nll"], abs=0.005)


def test_a_failed_cell_is_not_exported(work):
    work.add_linear(fit="raise RuntimeError")
    work.run("linear", status=1)
    result = work.cli("export-reference", "--method", "linear", "--dataset", "diabetes", status=1)
    assert "linear failed on split 0" in result.stderr
    assert not (work.path / "results/reference").exists()
