import pytest

from sfumato.errors import InputError
from sfumato.report.publish import MANIFEST, publish

FILES = {"tables/rmse.tex": b"ours", "index.html": b"page"}


@pytest.mark.parametrize("manifest", ["format 1", "format 2"])
def test_a_file_behind_a_link_is_neither_replaced_nor_removed(manifest, tmp_path):
    report, thesis = tmp_path / "report", tmp_path / "thesis"
    publish(report, FILES)
    if manifest == "format 1":
        (report / MANIFEST).write_text("\n".join(FILES))
    (report / "tables").rename(thesis)
    (report / "tables").symlink_to(thesis)
    (thesis / "rmse.tex").write_text("mine")
    with pytest.raises(InputError, match=r"rmse\.tex was not written by sfumato"):
        publish(report, FILES)
    publish(report, {"index.html": b"new"})
    assert (thesis / "rmse.tex").read_text() == "mine"


def test_only_our_own_files_are_tidied(tmp_path):
    publish(tmp_path, FILES)
    for name in (".notes.tmp", f".{'0a' * 16}.tmp", "index.html"):
        (tmp_path / name).write_text("other")
    publish(tmp_path, {})
    assert {path.name for path in tmp_path.rglob("*.*")} == {".notes.tmp", "index.html", MANIFEST}


def test_an_earlier_versions_report_is_replaced(tmp_path):
    (tmp_path / MANIFEST).write_text("index.html\n")
    (tmp_path / "index.html").write_text("old")
    publish(tmp_path, FILES)
    assert (tmp_path / "index.html").read_text() == "page"
