import errno
import os
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from sfumato.cli import main
from sfumato.errors import InputError
from sfumato.report import publish as publishing
from sfumato.report.plots.calibration import mean_curves
from sfumato.report.publish import MANIFEST, publish
from sfumato.results.record import SCORES, Cell, Record
from sfumato.results.store import Store


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


@pytest.fixture
def workdir(tmp_path, runs, around):
    for method, mean in (("wcrps", 1), ("mine", 2)):
        cell = Cell(method, "1", {}, 0, "yacht", "checksum", 308, 20, None)
        for row in runs(method, "yacht", around(mean, n=4)):
            scores = {name: row.get(name) for name in SCORES}
            Store(tmp_path).save(Record(cell, row["split"], scores=scores, pit_curve=row["pit_curve"]))
    return tmp_path


def report(workdir, *options):
    return CliRunner().invoke(main, ["report", "--workdir", str(workdir), *options])


def test_the_command_prints_the_chosen_table_and_leaves_no_stale_file(workdir):
    assert report(workdir, "--dataset", "yacht").exit_code == 0
    assert (workdir / "report/tables/nll.tex").exists()
    result = report(workdir, "--method", "mine,wcrps", "--dataset", "yacht", "--metric", "crps")
    assert "2.000 ± 0.006 (4/20)" in result.stdout
    assert "NLL" not in result.stdout
    files = set(contents(workdir / "report"))
    assert files == {MANIFEST, *(workdir / "report" / MANIFEST).read_text().partition("\n")[2].split()[1::2]}
    assert not [name for name in files if "nll" in name]
    assert "figures/calibration.png" in files


def test_an_unknown_name_writes_nothing(workdir):
    result = report(workdir, "--method", "mien")
    assert result.exit_code == 1
    assert "'mien'; choose from:" in result.stderr
    assert not (workdir / "report").exists()


def test_the_bytes_depend_on_the_scores_alone_and_torch_is_not_loaded(workdir):
    def render(seed, style):
        (workdir / "matplotlibrc").write_text(style)
        code = (
            "import pathlib, sys; from sfumato.report.render import write_report;"
            "write_report(pathlib.Path(), datasets=['yacht']); assert 'torch' not in sys.modules"
        )
        environment = os.environ | {"PYTHONHASHSEED": seed, "SOURCE_DATE_EPOCH": f"{seed}00000000"}
        subprocess.run([sys.executable, "-c", code], cwd=workdir, env=environment, check=True)
        return contents(workdir / "report")

    first = render("1", "")
    assert "figures/calibration.pdf" in first
    assert render("2", "font.size: 30\nsavefig.dpi: 20") == first


def test_other_files_in_the_folder_are_neither_removed_nor_replaced(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    publish(tmp_path, {"a.md": b"1"})
    publish(tmp_path, {"b.md": b"2"})
    with pytest.raises(InputError, match=r"thesis\.tex was not written by sfumato"):
        publish(tmp_path, {"b.md": b"3", "thesis.tex": b"theirs"})
    assert contents(tmp_path) | {MANIFEST: b""} == {"thesis.tex": b"mine", "b.md": b"2", MANIFEST: b""}


def test_the_manifest_reaches_nothing_outside_the_folder(tmp_path):
    (tmp_path / "keep").write_text("mine")
    (tmp_path / "report").mkdir()
    (tmp_path / "report" / MANIFEST).write_text("../keep\n")
    publish(tmp_path / "report", {})
    assert (tmp_path / "keep").exists()


def test_the_next_report_tidies_an_interrupted_one(tmp_path, monkeypatch):
    publish(tmp_path, {"a.md": b"old"})
    write = publishing.write_atomic

    def fill_disk(path, data):
        if path.name == "a.md":
            (tmp_path / f".{32 * 'a'}.tmp").write_bytes(b"ne")
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, data)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(publishing, "write_atomic", fill_disk)
        publish(tmp_path, {"b.md": b"new", "a.md": b"new"})
    assert (tmp_path / "a.md").read_bytes() == b"old"
    publish(tmp_path, {"c.md": b"newer"})
    assert set(contents(tmp_path)) == {"c.md", MANIFEST}


def test_calibration_curves_are_mean_gaps_of_cells_without_failures(runs, board_of):
    levels = np.linspace(0.05, 0.95, 19)
    cell = runs("mdn", "yacht", [1, 1], pit_curve=[list(levels), list(levels**2)])
    curves = mean_curves(board_of(cell, runs("wcrps", "yacht", [1, "diverged"])), "yacht")
    assert list(curves) == ["mdn"]
    assert curves["mdn"] == pytest.approx((levels**2 - levels) / 2)
