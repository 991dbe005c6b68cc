import csv
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from sfumato.report.formats import latex
from sfumato.report.render import compose, report_files
from sfumato.report.scoreboard import scoreboard
from sfumato.results.scores import load_scores

NAMES = [
    "a_b&c%|<x>",
    "../x",
    "=SUM(A1)",
    "[1pt] $x^2 #~\\end{tabular}",
    "*a* _b_ `c` ~~d~~ &amp; [e](f) \\|",
    "<script>alert(1)</script>",
    "données 中 😀 þ --",
]
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], set()
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, text):
        self.texts.add(text)


@pytest.fixture(scope="module")
def files(runs, around, board_of):
    cells = [runs(name, "yacht", around(-1 + i / 9), "own") for i, name in enumerate(NAMES)]
    cells += [runs(method, name, around(1, n=2)) for name in NAMES[:5] for method in ("mdn", "wcrps-plus")]
    cells += [runs("mdn", "yacht", around(2)), runs("wcrps", "yacht", ["two\nlines <b> 100%\0"])]
    cells.append(runs(f"wcrps-plus[{NAMES[0]}]", NAMES[0], around(2, n=2)))
    return report_files(compose(board_of(*cells)))


def test_no_name_reaches_a_path(files):
    assert all(re.fullmatch(r"((tables|figures)/)?[\w-]+\.\w+", path) for path in files)


def test_the_page_shows_names_as_text_and_needs_no_other_file(files):
    page = Page(files["index.html"].decode())
    assert page.texts >= {*NAMES, "two lines <b> 100%"}
    assert not page.tags & {"x", "b"}
    assert files["index.html"].count(b"<script") == 1  # our own
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert sum(link.startswith("data:image/png") for link in page.links) == 3


def test_markdown_shows_names_as_text(files):
    page = Page(MarkdownIt().enable(["table", "strikethrough"]).render(files["README.md"].decode()))
    assert page.texts >= set(NAMES)
    assert not page.tags & {"script", "x", "b", "a", "em", "code", "s"}
    assert set(page.links) <= set(files)


def test_csv_holds_no_formula(files):
    rows = list(csv.DictReader(files["paired-tests.csv"].decode().splitlines()))
    names = {row[column] for row in rows for column in ("dataset", "method", "against")}
    assert names >= {"'=SUM(A1)", NAMES[0]}
    assert "=SUM(A1)" not in names


def test_latex_escapes():
    assert latex.escape("a_b&c%|<x>") == r"a\_b\&c\%\textbar{}\textless{}x\textgreater{}"
    assert latex.escape("é 中\n--") == "é (U+4E2D) -{}-"


def pdflatex(folder, source):
    (folder / "main.tex").write_bytes(source)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "main.tex"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    assert run.returncode == 0, run.stdout[-2000:]


@needs_latex
def test_the_latex_document_compiles(files, tmp_path):
    pdflatex(tmp_path, files["tables.tex"])


@needs_latex
def test_each_table_and_caption_compiles_with_booktabs_alone(files, tmp_path):
    tables = [text for path, text in files.items() if re.fullmatch(r"tables/.*\.tex", path)]
    body = (
        b"\n".join(text.removeprefix(b"% ") for text in tables)
        + latex.escape("".join(map(chr, range(600)))).encode()
    )
    pdflatex(
        tmp_path, rb"\documentclass{article}\usepackage{booktabs}\begin{document}" + body + rb"\end{document}"
    )


@needs_latex
@pytest.mark.parametrize("source", ["awkward names", "the reference"])
def test_every_table_fits_a_papers_width_in_small_type(files, source, tmp_path):
    if source == "the reference":
        files = report_files(compose(scoreboard(load_scores(tmp_path), powers={"auto": None})))
    tables = {path: text for path, text in files.items() if re.fullmatch(r"tables/.*\.tex", path)}
    body = b"".join(rb"\sbox0{%b}\typeout{WIDTH \the\wd0}" % text for text in tables.values())
    pdflatex(
        tmp_path,
        rb"\documentclass{article}\usepackage{booktabs}\begin{document}" + body + rb".\end{document}",
    )
    widths = map(float, re.findall(r"WIDTH (\S+)pt", (tmp_path / "main.log").read_text("latin-1")))
    assert {path: width for path, width in zip(tables, widths, strict=True) if width > 5.5 * 72.27} == {}
    assert not any(
        re.search(rb"\\(scriptsize|footnotesize|tiny|resizebox)", text) for text in tables.values()
    )
