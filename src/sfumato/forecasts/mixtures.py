"""Functions of Gaussian mixtures. Unchecked tensors, one row per mixture."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from sfumato.acceleration import accelerated, cpu_float32, needs_gradient
from sfumato.tensors import in_chunks

LOG_SQRT_TAU = 0.5 * math.log(math.tau)
MAX_EXACT_SPREAD = 200  # components; beyond, quadrature costs less than all pairs


def _over_components(
    reduce: Callable[..., Tensor], means: Tensor, sds: Tensor, p: Tensor, y: Tensor
) -> Tensor:
    """reduce(z, sds, p) over the components [R, K] for each of y [R, G], with z = (y - mean) / sd."""

    def of_rows(means: Tensor, sds: Tensor, p: Tensor, y: Tensor) -> Tensor:
        def of_points(points: Tensor) -> Tensor:
            return reduce((points[..., None] - means) / sds, sds, p)

        return in_chunks(of_points, y.T, row_size=max(means.numel(), 1)).T

    return in_chunks(of_rows, means, sds, p, y, row_size=means.shape[1] * max(y.shape[1], 1))


def _without_gradient(*tensors: Tensor) -> bool:
    return cpu_float32(tensors[0]) and tensors[-1].numel() > 0 and not needs_gradient(*tensors)


@accelerated("forecasts:mixture_log_prob", when=_without_gradient)
def mixture_log_prob(means: Tensor, sds: Tensor, p: Tensor, y: Tensor) -> Tensor:
    """log sum_k p_k N(y; mean_k, sd_k) for components [R, K] and y [R, G]."""
    logs = _over_components(
        lambda z, sds, p: (p.log() - sds.log() - z.square() / 2).logsumexp(-1), means, sds, p, y
    )
    return logs - LOG_SQRT_TAU


@accelerated("forecasts:mixture_cdf", when=_without_gradient)
def mixture_cdf(means: Tensor, sds: Tensor, p: Tensor, y: Tensor) -> Tensor:
    """sum_k p_k Phi((y - mean_k) / sd_k) for components [R, K] and y [R, G]."""
    return _over_components(lambda z, sds, p: (p * torch.special.ndtr(z)).sum(-1), means, sds, p, y)


def mixture_log_mass(means: Tensor, sds: Tensor, p: Tensor, window: Tensor) -> Tensor:
    """log P(low < Y <= high), accurate far into the tails, for components [R, K] and a window [R, 2]."""

    def of_rows(means: Tensor, sds: Tensor, p: Tensor, window: Tensor) -> Tensor:
        z = (window.T[..., None].double() - means) / sds
        far, near = torch.special.log_ndtr(torch.where(z.sum(0) > 0, -z.flip(0), z))
        return (p.double().log() + near + (-(far - near).expm1()).log()).logsumexp(-1)

    return in_chunks(of_rows, means, sds, p, window, row_size=2 * means.shape[1])


def censored_moments(means: Tensor, sds: Tensor, low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the variance of each Gaussian after clipping to [low, high]."""
    a, b = ((bound.double() - means) / sds for bound in (low, high))
    a, b = a.maximum(b.clamp_max(0) - 40), b.minimum(a.clamp_min(0) + 40)  # finite, with no mass beyond
    below, above = torch.special.ndtr(a), torch.special.ndtr(-b)
    at_a, at_b = ((-z.square() / 2 - LOG_SQRT_TAU).exp() for z in (a, b))
    first = a * below + b * above + at_a - at_b
    second = (a.square() - 1) * below + (b.square() - 1) * above + 1 + a * at_a - b * at_b
    return means + sds * first, sds.square() * (second - first.square()).clamp_min(0)


def _support(means: Tensor, sds: Tensor, p: Tensor) -> tuple[Tensor, Tensor]:
    """Bounds [R, 1] that leave out less than 1e-15 of the mass."""
    low = torch.where(p > 0, means - 8 * sds, torch.inf).amin(1, keepdim=True)
    return low, torch.where(p > 0, means + 8 * sds, -torch.inf).amax(1, keepdim=True)


def mixture_quantile(means: Tensor, sds: Tensor, p: Tensor, levels: Tensor) -> Tensor:
    """The quantiles [R, Q] at levels [Q], by bisection."""
    low, high = (bound.expand(-1, len(levels)) for bound in _support(means, sds, p))
    for _ in range(32 if means.dtype == torch.float32 else 64):
        middle = (low + high) / 2
        below = mixture_cdf(means, sds, p, middle) < levels
        low, high = torch.where(below, middle, low), torch.where(below, high, middle)
    return torch.where(levels == 0, -torch.inf, torch.where(levels == 1, torch.inf, high))


def _mean_absolute(mean: Tensor, sd: Tensor) -> Tensor:
    """E|N(mean, sd)|."""
    z = mean / sd
    return mean * torch.erf(z / math.sqrt(2)) + sd * math.sqrt(2 / math.pi) * (-z.square() / 2).exp()


def mixture_crps(means: Tensor, sds: Tensor, p: Tensor, y: Tensor) -> Tensor:
    """E|X - y| - E|X - X'| / 2 for components [R, K] and y [R]."""

    def accuracy(means: Tensor, sds: Tensor, p: Tensor, y: Tensor) -> Tensor:
        return (p * _mean_absolute(means - y[:, None], sds)).sum(-1)

    def all_pairs(means: Tensor, sds: Tensor, p: Tensor) -> Tensor:
        distances = _mean_absolute(means[:, None] - means[..., None], sds[:, None].hypot(sds[..., None]))
        return (p[:, None] * distances * p[..., None]).sum((1, 2)) / 2

    count = means.shape[1]
    if count <= MAX_EXACT_SPREAD:
        half_spread = in_chunks(all_pairs, means, sds, p, row_size=count**2)
    else:
        half_spread = in_chunks(_integrated_spread, means, sds, p, row_size=count)
    return (in_chunks(accuracy, means, sds, p, y, row_size=count) - half_spread).clamp_min(0)


def _integrated_spread(means: Tensor, sds: Tensor, p: Tensor) -> Tensor:
    """E|X - X'| / 2 as the integral of F (1 - F)."""
    return _integrals(lambda below, starts: (below * (1 - below))[:, :, None], means, sds, p)[:, 0]


def mixture_score(
    integrands: Callable[[Tensor, Tensor], Tensor],
    means: Tensor,
    sds: Tensor,
    p: Tensor,
    y: Tensor,
    limits: Tensor,
) -> Tensor:
    """The integrals [R, C] over x of integrands(F(x), x < y), for mixtures [R, K] clipped to limits [2]."""

    def of_rows(means: Tensor, sds: Tensor, p: Tensor, y: Tensor) -> Tensor:
        def heights(below: Tensor, starts: Tensor) -> Tensor:
            starts = starts[..., None]
            return integrands(
                torch.where(starts >= limits[1], 1, below * (starts >= limits[0])), starts < y[..., None]
            ).mT

        low, high = _support(means, sds, p)
        ends = torch.cat([low, high], 1).clamp(*limits)
        return _integrals(heights, means, sds, p, y, *([ends] if limits.isfinite().any() else []))

    return in_chunks(of_rows, means, sds, p, y[:, None], row_size=means.shape[1])


def _integrals(
    integrands: Callable[[Tensor, Tensor], Tensor], means: Tensor, sds: Tensor, p: Tensor, *cuts: Tensor
) -> Tensor:
    """Integrals [R, C] of functions of the cdf F, by adaptive Boole's rule. No panel spans a cut [R, 1].

    `integrands` takes F at five nodes of P panels [R, P, 5], and the panels' starts, to [R, P, C, 5].
    F is monotone, so no spike can hide between two nodes. Each round halves the worst panels of each row.
    """
    tolerance = 3e-4 if means.dtype == torch.float32 else 1e-8  # for Simpson's rule; Boole's is far closer
    fifths = torch.linspace(0, 1, 5, dtype=means.dtype, device=means.device)
    boole, simpson = means.new_tensor([7, 32, 12, 32, 7]) / 90, means.new_tensor([1, 0, 4, 0, 1]) / 6

    def measure(starts: Tensor, widths: Tensor) -> Tensor:
        nodes = starts[..., None] + widths[..., None] * fifths
        below = mixture_cdf(means, sds, p, nodes.flatten(1)).view_as(nodes)
        heights = integrands(below, starts) * widths[..., None, None]
        # The rule can be fooled where an integrand folds, as F (1 - F) does at 1/2; F itself cannot.
        error = (heights @ (boole - simpson)).abs().sum(-1) + (below @ (boole - simpson)).abs() * widths
        return torch.cat([torch.stack([starts, widths, error / 2], -1), heights @ boole], -1)

    low, high = _support(means, sds, p)
    edges = torch.cat([low + (high - low) * fifths, *cuts], 1).sort(1).values
    panels = measure(edges[:, :-1], edges.diff())
    while panels.shape[1] < 4096 and (panels[..., 2].sum(1) > tolerance * panels[..., 3:].sum((1, 2))).any():
        panels = panels.take_along_dim(panels[..., 2:3].argsort(1, descending=True), 1)
        worst = max(2, panels.shape[1] // 4)
        starts, widths = panels[:, :worst, 0], panels[:, :worst, 1] / 2
        halves = measure(torch.cat([starts, starts + widths], 1), widths.repeat(1, 2))
        panels = torch.cat([panels[:, worst:], halves], 1)
    return panels[..., 3:].sum(1)


def crps_integrand(below: Tensor, left_of_y: Tensor) -> Tensor:
    """What the CRPS integrates over x, [..., 1], where the cdf at x is `below`."""
    return torch.where(left_of_y, below, 1 - below).square()[..., None]


def tail_crps_integrands(below: Tensor, left_of_y: Tensor) -> Tensor:
    """What the left- and right-weighted CRPS integrate over x, [..., 2], where the cdf at x is `below`.

    With m the mass that lies past x as seen from y, they are the integrals from 0 to m of 2 t (1 - t)^2
    for the tail that x is in, and of 2 t^3 for the other.
    """
    m = torch.where(left_of_y, below, 1 - below)
    other = m.square().square() / 2
    own = m.square() * (1 - 4 / 3 * m) + other
    return torch.stack([torch.where(left_of_y, own, other), torch.where(left_of_y, other, own)], -1)


def joint_gaussian_log_prob(means: Tensor, factors: Tensor, y: Tensor) -> Tensor:
    """log N(y; mean, L L') for means and y [..., d] and lower triangular L [..., d, d]."""
    # Forward substitution written out: LAPACK's batched solve is slow on many tiny systems.
    rest, log_prob = y - means, means.new_zeros(())
    for axis, column in enumerate(factors.unbind(-1)):
        z = rest[..., axis] / column[..., axis]
        rest = rest - z[..., None] * column
        log_prob = log_prob - z.square() / 2 - column[..., axis].log() - LOG_SQRT_TAU
    return log_prob
