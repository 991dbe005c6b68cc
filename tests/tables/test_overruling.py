"""A column's reading is decided once, and the user can overrule it."""

import gzip

import numpy as np
import pandas as pd
import pytest

from sfumato.datasets import catalogue
from sfumato.datasets.request import DataOptions
from sfumato.datasets.splits import RandomSplits
from sfumato.errors import InputError
from sfumato.tables.files import read_dataset, read_features
from sfumato.tables.options import Options


@pytest.fixture
def column(write):
    """Reads a file whose column x holds these cells, over and over."""

    def read(cells, sep=",", **options):
        table = pd.DataFrame({"x": np.resize(cells, max(40, len(cells)))}).assign(y=lambda t: t.index % 7)
        return read_dataset(write(table.to_csv(index=False, sep=sep)), ["y"], Options(**options))

    return read


@pytest.fixture
def later(write):
    def read(fitted, cells, sep=",", **options):
        path = write(pd.DataFrame({"x": cells, "z": 1}).to_csv(index=False, sep=sep))
        return next(read_features(path, fitted.table.schema, Options(**options)))[0].features.x.tolist()

    return read


def test_another_unit_is_refused(column, later):
    fitted = column(["50 kg", "70 kg"])
    assert later(fitted, ["60kg", "61"]) == [60, 61]
    with pytest.raises(InputError, match=r"'x' has '110 lb'.*in 'lb'.*in 'kg'"):
        later(fitted, ["60 kg", "110 lb"])


@pytest.mark.parametrize("sep", ",;")
def test_one_odd_cell_does_not_change_a_column(sep, column):
    data = column([f"{n},000" for n in range(45, 84)] + ["31,00"], sep)
    assert data.table.features.x.iloc[0] == 45_000
    assert "'31,00' in data row 40" in data.notes[-1]


@pytest.mark.parametrize(("fitted", "month"), [("25/03/2023", 2), ("03/25/2023", 1)])
def test_a_date_reads_alike_in_any_company(fitted, month, column, later):
    model = column([fitted, "01/01/2023"])
    assert later(model, ["01/02/2024"])[0].month == later(model, ["01/02/2024", fitted])[0].month == month
    with pytest.raises(InputError, match="--day-first or --month-first"):
        later(model, ["01/02/2024", "25/02/2024", "02/25/2024"])


def test_a_bare_number_among_units_is_a_number(column):
    assert column(["74 bhp", "103.5 bhp", "0"]).table.features.x.tolist()[:3] == [74, 103.5, 0]


def test_times_with_points(column):
    assert column(["18.00.00", "09.10.11"]).table.features.x.dt.hour.tolist()[:2] == [18, 9]
    with pytest.raises(InputError, match="--type 'x=time'"):
        column(["09.10.11", "10.11.12"])
    assert column(["09.10.11", "10.11.12"], types={"x": "time"}).table.features.x.iloc[0].minute == 10
    assert column(["09.10.11", "10.11.12"], types={"x": "date"}).table.features.x.iloc[0].year == 2011


def test_postcodes_are_categories_unless_declared_numbers(column):
    assert column(["01067", "04109", "10115"]).table.features.x.dtype == "category"
    assert column(["01067", "04109"], types={"X": "number"}).table.features.x.iloc[0] == 1067


def test_a_code_for_gaps_is_named_with_its_option_which_the_model_remembers(column, later):
    cells = [-200] * 10 + list(range(1, 41))
    assert "--missing -200" in column(cells).notes[-1]
    declared = column(cells, missing=["-200"])
    assert not any("Warning" in note for note in declared.notes)
    np.testing.assert_array_equal(later(declared, ["-200.0", "3"]), [np.nan, 3])


def test_options_settle_what_the_file_leaves_open(column):
    assert column(["1.234", "2.500"], ";", decimal=",").table.features.x.iloc[0] == 1234
    assert column(["1.234", "2.500"], ";", decimal=".").table.features.x.iloc[0] == 1.234
    assert column(["01/02/2024", "01/03/2024"], day_first=False).table.features.x.iloc[0].month == 1


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz", "t.CSV", "t.zip"])
def test_other_formats_give_the_same_table(name, homes, write, tmp_path):
    expected, path = read_dataset(write(homes.to_csv(index=False)), ["price"]), tmp_path / name
    {".xlsx": homes.to_excel, ".parquet": homes.to_parquet}.get(path.suffix, homes.to_csv)(path, index=False)
    data = read_dataset(path, ["price"])
    pd.testing.assert_frame_equal(data.table.features, expected.table.features, check_dtype=False)
    np.testing.assert_array_equal(data.y, expected.y)


def test_a_sheet_can_be_chosen(homes, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        homes[:10].to_excel(book, sheet_name="Old", index=False)
        homes.to_excel(book, sheet_name="New", index=False, startrow=3)
    assert "--sheet" in read_dataset(path, ["price"]).notes[0]
    assert len(read_dataset(path, ["price"], Options(sheet="new")).y) == 40
    with pytest.raises(InputError, match="'Old', 'New'"):
        read_dataset(path, ["price"], Options(sheet="Newest"))


def test_a_damaged_archive_is_refused(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"x,y\n1,2\n" * 99)[:-12])
    with pytest.raises(InputError, match="cannot read the file"):
        read_dataset(tmp_path / "t.csv.gz", ["y"])


def test_many_names_over_short_rows_are_refused(write):
    with pytest.raises(InputError, match=r"limit of|far shorter"):
        read_dataset(write(",".join(f"c{n}" for n in range(5000)) + "\n" + "1,2\n" * 100_000), ["c1"])


def test_test_rows_do_not_shape_a_benchmarks_features(write, tmp_path):
    table = pd.DataFrame({"x": np.arange(40) % 5, "code": "7", "y": np.arange(40.0)}).astype({"x": str})
    clean = catalogue.load(str(write(table.to_csv(index=False))), tmp_path, DataOptions(["y"])).split(0)
    table.loc[RandomSplits().cut(40, 0)[1], ["x", "code"]] = [[f"word{n}", "8"] for n in range(4)]
    changed = catalogue.load(str(write(table.to_csv(index=False))), tmp_path, DataOptions(["y"])).split(0)
    np.testing.assert_array_equal(changed.X_train, clean.X_train)


def test_each_column_may_have_its_own_decimal_mark(write):
    rows = "".join(f"{i}.0;{i % 3}.0;{i},5\n" for i in range(9))
    data = read_dataset(write(f"a;b;y\n{rows}"), ["y"])
    assert (data.table.features["a"].sum(), data.y.sum()) == (36, 40.5)
