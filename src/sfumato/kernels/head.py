"""Kernels for `training.head`, with two outputs.

Draws lie along the lanes, so no sum crosses lanes, and rows x draws x width is never stored. For a row a and
a draw e, both centred, a unit's input is (gain a + gain e) r + shift, where r = 1 / sd(a + e).
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from sfumato.kernels.arrays import add_to, inside, padded, scratch, transpose
from sfumato.kernels.bridge import as_rows, differentiable, empty, over_rows
from sfumato.kernels.functions import gelu
from sfumato.kernels.linear import product
from sfumato.kernels.losses import MAX_PAIRWISE, crps_of_row, crps_workspace, rank_row, times
from sfumato.kernels.simd import LANES, helper, inline, kernel, load, sqrt, store, total, where, zeros
from sfumato.training.layers import NORM_EPSILON

GAIN, SHIFT, FIRST, SECOND = range(4)  # of units [4, H + 1], whose last column holds the outputs' biases


@helper
def _workspace(rows: int, draws: int, width: int) -> tuple:
    """The centred rows and draws; the same times the gains, draws transposed; r; and two small scratches."""
    return (
        scratch(rows, padded(width + 1)),
        scratch(draws, padded(width + 1)),
        scratch(rows, padded(width + 1)),
        scratch(width, padded(draws)),
        scratch(rows, padded(draws)),
        scratch(2, padded(max(rows, draws))),
        scratch(LANES, LANES),
    )


@helper
def _centre(values: np.ndarray, out: np.ndarray, squares: np.ndarray) -> None:
    """Centred rows, each followed by a 1, and half their sums of squares."""
    width = values.shape[1]
    for i in range(len(values)):
        summed = zeros()
        for j in range(0, width, LANES):
            summed += load(values, (i, j))
        squares[i] = total(summed) * np.float32(1 / width)
    for i in range(len(values)):
        summed = zeros()
        for j in range(0, width, LANES):
            centred = where(inside(j, width), load(values, (i, j)) - squares[i], 0)
            summed += centred * centred
            store(out, (i, j), centred)
        squares[i], out[i, width] = total(summed) * np.float32(0.5), 1


@helper
def _prepare(normalise: bool, rows: np.ndarray, draws: np.ndarray, units: np.ndarray, work: tuple) -> None:
    """Fill the workspace for one network, from var(a + e) = var(a) + var(e) + 2 cov(a, e)."""
    a, e, scaled_a, scaled_e, r, squares, block = work
    width = rows.shape[1]
    if normalise:
        _centre(rows, a, squares[0])
        _centre(draws, e, squares[1])
        rows, draws = a, e
    transpose(draws, scaled_e, block)
    if normalise:
        product(a[:, :width], scaled_e, squares[1], r)
    for i in range(len(rows)):
        for k in range(0, r.shape[1], LANES):
            variance = (load(r, (i, k)) + squares[0, i]) * (2 / width) + NORM_EPSILON
            store(r, (i, k), 1 / sqrt(variance) if normalise else zeros() + 1)
        for j in range(0, width, LANES):
            store(scaled_a, (i, j), load(rows, (i, j)) * load(units, (GAIN, j)))
    for j in range(width):
        for k in range(0, r.shape[1], LANES):
            store(scaled_e, (j, k), load(scaled_e, (j, k)) * units[GAIN, j])


def _outputs(keep: bool) -> Callable:
    @inline
    def outputs(
        row: int,
        a: np.ndarray,
        e: np.ndarray,
        r: np.ndarray,
        units: np.ndarray,
        first: np.ndarray,
        second: np.ndarray,
        at: int,
        kept: np.ndarray,
    ) -> None:
        """One row's outputs, into first[at] and second[at]. `kept` gets the activations and their slopes."""
        width = len(e)
        for group in range(e.shape[1]):
            inverse_sd = load(r, (row, group * LANES))
            out0, out1 = zeros() + units[FIRST, width], zeros() + units[SECOND, width]
            for j in range(width):
                hidden, slope = gelu((load(e, (j, group)) + a[row, j]) * inverse_sd + units[SHIFT, j])
                out0 += hidden * units[FIRST, j]
                out1 += hidden * units[SECOND, j]
                if keep:
                    store(kept, (group, j, 0), hidden)
                    store(kept, (group, j, 1), slope)
            store(first, (at, group * LANES), out0)
            store(second, (at, group * LANES), out1)

    return outputs


_outputs_alone, _outputs_kept = _outputs(False), _outputs(True)


@kernel
def _forward(
    normalise: bool,
    rows: np.ndarray,
    draws: np.ndarray,
    units: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
) -> None:
    width = rows.shape[2]
    work, nothing = _workspace(rows.shape[1], draws.shape[1], width), np.empty((0, 0, 0, 0), np.float32)
    a, e, r = work[2], work[3].reshape(width, -1, LANES), work[4]
    for net in range(len(rows)):
        own, out0, out1 = units[net], first[net], second[net]
        _prepare(normalise, rows[net], draws[net], own, work)
        for row in range(rows.shape[1]):
            _outputs_alone(row, a, e, r, own, out0, out1, row, nothing)


@helper
def _through_norm(
    d_own: np.ndarray, own: np.ndarray, pulls: np.ndarray, units: np.ndarray, d_units: np.ndarray
) -> None:
    """Turn the gradient of the scaled rows, or draws, at a fixed r into the whole gradient of the raw ones.

    With c the gradient of each pair's sum of squares, twice, `pulls` is c @ [the other side, 1].
    """
    width = d_own.shape[1]
    for i in range(len(d_own)):
        summed = zeros()
        for j in range(0, width, LANES):
            summed += load(d_own, (i, j)) * load(units, (GAIN, j))
        mean = total(summed) * np.float32(1 / width)
        for j in range(0, width, LANES):
            slope, value = load(d_own, (i, j)), load(own, (i, j))
            add_to(d_units, (GAIN, j), slope * value)
            pull = load(pulls, (i, j)) + value * pulls[i, width]
            store(d_own, (i, j), slope * load(units, (GAIN, j)) - mean + pull)


@kernel
def _backward(
    normalise: bool,
    weighted: bool,
    rows: np.ndarray,
    draws: np.ndarray,
    units: np.ndarray,
    y: np.ndarray,
    d_first: np.ndarray,
    d_second: np.ndarray,
    d_rows: np.ndarray,
    d_draws: np.ndarray,
    d_units: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Pull back the outputs' gradients. Given y, those come from the CRPS loss, which it also gives."""
    (count, width), samples = rows.shape[1:], draws.shape[1]
    work, loss_work = _workspace(count, samples, width), crps_workspace(samples)
    a, e, r = work[2], work[3].reshape(width, -1, LANES), work[4]
    groups = e.shape[1]
    kept = scratch(groups * width * 2, LANES).reshape(groups, width, 2, LANES)
    d_e = scratch(width * groups, LANES).reshape(width, groups, LANES)
    sums = scratch((width + 1) * 4, LANES).reshape(
        width + 1, 4, LANES
    )  # GAIN's place serves a row's gradient
    c, pulls = scratch(count, samples), scratch(max(count, samples), padded(width + 1))
    values, logits = scratch(1, samples), scratch(1, samples)
    d_values, d_logits = scratch(1, samples), scratch(1, samples)
    no_bias, given_logits = np.zeros(0, np.float32), logits if weighted else scratch(1, 0)
    for net in range(len(rows)):
        own = units[net]
        _prepare(normalise, rows[net], draws[net], own, work)
        d_e.fill(0)
        sums.fill(0)
        d_out0, d_out1 = (d_values, d_logits) if y.size else (d_first[net], d_second[net])
        for row in range(count):
            _outputs_kept(row, a, e, r, own, values, logits, 0, kept)
            at = 0 if y.size else row
            if y.size:
                rank_row(values, 0, *loss_work)
                losses[net, row] = crps_of_row(
                    values, y[net, row], given_logits, 0, d_values, d_logits, loss_work
                )
            for group in range(groups):
                inverse_sd = load(r, (row, group * LANES))
                d0, d1 = load(d_out0, (at, group * LANES)), load(d_out1, (at, group * LANES))
                add_to(sums, (width, FIRST), d0)
                add_to(sums, (width, SECOND), d1)
                d_r = zeros()
                for j in range(width):
                    hidden = load(kept, (group, j, 0))
                    d_input = (d0 * own[FIRST, j] + d1 * own[SECOND, j]) * load(kept, (group, j, 1))
                    d_r += d_input * (load(e, (j, group)) + a[row, j])
                    add_to(d_e, (j, group), d_input * inverse_sd)
                    add_to(sums, (j, GAIN), d_input * inverse_sd)
                    add_to(sums, (j, SHIFT), d_input)
                    add_to(sums, (j, FIRST), d0 * hidden)
                    add_to(sums, (j, SECOND), d1 * hidden)
                store(c, (row, group * LANES), d_r * inverse_sd * inverse_sd * inverse_sd * (-1 / width))
            for j in range(width):
                d_rows[net, row, j] = total(load(sums, (j, GAIN)))
                store(sums, (j, GAIN), zeros())
        transpose(d_e.reshape(width, -1), d_draws[net], work[6])
        for j, part in np.ndindex(width + 1, 4):
            d_units[net, part, j] = total(load(sums, (j, part)))
        if normalise:
            product(c, work[1], no_bias, pulls[:count])
            _through_norm(d_rows[net], work[0], pulls, own, d_units[net])
            product(c.T, work[0], no_bias, pulls[:samples])
            _through_norm(d_draws[net], work[1], pulls, own, d_units[net])


class _Head:
    """The arguments of `training.head`'s functions, with one axis for all networks."""

    def __init__(
        self,
        rows: np.ndarray,
        draws: np.ndarray,
        weight: np.ndarray,
        bias: np.ndarray,
        gain: np.ndarray | None,
        shift: np.ndarray | None,
    ) -> None:
        units = np.zeros((*rows.shape[:-2], 4, rows.shape[-1] + 1), np.float32)
        units[..., GAIN, :-1], units[..., SHIFT, :-1] = (1, 0) if gain is None else (gain, shift)
        units[..., FIRST:, :-1], units[..., FIRST:, -1] = weight.mT, bias
        self.normalise, self.parts = gain is not None, (rows, draws, units)
        self.inputs = [as_rows(part, 2) for part in self.parts]
        self.steps = rows.size * draws.shape[-2] // 8

    def outputs(self) -> np.ndarray:
        out = empty(2, *self.parts[0].shape[:-1], self.parts[1].shape[-2])
        halves = (as_rows(half, 2) for half in out)
        over_rows(partial(_forward, self.normalise), *self.inputs, *halves, steps=self.steps)
        return out

    def gradients(self, d_out: np.ndarray, y: np.ndarray, weighted: bool = True) -> tuple[np.ndarray, tuple]:
        """One of d_out [2, networks, B, K] and y [networks, B] is empty."""
        d_rows, d_draws, d_units = gradients = [empty(*part.shape) for part in self.parts]
        losses, results = empty(*y.shape), (as_rows(part, 2) for part in gradients)
        run = partial(_backward, self.normalise, weighted)
        over_rows(run, *self.inputs, y, *d_out, *results, losses, steps=2 * self.steps)
        d_gain, d_shift, d_bias = d_units[..., GAIN, :-1], d_units[..., SHIFT, :-1], d_units[..., FIRST:, -1]
        return losses, (d_rows, d_draws, d_units[..., FIRST:, :-1].mT, d_bias, d_gain, d_shift)


@differentiable
def sampling_head(*args: Any) -> tuple[np.ndarray, Callable]:
    head = _Head(*args)

    def pull_back(d_out: np.ndarray, wanted: tuple) -> tuple:
        return head.gradients(d_out.reshape(2, -1, *d_out.shape[-2:]), empty(len(head.inputs[0]), 0))[1]

    return head.outputs(), pull_back


@partial(differentiable, when=lambda rows, draws, *rest: draws.shape[-2] <= MAX_PAIRWISE)
def head_loss(*args: Any) -> tuple[np.ndarray, Callable]:
    """Each row's activations are still in the cache when its loss is known, so they are computed once."""
    *layers, y, weighted = args
    losses, gradients = _Head(*layers).gradients(empty(2, len(as_rows(y)), 0, 0), as_rows(y), weighted)
    return losses.sum(1).reshape(y.shape[:-1]), lambda d_loss, wanted: [
        times(part, d_loss) for part in gradients
    ]
