import re
import shlex
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image

import sfumato
from sfumato.cli import main
from sfumato.methods.pool.method import Pool, PoolSettings

GUIDE = Path(__file__).parents[2] / "docs" / "own-data.md"
FIT = "fit sales.csv --out model --method mdn --set max_epochs=3 --target price"


@pytest.fixture(autouse=True)
def folder(sales, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sales.to_csv("sales.csv", sep=";", decimal=",", date_format="%d/%m/%Y")


def run(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def predictions(line):
    return pd.read_csv(StringIO(run(line).stdout))


def test_fit_tells_how_it_read_and_how_well_it_did():
    output = run(f"{FIT} --plot fit.png").stdout
    assert "Read 'sold' as dates from 2023-01-01 to 2023-12-24." in output
    assert "Left out 'Unnamed: 0', which holds ids." in output
    assert re.search(r"24 held-out rows.*price +mdn +\d.*price +marginal +\d", output, re.DOTALL)
    with Image.open("fit.png") as picture:
        assert picture.width > picture.height > 500


def test_predict_matches_columns_keeps_order_and_copes_with_new_labels(sales):
    run(FIT)
    new = sales.iloc[[40, 2, 5], ::-1].assign(city=["Oslo", "Rome", None])
    new.to_csv("new.csv", index=False, date_format="%d/%m/%Y")  # no day is past the 12th
    with pytest.warns(UserWarning, match="unseen"):
        expected = sfumato.load("model").predict_table(new, 0.8)
    table = predictions("predict model new.csv --coverage 0.8")
    assert list(table) == ["mean", "median", "lower", "upper"]
    np.testing.assert_allclose(table, expected)
    assert "Warning: column 'city' has 1 unseen" in run("predict model new.csv").stderr
    assert (predictions("predict model new.csv --coverage 0.8 --raw").lower != table.lower).all()


def test_columns_can_be_dropped_typed_and_given_roles(sales):
    sales.assign(shop=np.arange(120) // 3, trust=sales.days % 3).to_csv("sales.csv", index=False)
    assert "--time 'sold'" in run(FIT).stdout
    output = run(
        f"{FIT} --drop area --type days=category --group shop --weight trust --time sold --bounds 0,900"
    ).stdout
    assert re.findall(r"Read '(\w+)' as \d* ?(\w+)", output) == [
        ("city", "categories"),
        ("days", "categories"),
        ("sold", "dates"),
    ]
    assert "--time" not in output
    assert sfumato.load("model").bounds == [[0, 900]]


def test_predict_keeps_ids_as_they_are(sales):
    run(FIT)
    sales[:3].assign(id=["007", "=1+1", "-5"]).to_csv("new.csv", index=False)
    lines = run("predict model new.csv --keep id").stdout.splitlines()
    assert [line.partition(",")[0] for line in lines] == ["id", "007", "'=1+1", "-5"]


def test_a_model_replaces_only_a_model():
    Path("model").write_text("my thesis")
    assert "saving would replace it" in run(FIT, 1).stderr
    assert Path("model").read_text() == "my thesis"


def test_targets_names_stay_text(sales):
    sales.rename(columns={"days": "=$x^$"}).to_csv("sales.csv")
    run(f"{FIT} --target '=$x^$'")
    assert list(predictions("predict model sales.csv --plot new.pdf"))[3:5] == ["price_upper", "'=$x^$_mean"]
    assert Path("new.pdf").read_bytes().startswith(b"%PDF")


def test_a_model_fitted_on_an_array_predicts_a_file(problem):
    X, y = problem(60)
    X = np.column_stack([np.ones(60), X])
    model = sfumato.Regressor("mdn", {"max_epochs": 1}).fit(X, y)
    model.save("model")
    pd.DataFrame(X).add_prefix("x").to_csv("new.csv")
    np.testing.assert_allclose(predictions("predict model new.csv"), model.predict_table(X), atol=1e-6)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fit sales.csv --out model --target prise", 1, "the nearest are 'price'"),
        ("fit sales.csv --out model --target city", 1, "holds text"),
        ("fit sales.csv --out model --target price --method gp", 1, "only built-in"),
        ("fit sales.csv --out ./sales.csv --target price", 2, "overwrite the data"),
        (f"{FIT} --plot plot.doc", 2, ".png or .pdf"),
        (f"{FIT} --seed 1 --seed 2", 2, "--seed is given 2 times"),
        (f"{FIT} --set max_epochs=4", 2, "max_epochs is set twice"),
        (f"{FIT} --type area=text", 2, "COLUMN=TYPE"),
        (f"{FIT} --bounds 5", 2, "LOW,HIGH"),
        (f"{FIT} --drop town", 1, "no column 'town'"),
        (f"{FIT} --weight area", 1, "data row 6"),
        ("predict sales.csv sales.csv", 1, "not a sfumato model"),
    ],
)
def test_mistakes_get_a_message_and_write_nothing(line, status, message):
    assert message in run(line, status).stderr
    assert [path.name for path in Path().iterdir()] == ["sales.csv"]


def test_the_guide_runs(monkeypatch):
    # The guide shows default settings; here they are made quick.
    monkeypatch.setattr(Pool, "defaults", PoolSettings(effort=0.02))
    names = {}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            output = run(line.removeprefix("sfumato ").partition(" > ")[0]).stdout
    assert output.startswith("mean,median,lower,upper\n")
    assert names["bounds"].shape == (len(names["X_new"]), 2)
    assert names["search"].best_score_ < 0
