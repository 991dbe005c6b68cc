"""The critical-difference diagram (Demšar, 2006)."""

from collections.abc import Sequence

from sfumato.report.formats.text import clipped
from sfumato.report.plots.canvas import BLUE, INK, TEXT_WIDTH, canvas, export

LINE, BAR, NAME_WIDTH = 0.16, 0.07, 22  # the first two in inches


def cliques(ranks: Sequence[float], gap: float) -> list[tuple[float, float]]:
    """The ends of each longest run of ascending ranks that spans less than `gap`."""
    ends = {max(other for other in ranks if other - rank < gap): rank for rank in reversed(ranks)}
    return sorted(
        (start, end) for end, start in ends.items() if sum(start <= rank <= end for rank in ranks) > 1
    )


def draw(ranks: list[tuple[str, float]], gap: float, stem: str) -> dict[str, bytes]:
    ranks, last = sorted(ranks, key=lambda pair: pair[1]), len(ranks)
    bars, half = cliques([rank for _, rank in ranks], gap), (last + 1) // 2
    top = 0.12 + BAR * len(bars)
    depth = top + LINE * half
    with canvas(TEXT_WIDTH, depth + 0.25) as figure:
        axes = figure.add_axes((0.33, 0, 0.34, depth / (depth + 0.25)), xlim=(1, last), ylim=(depth, 0))
        axes.spines[["left", "bottom"]].set_visible(False)
        axes.spines["top"].set_visible(True)
        axes.set(xticks=range(1, last + 1, 1 + last // 11), yticks=[], facecolor="none")
        axes.tick_params(top=True, labeltop=True, bottom=False, labelbottom=False, labelsize=8)
        for place, (name, rank) in enumerate(ranks):
            left, name = place < half, clipped(name, NAME_WIDTH)
            y, end = top + LINE * (0.4 + (place if left else last - 1 - place)), 1 if left else last
            axes.plot([rank, rank, end], [0, y, y], color=INK, linewidth=0.7, clip_on=False)
            text = f"{name} ({rank:.1f}) " if left else f" ({rank:.1f}) {name}"
            axes.text(end, y, text, ha="right" if left else "left", va="center", size=8)
        for place, ends in enumerate(bars):
            axes.plot(ends, [0.08 + BAR * place] * 2, color=BLUE, linewidth=2.5, clip_on=False)
        return export(figure, stem)
