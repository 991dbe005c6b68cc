"""The adaptive KDE's bandwidths. Unchecked tensors, one row of samples per density."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from sfumato.acceleration import accelerated, on_cpu
from sfumato.forecasts.mixtures import mixture_log_prob
from sfumato.tensors import distinct_pairs, in_chunks

BANDWIDTH_FLOOR = 1e-6  # of max(|x|, 1), for a row whose samples are all equal
MAX_EXACT_PILOT = 64  # samples; up to here the definition costs no more than the grid
BINS_PER_BANDWIDTH = 12
REACH = 7 * BINS_PER_BANDWIDTH  # bins; the Gaussian has fallen to 2e-11 there
# Spreading onto the grid and reading back each add a variance of 1/4 bin^2, which the taps leave out.
TAPS = np.exp(-0.5 * np.arange(-REACH, REACH + 1) ** 2 / (BINS_PER_BANDWIDTH**2 - 0.5)).astype(np.float32)


def bandwidths(x: Tensor, p: Tensor | None = None, exact: bool = False) -> Tensor:
    """The adaptive KDE's bandwidth for each of x [R, n], given shares p (None: equal, the paper's rule).

    With m = 1 / sum p^2 effective samples and sd^2 = m / (m - 1) sum p (x - mean)^2, the pilot f is the
    KDE with bandwidth h = sd (3m/4)^(-1/5). Sample i gets h sqrt(g / f_i), where log g = sum p log f.
    """

    def of_rows(x: Tensor, p: Tensor | None) -> Tensor:
        centred, h = _silverman(x, p)
        u = centred.div_(h)
        if exact or x.shape[1] <= MAX_EXACT_PILOT:
            return h * _factors(_exact_pilot(u, p), p)
        return _binned_factors(u if p is None else _close_gaps(u), p).mul_(h)

    return in_chunks(of_rows, x.detach(), None if p is None else p.detach(), row_size=4 * x.shape[1])


def _silverman(x: Tensor, p: Tensor | None) -> tuple[Tensor, Tensor]:
    """The centred samples, and h [R, 1]."""
    count = x.shape[1]
    anchor = x[:, :1] if p is None else x.gather(1, p.argmax(1, keepdim=True))
    centred = x - anchor  # exactly zero where all samples are equal
    if p is None:
        centred -= centred.mean(1, keepdim=True)
        norm = torch.linalg.vector_norm(centred, dim=1, keepdim=True)
        h = norm * ((0.75 * count) ** -0.2 / math.sqrt(max(count - 1, 1)))
    else:
        centred -= (p * centred).sum(1, keepdim=True)
        pairs = distinct_pairs(p)[:, None]
        variance = (p * centred.square()).sum(1, keepdim=True) / torch.where(pairs > 0, pairs, 1)
        h = variance.sqrt() * (0.75 / p.square().sum(1, keepdim=True)) ** -0.2
    return centred, torch.where(h == 0, BANDWIDTH_FLOOR * anchor.abs().clamp_min(1), h)


def _factors(pilot: Tensor, p: Tensor | None) -> Tensor:
    logs = pilot.clamp_min(1e-35).log()
    typical = logs.mean(1, keepdim=True) if p is None else (p * logs).sum(1, keepdim=True)
    return ((typical - logs) / 2).exp()


def _exact_pilot(u: Tensor, p: Tensor | None) -> Tensor:
    ones = torch.ones_like(u)
    return mixture_log_prob(u, ones, ones if p is None else p, u).exp()


def _close_gaps(u: Tensor) -> Tensor:
    """Shorten gaps that no kernel spans, so that a far, light sample cannot blow the grid up."""
    gap = 2 * REACH / BINS_PER_BANDWIDTH
    if not (u.abs() > 100 * gap).any():
        return u
    ordered, order = u.sort(1)
    closed = pad(ordered.diff().clamp_max(gap).double().cumsum(1), (1, 0))
    closed -= closed.gather(1, ordered.abs().argmin(1, keepdim=True))
    return torch.empty_like(u).scatter_(1, order, closed.to(u.dtype))


@accelerated("forecasts:local_factors", when=on_cpu)
def _binned_factors(u: Tensor, p: Tensor | None) -> Tensor:
    """sqrt(g / f) in O(n): spread onto a grid by quadratic B-splines, smooth, and read back by the same."""
    position = u.nan_to_num(0, 0, 0) * BINS_PER_BANDWIDTH
    t = position - position.round()
    spline = torch.stack([(0.5 - t).square() / 2, 0.75 - t.square(), (0.5 + t).square() / 2], -1)
    nearest = position.round().long()
    bins = ((nearest - nearest.amin(1, keepdim=True))[..., None] + torch.arange(3, device=u.device)).flatten(
        1
    )
    length = int(bins.max()) + 1
    # Whole numbers add up alike in any order, which a GPU's atomic float sums do not.
    shares = spline * (1 / u.shape[1] if p is None else p[..., None])
    counts = bins.new_zeros(len(u), length).scatter_add_(1, bins, (shares * 2.0**60).long().flatten(1))
    size = 1 << (length + 2 * REACH).bit_length()
    taps = torch.as_tensor(TAPS, dtype=torch.float64, device=u.device)
    spectrum = torch.fft.rfft(counts.double() * 2.0**-60, size) * torch.fft.rfft(taps, size)
    smooth = torch.fft.irfft(spectrum, size)[:, REACH:].to(u.dtype)
    return _factors((smooth.gather(1, bins).view_as(spline) * spline).sum(-1), p)
