"""Summaries over datasets: the two plots and the leaderboards."""

import re

import pytest

from sfumato.datasets.suite import shipped_suite
from sfumato.report.comparisons import critical_difference
from sfumato.report.formats import latex
from sfumato.report.plots import frontier
from sfumato.report.plots.critical import cliques
from sfumato.report.plots.frontier import Point, on_frontier


@pytest.mark.parametrize(("methods", "q"), [(2, 1.960), (4, 2.569), (10, 3.164)])
def test_the_critical_difference_is_demsars(methods, q):
    assert critical_difference(methods, 14) == pytest.approx(
        q * (methods * (methods + 1) / 84) ** 0.5, rel=1e-3
    )


def test_bars_join_the_longest_runs_within_the_gap():
    assert cliques([1, 1.5, 2.2, 2.4, 5], 1) == [(1, 1.5), (1.5, 2.4)]


def test_the_frontier_holds_what_no_faster_point_beats():
    points = [Point(1, 5, "a"), Point(2, 6, "b"), Point(3, 4, "c"), Point(4, 4, "d")]
    assert [point.name for point in on_frontier(points)] == ["a", "c"]


def timed(rows, hardware, seconds, **facts):
    return [
        row | {"hardware": hardware, "device": "cpu", "cpu_seconds": seconds, "splits": 5, **facts}
        for row in rows
    ]


def test_times_meet_only_on_one_kind_of_hardware(runs, report_of, monkeypatch):
    drawn = []
    monkeypatch.setattr(frontier, "draw", lambda panels, *rest: drawn.append(panels) or {})
    machines = {"mdn": "A", "wcrps": "A", "gp": "B"}
    report_of(*(timed(runs(method, "yacht", [1, 2]), own, 3) for method, own in machines.items()))
    assert [{name: [point.name for point in own] for name, own in panels.items()} for panels in drawn] == [
        {"seconds for a split, on A": ["MDN", "WCRPS"]}
    ]


def test_a_grid_does_not_decide_the_ratio_in_the_time_plot(runs, report_of, monkeypatch):
    drawn = []
    monkeypatch.setattr(frontier, "draw", lambda panels, *rest: drawn.extend(*panels.values()) or {})
    scores = {("mdn", "yacht"): 2, ("mdn", "naval"): 1, ("wcrps", "yacht"): 1, ("wcrps", "naval"): 1e-4}
    report_of(*(timed(runs(*cell, [score] * 5), "A", 3) for cell, score in scores.items()))
    assert [point[1:] for point in drawn] == [(2, "MDN"), (1, "WCRPS")]


def test_a_leaderboard(runs, report_of, lookup):
    ratios = dict.fromkeys(shipped_suite("modern").datasets, 0.8) | {"abalone": 0.8 * 2**24}
    cells = [timed(runs("realmlp", name, [2.0] * 5), "A", 10, kind="continuous") for name in ratios]
    cells += [timed(runs("mine", name, [2 * own] * 5, "own"), "A", 5) for name, own in ratios.items()]
    report = report_of(*cells, timed(runs("mdn", "bike", [1.0]), "B", 7))
    table = lookup(report, "modern-leaderboard")
    assert [cell.text for cell in table["mine"].values()] == ["1.600", "0.800", "1.04", "23", "90.0%", "0.5"]
    assert table["mine"]["Geometric mean"].detail.startswith("(0.800–")
    assert (table["MDN"]["Rank"].text, table["MDN"]["Time"].text) == ("–", "7 s")
    assert lookup(report, "modern-kinds")["mine"]["continuous (24)"].text == "1.600"
    assert "RealMLP leads" in report.headlines[0]
    assert all(
        key in report.bibliography for key in ("holzmueller", "bishop", "data-abalone", "scoringbench")
    )
    assert "ngboost" not in report.bibliography


def test_a_part_of_the_reference_is_plotted_but_takes_no_rank_or_win(runs, report_of, lookup, monkeypatch):
    drawn = []
    monkeypatch.setattr(frontier, "draw", lambda panels, *rest: drawn.append(panels) or {})
    scores = {"realmlp": [3.0] * 5, "pool": [2.0] * 5, "mdn": [1.0]}
    tables = shipped_suite("modern").datasets
    report = report_of(*(timed(runs(m, name, own), "A", 1) for m, own in scores.items() for name in tables))
    table = lookup(report, "modern-leaderboard")
    assert [(row["Rank"].text, row["Wins"].text) for row in table.values()] == [
        ("–", "–"),
        ("1.00", "24"),
        ("2.00", "0"),
    ]
    assert {point.name for point in drawn[0]["time relative to RealMLP"]} == {
        "MDN (partial)",
        "pool",
        "RealMLP",
    }


def test_a_leaderboard_times_each_method_against_the_baseline_on_its_own_hardware(
    runs, report_of, lookup, monkeypatch
):
    drawn = []
    monkeypatch.setattr(frontier, "draw", lambda panels, *rest: drawn.append(panels) or {})
    cells = []
    for name in shipped_suite("modern").datasets:
        baseline = runs("realmlp", name, [3.0] * 5)
        cells += [timed(baseline[:4], "fast", 10), timed(baseline[4:], "slow", 20)]
        cells += [timed(runs(m, name, [2.0] * 5), on, 5) for m, on in {"pool": "fast", "mdn": "slow"}.items()]
    table = lookup(report_of(*cells), "modern-leaderboard")
    expected = {"pool": 0.5, "MDN": 0.25, "RealMLP": 1}
    assert {name: float(row["Time"].text) for name, row in table.items()} == expected
    assert {p.name: round(p.time, 9) for p in drawn[0]["time relative to RealMLP"]} == expected


def test_other_members_of_pool_are_set_against_pool(runs, report_of, lookup):
    tables, variant = shipped_suite("modern").datasets, 'pool[members=["forest","mine"]]'
    cells = [timed(runs(m, name, [2.0] * 5), "A", 4) for m in ("realmlp", "pool") for name in tables]
    cells += [timed(runs(variant, name, [2.0 * 2 ** (24 * (name == "pol"))] * 5), "A", 1) for name in tables]
    report = report_of(*cells)
    row = lookup(report, "modern-members")["forest + mine"]
    assert (row["Geometric mean"].text, row["Worst table"].detail, row["Time"].text) == (
        "2.000",
        "(pol)",
        "0.25",
    )
    assert set(lookup(report, "modern-leaderboard")) == {"RealMLP", "pool"}


@pytest.mark.parametrize(("others", "stem"), [([], "modern-"), (["yacht", "boston"], "")])
def test_the_summary_page_plots_the_datasets_of_its_table(runs, report_of, others, stem):
    tables = [*shipped_suite("modern").datasets, *others]
    scores = {"realmlp": 3.0, "wcrps": 2.0, "mdn": 1.0}
    report = report_of(
        *(timed(runs(m, name, [own] * 5), "A", 1) for m, own in scores.items() for name in tables)
    )
    page = latex.one_page(report)
    assert ("yacht" in page) == bool(others)
    assert re.findall(r"figures/(.*)\.pdf", page) == [f"{stem}ranks", f"{stem}time"]
