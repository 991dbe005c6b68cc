"""Numbers as text."""

import math
from collections.abc import Iterable

from sfumato.report.catalogue import metric_info
from sfumato.report.comparisons import Estimate


def number(value: float, style: str) -> str:
    """`value` in a format such as ".3f" or "+.1%", with a true minus sign and never a negative zero."""
    return format(value, style.replace(".", "z.")).replace("-", "−")


def row_style(metric: str, estimates: Iterable[Estimate]) -> str:
    """One format for a row: three digits of its smallest mean, up to five if a standard error needs them."""
    estimates = list(estimates)
    means = [abs(each.mean) for each in estimates if each.mean]
    if metric_info(metric).unit not in ("target", "own") or not means:
        return ".3f"
    if not 1e-7 < min(means) < 1e7:
        return ".2e"
    least = 2 - _magnitude(min(means))
    wanted = max([least, *(-_magnitude(each.se) for each in estimates if each.se > 0)])
    return f".{max(0, min(wanted, least + 2))}f"


def plus_minus(se: float, style: str) -> str:
    return "" if math.isnan(se) else f"± {number(se, style)}"


def p_text(p: float) -> str:
    if math.isnan(p):
        return "no test"
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def _magnitude(value: float) -> int:
    return math.floor(math.log10(value))
