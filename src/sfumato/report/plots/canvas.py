"""Figures as bytes that depend on what is drawn alone."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

from matplotlib import style
from matplotlib.figure import Figure

DPI = 150
TEXT_WIDTH = 5.5  # inches, of a conference paper
INK, BLUE = "#26221d", "#14609e"
STYLE = {
    "font.size": 9,
    "text.parse_math": False,  # a `$` in a name is a dollar sign
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a8378",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # many venues refuse Type 3 fonts
}


@contextmanager
def canvas(width: float, height: float) -> Iterator[Figure]:
    """A figure of this size in inches, untouched by the user's matplotlibrc."""
    with style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # such a character is drawn as a box
        yield Figure(figsize=(width, height), dpi=DPI)


def export(figure: Figure, stem: str) -> dict[str, bytes]:
    """The figure as `stem`.png and `stem`.pdf, with no date or library version inside."""
    blank: dict[str, dict[str, None]] = {
        "png": {"Software": None},
        "pdf": dict.fromkeys(("CreationDate", "Creator", "Producer")),
    }
    files = {}
    for kind, metadata in blank.items():
        buffer = BytesIO()
        figure.savefig(buffer, format=kind, metadata=metadata)
        files[f"{stem}.{kind}"] = buffer.getvalue()
    return files
