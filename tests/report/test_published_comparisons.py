from io import BytesIO

import pandas as pd
import pytest

from sfumato.datasets.uci import UCI
from sfumato.report.catalogue import PAPER_METHODS
from sfumato.report.verdicts import verdicts
from sfumato.results.published import published, records


def paper(method, dataset, metric):
    return published()[method, dataset, metric].mean


def test_the_package_carries_the_whole_published_table():
    for dataset, spec in UCI.items():
        for metric in ("nll", "rmse"):
            assert {published()[method, dataset, metric].splits for method in PAPER_METHODS} == {spec.splits}
    assert len(records()) == 9 + 8 + 9
    assert records()["kin8nm", "crps"].rounding == pytest.approx(0.00005)


@pytest.mark.parametrize(
    ("method", "dataset", "metric", "spread", "tolerance"),
    [
        ("wcrps-e", "kin8nm", "nll", 0, 0.03),
        ("dropout", "kin8nm", "rmse", 0, 0.02 * 0.078899),  # of the Monte Carlo mean, not of one pass
        ("pbp-mv", "kin8nm", "rmse", 0, 0.005),
        ("pbp-mv", "boston", "nll", 0.06 * 19**0.5, 0.2),  # standard errors 0.06 and 0.08
    ],
)
def test_tolerance(runs, around, board_of, method, dataset, metric, spread, tolerance):
    def outcome(shift):
        values = around(paper(method, dataset, metric) + shift * tolerance, spread)
        (verdict,) = verdicts(board_of(runs(method, dataset, values), metrics=[metric]))
        return verdict.outcome

    assert [outcome(s) for s in (-1.01, -0.99, 0.99, 1.01)] == ["better", "reproduced", "reproduced", "worse"]


@pytest.mark.parametrize("splits", [1, 2])
def test_a_partial_cell_is_allowed_the_published_spread(runs, board_of, splits):
    (verdict,) = verdicts(board_of(runs("pbp-mv", "boston", [2.5] * splits), metrics=["nll"]))
    assert verdict.tolerance == pytest.approx(2 * 0.08 * (20 / splits + 1) ** 0.5)


def test_the_headline_counts_complete_cells_and_accounts_for_the_rest(runs, around, report_of):
    report = report_of(
        runs("wcrps", "boston", around(paper("wcrps", "boston", "nll"))),
        runs("wcrps", "yacht", around(5)),
        runs("wcrps", "power", around(-5, n=2)),
        runs("mdn", "wine", around(-7)),
        runs("mdn", "yacht", ["diverged"]),
        metrics=["nll"],
    )
    assert report.headlines[0].startswith("1 of 2 complete")
    rows = pd.read_csv(BytesIO(report.files["reproduction.csv"]))
    assert rows[["dataset", "verdict", "partial", "counted"]].to_numpy().tolist() == [
        ["boston", "reproduced", False, True],
        ["power", "better", True, False],
        ["wine", "better", False, False],
        ["yacht", "failed", True, False],
        ["yacht", "worse", False, True],
    ]
    text = " ".join(report.sections[1].paragraphs)
    assert "(partial or failed): 2 cells" in text
    assert "NLL on wine" in text


def test_dropouts_rmse_comes_with_its_caveat(runs, around, report_of, lookup):
    report = report_of(runs("dropout", "boston", around(2.9)), metrics=["rmse"])
    assert lookup(report, "reproduction-rmse")["Dropout"]["boston"].text == "reproduced"
    assert "one stochastic pass" in report.sections[1].tables[0].caption
    assert "3.61 against 2.90" in report.sections[1].tables[0].caption


def test_beyond_the_paper_tells_partial_cells_apart(runs, report_of, lookup):
    plan = {"boston": (0.4, 20), "yacht": (0.9, 20), "power": (0.5, 2), "naval": (0.01, 20)}
    cells = [
        runs("wcrps-plus", name, [f * paper("wcrps-e", name, "crps")] * n) for name, (f, n) in plan.items()
    ]
    report = report_of(*cells, runs("wcrps-plus", "mine.csv", [9] * 20), metrics=["crps"])
    summary = [[cell.text for cell in row.values()] for row in lookup(report, "beyond-summary").values()]
    assert summary == [
        ["0.600", "0.500", f"{0.18 ** (1 / 3):.3f}"],
        [f"{0.0036 ** (1 / 3):.3f}", "0.500", f"{0.0018 ** (1 / 4):.3f}"],
        ["3 of 3", "1 of 1", "4 of 4"],
        ["2 of 3", "1 of 1", "3 of 4"],
    ]
    for words in ("0.60 times", "2 of 3 datasets in CRPS", "after seeing test scores"):
        assert words in report.headlines[0]
    assert lookup(report, "beyond-crps")["boston"]["Best found (quoted)"].text == "1.326"


@pytest.mark.parametrize(("rmse", "standing"), [(0.00004, "yes"), (0.00009, "level"), (0.0002, "no")])
def test_a_record_is_not_beaten_within_its_rounding(runs, report_of, lookup, rmse, standing):
    table = lookup(report_of(runs("wcrps-plus", "naval", [rmse] * 20)), "beyond-rmse")
    assert table["naval"]["Beaten by wcrps-plus"].text == standing


def test_no_target_on_a_grid_earns_an_nll_record(runs, report_of, lookup):
    cells = [runs("wcrps-plus", name, [-9] * 20) for name in ("naval", "wine", "yacht")]
    report = report_of(*cells, metrics=["nll"])
    assert "1 of 1 datasets in NLL" in report.headlines[0]
    assert list(lookup(report, "beyond-nll")) == ["naval (binned)", "wine (binned)", "yacht"]


def test_the_cost_counts_the_papers_runs_by_processor(runs, report_of):
    def timed(method, dataset, processor):
        return [
            row | {"device": "cpu" if processor else "cuda", "hardware": processor, "cpu_seconds": 90}
            for row in runs(method, dataset, [1] * 20)
        ]

    cells = [timed("mdn", "yacht", "A"), timed("wcrps", "yacht", "B"), timed("wcrps", "wine", "B")]
    cells.append(timed("pool", "wine", "A"))
    report = report_of(*cells, timed("gp", "yacht", "A"), timed("mdn", "wine", None), metrics=["crps"])
    assert report.headlines[-1] == (
        "60 of the 1,155 runs of the paper's table took 0.5 core-hours on A and 1.0 core-hours on B."
        " 20 of the 330 runs of wcrps-plus and pool on its datasets took 0.5 core-hours on A."
    )


def test_ablation_compares_on_shared_splits(runs, report_of, lookup):
    variant = "wcrps-plus[effort=0.5]"
    report = report_of(
        runs("wcrps-plus", "yacht", [1, 1] + [5] * 18),
        runs(variant, "yacht", [1.2, 1.22]),
        runs("wcrps-plus", "boston", [2] * 20),
        runs(variant, "boston", [2] * 20),
        runs(variant, "energy", [3] * 20),
    )
    row = lookup(report, "ablation")[variant]
    assert {name: cell.text.rstrip("*") for name, cell in row.items()} == {
        "boston": "+0.0%",
        "energy": "3.00",
        "yacht": "+21.0%",
        "Geometric mean": "+10.0%",
    }
    assert row["yacht"].small_print == ["(2/20)"]
