"""export-splits and import."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sfumato.datasets import catalogue

pytestmark = pytest.mark.usefixtures("inline")
DRAWS = stats.norm.ppf(np.random.default_rng(0).permutation(np.arange(500) + 0.5) / 500)


def line(folder):
    """The means and the sd that a model in another language would predict."""
    train, test = (pd.read_csv(folder / name) for name in ("train.csv", "test.csv"))
    y, A = train.pop("y"), np.c_[train, np.ones(len(train))]
    slopes = np.linalg.lstsq(A, y)[0]
    return (np.c_[test, np.ones(len(test))] @ slopes)[:, None], np.std(y - A @ slopes)


@pytest.fixture
def out(work):
    work.cli("export-splits", "--dataset", "diabetes", "--splits", "0-1", "--out", str(work.path / "out"))
    for folder in (work.path / "out/diabetes").glob("*/"):
        means, sd = line(folder)
        np.savetxt(folder / "samples.csv", means + sd * DRAWS, delimiter=",")
    return work.path / "out"


def test_test_targets_stay_behind(out):
    split = catalogue.load("diabetes", Path()).split(1)
    np.testing.assert_allclose(pd.read_csv(out / "diabetes/1/test.csv"), split.X_test)
    np.testing.assert_allclose(pd.read_csv(out / "diabetes/1/train.csv"), np.c_[split.X_train, split.y_train])


FORMS = {
    "samples": lambda frame, path: frame.to_csv(path, header=False, index=False),
    "pandas' defaults": lambda frame, path: frame.to_csv(path),
    "semicolons": lambda frame, path: frame.add_prefix("V").to_csv(
        path, sep=";", decimal=",", encoding="utf-8-sig"
    ),
    "quantiles": lambda frame, path: (
        path.unlink()
        or frame.quantile(np.arange(1, 20) / 20, axis=1)
        .T.rename(columns="{:.0%}".format)
        .to_csv(path.with_name("quantiles.csv"), index=False)
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_import_scores_as_the_same_model_run_here(work, out, form):
    for path in list(out.rglob("samples.csv")):
        FORMS[form](pd.read_csv(path, header=None), path)
    work.cli("import", str(out), "--method", "from R")
    work.run("linear")
    crps = work.results().groupby("method")["crps"].mean()
    assert crps["from R"] == pytest.approx(crps["linear"], rel=0.01)
    assert "‡ marks imported" in work.cli("report", "--dataset", "diabetes", "--metric", "crps").stdout


def edit(path, change):
    path.write_text("".join(change(path.read_text().splitlines(keepends=True))))


FAULTS = {
    "split 1 .* no samples.csv": lambda folder: (folder / "samples.csv").unlink(),
    "43 rows, and test.csv has 44": lambda folder: edit(folder / "samples.csv", lambda lines: lines[1:]),
    "row 1, column 1 holds 'NA'": lambda folder: edit(
        folder / "samples.csv", lambda lines: [re.sub("^[^,]*", "NA", lines[0]), *lines[1:]]
    ),
    "another order": lambda folder: edit(folder / "test.csv", lambda lines: [lines[0], *sorted(lines[1:])]),
    "has changed since": lambda folder: edit(
        folder.parent / "sfumato.json", lambda lines: [re.sub('sum": ".', 'sum": "z', own) for own in lines]
    ),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_import_is_refused_whole(work, out, cause):
    FAULTS[cause](out / "diabetes/1")
    assert re.search(cause, work.cli("import", str(out), "--method", "theirs", status=1).stderr)
    assert work.records() == []


def test_shuffled_forecasts_and_taken_names_are_noticed(work, out):
    assert "choose another" in work.cli("import", str(out), "--method", "wcrps", status=1).stderr
    edit(out / "diabetes/1/samples.csv", sorted)
    assert "order of test.csv" in work.cli("import", str(out), "--method", "theirs").stderr


def test_an_export_replaces_no_other_files(work):
    (work.path / "out/diabetes/0").mkdir(parents=True)
    assert (
        "other files"
        in work.cli(
            "export-splits", "--dataset", "diabetes", "--out", str(work.path / "out"), status=1
        ).stderr
    )


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_the_r_example_on_a_users_file(work):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"size": random.normal(size=100), "town": random.choice(["a", "b"], 100)})
    frame.assign(price=frame["size"] + 5 * (frame["town"] == "a") + random.normal(size=100)).to_csv(
        work.path / "h.csv", index=False
    )
    out = str(work.path / "out")
    work.cli(
        "export-splits",
        "--dataset",
        str(work.path / "h.csv"),
        "--target",
        "price",
        "--folds",
        "3",
        "--out",
        out,
    )
    subprocess.run(["Rscript", Path(__file__).parents[2] / "methods/linear.R", out], check=True)
    work.cli("import", out, "--method", "r-linear")
    assert work.results()["crps"].between(0.4, 0.8).tolist() == [True] * 3
