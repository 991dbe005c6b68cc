import pytest

from sfumato.errors import InputError
from sfumato.report.catalogue import METRICS, PAPER_METHODS
from sfumato.report.tables import markdown_table
from sfumato.results.frames import to_frame
from sfumato.results.record import SCORES


def bold(row):
    return [heading for heading, cell in row.items() if cell.bold]


def captions(report):
    return {table.name: table.caption for section in report.sections for table in section.tables}


def test_every_stored_score_has_a_table():
    assert set(METRICS) == set(SCORES)


def test_the_papers_columns_come_first_and_newer_methods_stay_apart(runs, around, report_of, lookup):
    shipped = [*sorted(PAPER_METHODS), "wcrps-mh", "wcrps-plus", "gp", "wcrps-plus[effort=2]"]
    cells = [runs(method, "boston", around(2)) for method in shipped]
    own = [runs(method, "boston", around(2), "own") for method in ("a-forest", "wcrps[width=20]")]
    report = report_of(*cells, *own, runs("wcrps", "a.csv", around(2), "own"))
    table = lookup(report, "nll")
    assert list(table) == ["boston", "a.csv"]
    assert list(table["boston"]) == [
        *("n", "Dropout", "PBP-MV", "Ensembles", "MDN", "MDN_bnn", "WCRPS", "WCRPS_e"),
        *("a-forest", "wcrps[width=20]"),
    ]
    assert table["boston"]["n"].text == "506"
    assert {"wcrps-plus", "GP", "a-forest"} < set(lookup(report, "all-crps"))
    assert "wcrps-plus[effort=2]" not in lookup(report, "all-crps")


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([0.000162, 0.000172], "0.000167 ± 0.000005"),
        ([2.7, 3.1], "2.90 ± 0.20"),
        ([41000, 43000], "42000 ± 1000"),
        ([2e-12, 4e-12], "3.00e-12 ± 1.00e-12"),
        ([0, 0], "0.000 ± 0.000"),
        ([1.5], "1.50 (1/20)"),
    ],
)
def test_digits_suit_the_scale(runs, values, shown):
    assert shown in markdown_table(to_frame(runs("wcrps", "naval", values)), "rmse")


def test_partial_and_own_cells_are_marked(runs, around, report_of, lookup):
    report = report_of(runs("mdn", "yacht", around(1)), runs("mine", "yacht", around(2, n=4), "own"))
    row = lookup(report, "crps")["yacht"]
    assert (row["MDN"].marks, row["mine"].marks) == ("", "(4/20) †")
    assert "† marks your own runs" in captions(report)["crps"]
    sources = lookup(report, "sources")
    assert [sources[name]["yacht"].detail for name in ("MDN", "mine")] == ["reference", "own"]


def test_bold_follows_the_shared_splits_and_not_the_printed_means(runs, report_of, lookup):
    report = report_of(runs("mdn", "power", [1, 1.1] + [9] * 18), runs("wcrps", "power", [2, 2.2]))
    assert bold(lookup(report, "rmse")["power"]) == ["MDN"]


def test_a_failed_split_leaves_a_gap_everywhere(runs, around, report_of, lookup):
    broken = runs("mdn", "yacht", [0.1] * 19 + ["it diverged"])
    report = report_of(broken, runs("wcrps", "yacht", around(1)), runs("crps", "yacht", around(2)))
    cell = lookup(report, "crps")["yacht"]["MDN"]
    assert (cell.text, cell.detail) == ("failed", "on 1 of 20 splits")
    assert lookup(report, "reproduction-nll")["MDN"]["yacht"].text == "failed"
    assert list(lookup(report, "ranks")) == ["WCRPS", "CRPS"]
    assert [cell.text for cell in lookup(report, "failures")["MDN"].values()] == [
        "yacht",
        "it diverged",
        "19",
    ]


def test_a_report_of_failures_alone(runs, report_of, lookup):
    assert lookup(report_of(runs("mdn", "wine", ["no memory"])), "nll")["wine"]["MDN"].text == "failed"


def test_spikes_on_wine_win_nothing(runs, around, report_of, lookup):
    def report(nll):
        spiky = runs("mdn", "wine", around(1.2), nll=around(nll), nll_kde=around(nll))
        plus = runs("wcrps-plus", "wine", around(1.1), nll=around(nll), nll_kde=around(nll))
        return report_of(spiky, plus, runs("wcrps-e", "wine", around(1.0)))

    blunt, sharp = report(5), report(-7)
    assert bold(lookup(sharp, "nll")["wine"]) == []
    assert not any(row["wine"].bold for row in lookup(sharp, "all-nll_kde").values())
    assert lookup(sharp, "tests-nll_kde")["WCRPS_e"]["wine (binned)"].text == "best"
    assert sharp.headlines == blunt.headlines
    assert sharp.files["paired-tests.csv"] == blunt.files["paired-tests.csv"]
    for name in ("ranks", "beyond-summary", "beyond-nll"):
        assert lookup(sharp, name) == lookup(blunt, name)


def test_choosing_nll_alone_still_ranks_wine_by_the_binned_score(runs, around, report_of, lookup):
    spiky = runs("mdn", "wine", around(1.2), nll=around(-7))
    report = report_of(spiky, runs("wcrps", "wine", around(1)), metrics=["nll"])
    assert lookup(report, "ranks")["WCRPS"]["NLL, set 1"].text == "1.00"


def test_average_ranks_use_only_datasets_that_all_the_methods_have(runs, around, report_of, lookup):
    means = {"mdn": {"boston": 1, "yacht": 3}, "wcrps": {"boston": 2, "yacht": 1}, "mine": {"yacht": 2}}
    cells = [runs(method, name, around(mean)) for method, row in means.items() for name, mean in row.items()]
    report = report_of(*cells, metrics=["crps"])
    table = {method: [cell.text for cell in row.values()] for method, row in lookup(report, "ranks").items()}
    assert table == {"MDN": ["1.50", "3.00"], "WCRPS": ["1.50", "1.00"], "mine": ["–", "2.00"]}
    assert "Set 1: boston, yacht. Set 2: yacht." in captions(report)["ranks"]
    assert "CRPS rank of mine: 2 of 3 on yacht." in report.headlines


def test_own_method_is_tested_against_each_other_on_shared_splits(runs, around, report_of, lookup):
    baselines = runs("mdn", "yacht", [3] * 4 + [0] * 16), runs("wcrps", "yacht", [1] * 20)
    table = lookup(report_of(*baselines, runs("mine", "yacht", around(2, n=4), "own")), "tests-own-crps")
    cells = [table[method]["mine on yacht"] for method in ("MDN", "WCRPS")]
    assert [(float(c.text.replace("−", "-").rstrip("*")), c.marks, c.tone) for c in cells] == [
        (-1, "(4/20)", "good"),
        (1, "(4/20)", "bad"),
    ]


def test_energy_scores_get_a_table_where_there_are_some(runs, around, report_of, lookup):
    joint = runs("mdn", "two.csv", around(1), energy=around(3))
    table = lookup(report_of(joint, runs("mdn", "yacht", around(1))), "all-energy")
    assert {name: cell.text for name, cell in table["MDN"].items()} == {"two.csv": "3.000"}


def test_choosing(runs, board_of):
    labels = ["mdn", "wcrps-e", "wcrps[a=1,b=2]", "wcrps-plus[effort=2]"]
    cells = [runs(label, name, [1]) for label in labels for name in ("yacht", "a,b.csv")]
    board = board_of(
        *cells, methods=["wcrps[a=1,b=2], wcps", labels[3]], datasets=["a,b.csv"], metrics=["nll,crps"]
    )
    assert set(board.contenders) == set(labels[1:])
    assert (list(board.datasets), board.metrics) == (["a,b.csv"], ["nll", "crps"])


@pytest.mark.parametrize(("kind", "choice"), [("method", "mdn"), ("dataset", "yacht"), ("metric", "crps")])
def test_an_unknown_name_is_refused_with_the_choices(runs, board_of, kind, choice):
    with pytest.raises(InputError, match=f"{kind} 'nope'; choose from: {choice}"):
        board_of(runs("mdn", "yacht", [1]), **{f"{kind}s": ["nope"]})


def test_a_choice_that_leaves_nothing_is_refused(runs, report_of):
    with pytest.raises(InputError, match="no scores"):
        report_of(runs("mdn", "yacht", [1]), runs("gp", "wine", [1]), methods=["mdn"], datasets=["wine"])


def test_names_powers_and_the_order_of_columns(runs, report_of, lookup):
    cells = [
        runs(method, name, [0.000162, 0.000172]) for method in ("mdn", "wcrps") for name in ("naval", "yacht")
    ]
    choice = {
        "names": {"wcrps": "Ours", "naval": "Naval"},
        "powers": {"auto": None, "yacht": -3},
        "sizes": False,
    }
    table = lookup(report_of(*cells, methods=["wcrps,mdn"], **choice), "rmse")
    assert {name: [(heading, cell.text) for heading, cell in row.items()] for name, row in table.items()} == {
        "Naval (×10⁻⁴)": [("Ours", "1.67"), ("MDN", "1.67")],
        "yacht (×10⁻³)": [("Ours", "0.167"), ("MDN", "0.167")],
    }
