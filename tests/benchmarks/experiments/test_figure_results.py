import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image

from sfumato.benchmarks.experiments import runner
from sfumato.cli import main
from sfumato.errors import InputError
from sfumato.report.sections import gallery
from sfumato.results import figures
from sfumato.results.reference import reference_dir

TINY = ["--set", "steps=2", "--set", "width=4"]


def command(workdir, *arguments):
    return CliRunner().invoke(main, [*map(str, arguments), "--workdir", str(workdir)])


@pytest.fixture
def trainings(monkeypatch):
    """Puts instant stand-ins in the experiments' place, and lists the settings that they were run with."""
    calls = []

    def compute(workdir, settings, device):
        calls.append(settings)
        return {"crps": {"energy": float(len(calls))}}, {"digits": np.zeros((10, 10, 28, 28), np.uint8)}

    for name, (defaults, _) in runner.EXPERIMENTS.items():
        monkeypatch.setitem(runner.EXPERIMENTS, name, (defaults, compute))
    return calls


def test_a_users_picture_reaches_the_report(tmp_path, band_file, reference_folder):
    named = band_file.rename(band_file.with_name("a&b $x$.png"))
    outcome = command(tmp_path, "figure", "mona-lisa", "--image", named, *TINY)
    assert outcome.exit_code == 0, outcome.output
    assert "lmh" in outcome.stdout
    page = (tmp_path / "report" / "index.html").read_text(encoding="utf-8")
    assert "a&amp;b $x$.png [steps=2, width=4]" in page
    assert "authors_correlation" not in page
    assert sorted(path.suffix for path in (tmp_path / "report" / "figures").glob("picture-*")) == (
        [".pdf"] * 2 + [".png"] * 2
    )


def test_the_demo_learns_a_picture_offline(tmp_path, monkeypatch):
    monkeypatch.setenv("SFUMATO_DATA_MIRROR", str(tmp_path / "empty"))
    monkeypatch.setattr(runner, "DEMO_SETTINGS", {"side": 20, "steps": 1, "width": 4})
    result = runner.run_demo(tmp_path, "cpu")
    assert result.arrays["panel-lmh"].shape == result.arrays["panel-original"].shape == (20, 17)


def test_an_edited_picture_is_trained_again(tmp_path, band, band_file):
    first = runner.run("mona-lisa", {"steps": 1, "width": 4}, tmp_path, "cpu", band_file)
    Image.fromarray(band[::-1]).save(band_file)
    second = runner.run("mona-lisa", {"steps": 1, "width": 4}, tmp_path, "cpu", band_file)
    assert list(figures.load(figures.own_folder(tmp_path))) == sorted([first.recipe.stem, second.recipe.stem])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["mnist", "--set", "stepz=1"], "no setting 'stepz'; it has steps"),
        (["mnist", "--set", "steps=0"], "steps must be a whole number"),
        (["mnist", "--image", __file__], "--image is for mona-lisa"),
        (["mona-lisa", "--image", __file__], "cannot be read as a picture"),
    ],
)
def test_mistakes_are_refused_before_training(tmp_path, trainings, arguments, cause):
    outcome = command(tmp_path, "figure", *arguments)
    assert (outcome.exit_code, trainings) == (1, [])
    assert cause in outcome.stderr


def test_finished_work_is_skipped_and_variants_replace_nothing(tmp_path, trainings, monkeypatch):
    for overrides in ({}, {"steps": 5}, {}, {"steps": 5}, {"seed": 0}):
        runner.run("mnist", overrides, tmp_path, "cpu")
    assert len(trainings) == 2
    monkeypatch.setattr(runner, "VERSION", runner.VERSION + 1)
    assert runner.run("mnist", {}, tmp_path, "cpu").scores == {"crps": {"energy": 3}}


@pytest.mark.parametrize("kept", [0, 3, 400])
def test_a_damaged_result_is_named_and_redone(tmp_path, trainings, caplog, kept):
    runner.run("mnist", {}, tmp_path, "cpu")
    path = figures.own_folder(tmp_path) / "mnist.npz"
    path.write_bytes(path.read_bytes()[:kept])
    runner.run("mnist", {}, tmp_path, "cpu")
    assert len(trainings) == 2
    assert "mnist.npz cannot be read" in caplog.text


def test_newer_and_pickled_results_are_not_read(tmp_path, trainings, caplog, monkeypatch):
    result = runner.run("mnist", {}, tmp_path, "cpu")
    figures.save(replace(result, arrays={"digits": np.array([{}])}), tmp_path / "pickled")
    assert figures.load(tmp_path / "pickled") == {}
    monkeypatch.setattr(figures, "FORMAT", 0)
    assert figures.load(figures.own_folder(tmp_path)) == {}
    assert "from a newer sfumato" in caplog.text


def test_one_failure_does_not_stop_the_others(tmp_path, trainings, monkeypatch, caplog):
    def fail(*arguments):
        raise InputError("no data")

    monkeypatch.setitem(runner.EXPERIMENTS, "mona-lisa", (runner.PictureSettings(), fail))
    assert runner.run_all(tmp_path, "cpu") == ["mona-lisa"]
    assert len(trainings) == 2
    assert "no data" in caplog.text


def test_the_reference_is_shown_but_never_counts_as_work_done(tmp_path, trainings, reference_folder):
    for overrides in ({}, {"steps": 5}):
        runner.run("mnist", overrides, tmp_path / "maintainer", "cpu")
    command(tmp_path / "maintainer", "export-figures", "--to", reference_folder)
    assert (
        reference_folder / "figures.csv"
    ).read_text() == "experiment,method,metric,value\nmnist,crps,energy,1\n"
    (table,) = gallery.section(figures.current(tmp_path)).tables
    assert table.caption == "Source: the reference."
    runner.run("mnist", {}, tmp_path, "cpu")
    (table,) = gallery.section(figures.current(tmp_path)).tables
    assert (table.caption, table.rows[0][1].text) == ("Source: your own run.", "3")


def test_the_committed_reference_has_the_default_settings_and_matches_its_table():
    stored = figures.load(reference_dir() / "figures")
    table = pd.read_csv(reference_dir() / "figures.csv")
    for name, (defaults, _) in runner.EXPERIMENTS.items():
        assert stored[name].recipe == figures.Recipe(name, runner.VERSION, asdict(defaults))
        listed = table[table["experiment"] == name].drop(columns="experiment").reset_index(drop=True)
        pd.testing.assert_frame_equal(listed, stored[name].score_rows(), rtol=1e-5)


def test_drawing_needs_no_torch_and_gives_the_same_bytes(tmp_path):
    script = "import sys; from sfumato.cli import main; main(['report'], standalone_mode=False);"
    subprocess.run(
        [sys.executable, "-c", f"{script} assert 'torch' not in sys.modules"], cwd=tmp_path, check=True
    )
    files = gallery.section(figures.current(tmp_path)).files
    assert len(files) == 10
    assert files == {name: (tmp_path / "report" / name).read_bytes() for name in files}
