import os
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sfumato.errors import InputError
from sfumato.tables import limits, sheets
from sfumato.tables.files import read_dataset, read_features
from sfumato.tables.options import Options


def csv(table, **options):
    return table.to_csv(index=False, lineterminator="\n", **options)


def spelled(table, form, marks=",."):
    """The table with its numbers as text, with these thousands and decimal marks."""
    respell = str.maketrans(",.", marks)
    numbers = table.select_dtypes("number").map(lambda value: form.format(value).translate(respell))
    return table.assign(**numbers)


VARIANTS = {
    "clean": csv,
    "utf-8 with a mark": lambda t: csv(t).encode("utf-8-sig"),
    "windows-1252": lambda t: csv(t).replace("\n", "\r\n").encode("cp1252"),
    "Excel's Unicode text": lambda t: csv(t, sep="\t").replace("\n", "\r\n").encode("utf-16"),
    "old Mac line ends": lambda t: csv(t).replace("\n", "\r"),
    "decomposed accents": lambda t: unicodedata.normalize("NFD", csv(t)),
    "semicolons, decimal commas": lambda t: csv(t, sep=";", decimal=","),
    "thousands commas": lambda t: csv(spelled(t, "{:,}")),
    "thousands points": lambda t: csv(spelled(t, "{:,}", ".,"), sep=";"),
    "thousands spaces": lambda t: csv(spelled(t, "{:,}", "\u202f,"), sep=";"),
    "currency": lambda t: csv(spelled(t, "${:,}")),
    "units": lambda t: csv(spelled(t, "{} kg")),
    "quotes": lambda t: csv(t, quoting=1),
    "bars": lambda t: csv(t, sep="|"),
    "separator line": lambda t: "sep=;\n" + csv(t, sep=";"),
    "title": lambda t: "Sales,,,\n\n# exported today\n" + csv(t),
    "group names": lambda t: "Home,,Sale,\n" + csv(t),
    "empty rows": lambda t: csv(t).replace("\n", "\n\n,,,\n", 3) + ",,,\n\n",
    "trailing separators": lambda t: csv(t).replace("\n", ",\n"),
    "totals": lambda t: csv(t) + f",Total,{t.price.sum()},\n",
    "pandas' index": lambda t: t.to_csv(),
    "column order": lambda t: csv(t.iloc[:, ::-1]),
    "header case": lambda t: csv(t.rename(columns=lambda name: f" {name.upper()} ")),
    "label case": lambda t: csv(t).replace("Zürich", "ZÜRICH ", 2),
    **{
        f"dates as {form}": lambda t, form=form: csv(t, date_format=form)
        for form in ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d-%b-%y", "%B %d, %Y", "%Y-%m-%dT%H:%M:%SZ"]
    },
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_way_of_saving_gives_the_same_table(variant, homes, write):
    data = read_dataset(write(VARIANTS[variant](homes)), ["price"])
    area, city, sold = (column for _, column in data.table.features.items())
    np.testing.assert_allclose(data.y, homes.price, rtol=1e-14)
    np.testing.assert_allclose(area, homes["area m²"], rtol=1e-14)
    assert list(city) == list(homes.city.str.lower())
    assert list(sold) == list(homes.sold)


def rows(*cells):
    """A file whose column x repeats these cells."""
    return "x;y\n" + "".join(f"{cells[row % len(cells)]};{row}\n" for row in range(12))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (b"\xef\xbb\xbf\r\n,,\r\n", "is empty"),
        (b"PK\x03\x04\x14\0\0\0" * 9, "not a text file"),
        ("x,y\n", "no data rows"),
        ("x,y\n1,2\n2,\n", "too few rows: 1 have a target"),
        ("x,why,z\n1,2,3\n", "no column 'y'; the nearest are 'why'"),
        ("y,y\n1,2\n", "'y' twice"),
        ("x,y\n1,low\n2,high\n", "holds text, such as 'low'"),
        (rows(1, 2) + "3;about 4\n", "'about 4' in data row 13"),
        (rows(1, 2) + "3;inf\n", "'inf' in data row 13"),
        ("x,y\n1,2\n1,5,2\n", "data row 2 has more cells"),
        (rows(1, 2) + '"3;4\n5;6\n', "do not form a table"),
        (rows("1.234", "2.500"), "column 'x'.*decimal or a thousands mark"),
        (rows("01/02/2024", "01/03/2024"), "column 'x'.*day or the month"),
        (rows("same"), "no column to predict from; 'x' holds a single value"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(content, message, write):
    with pytest.raises(InputError, match=f"table.csv: .*{message}"):
        read_dataset(write(content), ["y"])


@pytest.mark.parametrize(
    ("module", "limit"),
    [(limits, "MAX_ROWS"), (limits, "MAX_COLUMNS"), (limits, "MAX_CELLS"), (sheets, "MAX_FILE_BYTES")],
)
def test_a_file_past_a_limit_is_refused(module, limit, homes, write, monkeypatch):
    monkeypatch.setattr(module, limit, 3)
    with pytest.raises(InputError, match="limit of 3"):
        read_dataset(write(csv(homes)), ["price"])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["(1.5)", "2.5-", "−3"], [-1.5, -2.5, -3]),
        (["12%", "7,5 %"], [12, 7.5]),
        (["1,23,456.5", "1e3"], [123456.5, 1000]),
        (["1\u2019234.5", "\u20132"], [1234.5, -2]),
        (["TRUE", "false"], [1, 0]),
        (["1", "#DIV/0!", "-", "N/A", "2"], [1, np.nan, np.nan, np.nan, 2]),
    ],
)
def test_spellings_of_numbers(cells, values, write):
    data = read_dataset(write(rows(*cells)), ["y"])
    np.testing.assert_array_equal(data.table.features.x[: len(values)], values)
    assert not any("Warning" in note for note in data.notes)


def test_stray_text_leaves_a_column_numeric_and_is_reported(write):
    data = read_dataset(write(rows(1, 2, 3, *["unknown"] * 9)), ["y"])
    assert data.table.features.x.sum() == 6
    assert "9 cell(s) that are not numbers like its others, such as 'unknown' in data row 4" in data.notes[-1]


def test_a_cell_in_another_unit_is_a_named_gap(write):
    data = read_dataset(write(rows("5 kg", "300 g", "7 kg")), ["y"])
    np.testing.assert_array_equal(data.table.features.x[:3], [5, np.nan, 7])
    assert "'300 g' in data row 2" in data.notes[-1]


def test_another_column_settles_an_ambiguous_mark(write):
    content = "x;y\n" + "".join(f"{row + 1}.500;{row},5\n" for row in range(10))
    assert read_dataset(write(content), ["y"]).table.features.x.iloc[0] == 1500


def test_ids_text_and_rows_without_a_target_are_left_out_and_named(homes, write):
    homes = homes.assign(
        HomeId=range(40),
        code=[f"H{row}" for row in range(40)],
        country="here",
        year=range(1980, 2020),
        agent_id=[1, 2] * 20,
        remark=[f"the roof has leaked {row % 8} times" for row in range(40)],
    )
    homes.loc[3, "price"] = np.nan
    data = read_dataset(write(csv(homes)), ["price", "area m²"])
    assert data.table.schema.left_out == {
        "HomeId": "ids",
        "code": "ids",
        "country": "a single value",
        "remark": "free text",
    }
    assert data.y.shape == (39, 2)
    assert {"Left out 'code', which holds ids.", "Left out 1 row(s) without a target."} <= set(data.notes)


def test_a_later_file_is_read_as_the_fitted_one_was(homes, write):
    schema = read_dataset(
        write(csv(homes, sep=";", decimal=",", date_format="%d/%m/%Y")), ["price"]
    ).table.schema
    table, _, _ = next(
        read_features(write("Sold;extra;City;Area M2\n01/02/2024;a;7;1,234\n;;;\nNA;b;NA;NA\n"), schema)
    )
    assert table.features.iloc[0].tolist() == [1.234, "7", pd.Timestamp("2024-02-01")]
    assert table.features.iloc[1:].isna().to_numpy().sum() == 6
    with pytest.raises(InputError, match="fitted on dates"):
        next(read_features(write("sold,city,area m2\nsoon,Oslo,1\n"), schema))


def test_a_single_column_keeps_its_blank_rows_and_decimal_commas(write):
    schema = read_dataset(write(rows("1,5", "2,5")), ["y"]).table.schema
    table, _, _ = next(read_features(write("x\n1,5\n\n2,25\n3,5\n"), schema))
    np.testing.assert_array_equal(table.features.x, [1.5, np.nan, 2.25, 3.5])


@pytest.mark.parametrize(
    ("name", "target", "shape"),
    [
        ("forestfires", "area", (517, 12)),
        ("penguins_raw", "Body Mass (g)", (342, 11)),
        ("sao_paulo_traffic", "Slowness in traffic (%)", (135, 17)),
    ],
)
def test_real_tables(name, target, shape):
    path = Path(os.environ.get("SFUMATO_DATA_MIRROR", "")) / "tables" / f"{name}.csv"
    if not path.is_file():
        pytest.skip("needs the data mirror")
    data = read_dataset(path, [target])
    dialect = {"sep": ";", "decimal": ","} if name == "sao_paulo_traffic" else {}
    assert data.table.features.shape == shape
    np.testing.assert_allclose(data.y, pd.read_csv(path, **dialect)[target].dropna())


def test_indian_prices_are_read_once_their_gaps_are_declared():
    path = Path(os.environ.get("SFUMATO_DATA_MIRROR", "")) / "tables" / "used_cars.csv"
    if not path.is_file():
        pytest.skip("needs the data mirror")
    with pytest.raises(InputError, match=r"in data row \d+.*--missing 'Ask For Price'"):
        read_dataset(path, ["Price"])
    prices = pd.to_numeric(pd.read_csv(path).Price.str.replace(",", ""), errors="coerce").dropna()
    np.testing.assert_array_equal(read_dataset(path, ["Price"], Options(missing=["Ask For Price"])).y, prices)


@pytest.mark.parametrize(("late", "value"), [("1.234", 1234), ("1.234,5", 1234.5), ("2,5 ", 2.5)])
def test_the_first_rows_decimal_mark_holds_for_a_late_cell_of_text(late, value, write):
    content = "x;y\n" + "1,125;1,5\n2,250;2\n" * 140_000 + f"{late};3\n"
    x = read_dataset(write(content), ["y"]).table.features["x"]
    assert x.iloc[[0, -2, -1]].tolist() == [1.125, 2.25, value]
