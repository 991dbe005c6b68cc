"""Rewrites the README's results from the reference. With --check, fails if that would change them."""

import re
import sys
from pathlib import Path

from sfumato.report.formats.markdown import bullets
from sfumato.report.render import compose
from sfumato.report.scoreboard import scoreboard
from sfumato.report.sections import gallery
from sfumato.results import figures
from sfumato.results.frames import to_frame
from sfumato.results.reference import all_reference_rows, reference_dir

README = Path(__file__).parents[1] / "README.md"
GENERATED = re.compile(r"(?<=<!-- Written by `make report`\. -->\n).*(?=<!-- End\. -->)", re.DOTALL)

if __name__ == "__main__":
    board = scoreboard(to_frame(all_reference_rows()))
    pictures = [(result, False) for result in figures.load(reference_dir() / "figures").values()]
    old = README.read_text(encoding="utf-8")
    new = GENERATED.sub(lambda _: bullets(compose(board, [gallery.section(pictures)]).headlines), old)
    if "--check" in sys.argv and new != old:
        sys.exit("The README's results are not those of the reference: run `make report`.")
    README.write_text(new, encoding="utf-8")
