"""Kernels for `methods.pbp_mv`, with its slopes derived by hand."""

import math
from typing import NamedTuple

import numpy as np

from sfumato.kernels.simd import LANES, Vec, helper, inline, kernel, load, store, total, where, zeros64
from sfumato.methods.pbp_mv import LAYERS, MIN_VARIANCE, Posterior

MEAN, VARIANCE = range(2)
# Rows of a layer's scratch. Its inputs: mean, variance, Q z, and the slopes of log Z in the last two.
Z, S, QZ, D_QZ, D_S = range(5)
# Its outputs: the mean before and after P, the variance, ReLU's cdf and density terms, and slopes of log Z.
BEFORE_P, MU, NU, CDF, DENSITY, D_MU, D_NU, D_BEFORE_P = range(8)


class Layer(NamedTuple):
    weights: np.ndarray  # [2, outputs, n]
    q: np.ndarray  # [2, n]
    p: np.ndarray  # [2, outputs]; [2, 0] for no reflection
    inputs: np.ndarray  # scratch [5, n]
    outputs: np.ndarray  # scratch [8, outputs]


@inline
def _filtered(mean: Vec, variance: Vec, d_mean: Vec, d_variance: Vec) -> tuple[Vec, Vec]:
    """The moment-matched Gaussian, given the slopes of log Z. An invalid update keeps the old one."""
    new_variance = variance - variance * variance * (d_mean * d_mean - 2 * d_variance)
    valid = new_variance > MIN_VARIANCE
    return where(valid, mean + variance * d_mean, mean), where(valid, new_variance, variance)


@helper
def _reflect(u: np.ndarray, work: np.ndarray, source: int, target: int) -> tuple[float, float]:
    """work[target] = R work[source]. Returns m.x and E[u'u]."""
    along = length = zeros64()
    for i in range(0, u.shape[1], LANES):
        m = load(u, (MEAN, i))
        along += m * load(work, (source, i))
        length += m * m + load(u, (VARIANCE, i))
    projection, norm = total(along), total(length)
    factor = 2 / norm if u.shape[1] else 0.0
    for i in range(0, work.shape[1], LANES):
        x = load(work, (source, i))
        store(work, (target, i), x - (load(u, (MEAN, i)) * projection + load(u, (VARIANCE, i)) * x) * factor)
    return projection, norm


@helper
def _reflect_back(u: np.ndarray, work: np.ndarray, x: int, slope: int, target: int) -> None:
    """Pass work[slope] back through the reflection of work[x] into work[target], then update u."""
    m_dot_d, norm = _reflect(u, work, slope, target)
    along = cross = zeros64()
    for i in range(0, u.shape[1], LANES):
        along += load(u, (MEAN, i)) * load(work, (x, i))
        cross += load(u, (VARIANCE, i)) * load(work, (x, i)) * load(work, (slope, i))
    m_dot_x = total(along)
    ratio = (m_dot_x * m_dot_d + total(cross)) / norm
    for i in range(0, u.shape[1], LANES):
        m, value, d = load(u, (MEAN, i)), load(work, (x, i)), load(work, (slope, i))
        d_mean = (d * m_dot_x + value * m_dot_d - m * (2 * ratio)) * (-2 / norm)
        mean, variance = _filtered(m, load(u, (VARIANCE, i)), d_mean, (value * d - ratio) * (-2 / norm))
        store(u, (MEAN, i), mean)
        store(u, (VARIANCE, i), variance)


@helper
def _layer_forward(layer: Layer) -> None:
    weights, inputs, outputs = layer.weights, layer.inputs, layer.outputs
    n = inputs.shape[1]
    inputs[Z, n - 1], inputs[S, n - 1] = 1, 0
    _reflect(layer.q, inputs, Z, QZ)
    for unit in range(outputs.shape[1]):
        mean = variance = zeros64()
        for i in range(0, n, LANES):
            m = load(weights, (MEAN, unit, i))
            v = load(weights, (VARIANCE, unit, i))
            c = load(inputs, (QZ, i))
            mean += m * c
            variance += (m * m + v) * load(inputs, (S, i)) + v * (c * c)
        outputs[BEFORE_P, unit] = total(mean) * (1 / math.sqrt(n))
        outputs[NU, unit] = total(variance) * (1 / n)
    _reflect(layer.p, outputs, BEFORE_P, MU)


@helper
def _layer_backward(layer: Layer) -> None:
    """Update the layer from D_MU and D_NU. Leaves the slopes in its inputs' means in QZ, variances in D_S."""
    weights, inputs, outputs = layer.weights, layer.inputs, layer.outputs
    n = inputs.shape[1]
    _reflect_back(layer.p, outputs, BEFORE_P, D_MU, D_BEFORE_P)
    for i in range(0, n, LANES):
        c, s = load(inputs, (QZ, i)), load(inputs, (S, i))
        d_c = d_s = zeros64()
        for unit in range(outputs.shape[1]):
            a, w = outputs[D_BEFORE_P, unit] * (1 / math.sqrt(n)), outputs[D_NU, unit] * (1 / n)
            m, v = load(weights, (MEAN, unit, i)), load(weights, (VARIANCE, unit, i))
            d_c += m * a + c * v * (2 * w)
            d_s += (m * m + v) * w
            mean, variance = _filtered(m, v, c * a + m * s * (2 * w), (s + c * c) * w)
            store(weights, (MEAN, unit, i), mean)
            store(weights, (VARIANCE, unit, i), variance)
        store(inputs, (D_QZ, i), d_c)
        store(inputs, (D_S, i), d_s)
    _reflect_back(layer.q, inputs, Z, D_QZ, QZ)


@helper
def _forward(layers: tuple[Layer, ...], x: np.ndarray) -> tuple[float, float]:
    """The mean and variance of the network's output."""
    layers[0].inputs[Z, :-1] = x
    for depth in range(len(layers) - 1):
        _layer_forward(layers[depth])
        outputs, following = layers[depth].outputs, layers[depth + 1].inputs
        for unit in range(outputs.shape[1]):
            mu, nu = outputs[MU, unit], outputs[NU, unit]
            sd = math.sqrt(nu)
            cdf = math.erfc(-mu / sd * math.sqrt(0.5)) / 2
            pdf = math.exp(-mu * mu / nu / 2) / math.sqrt(math.tau)
            mean = mu * cdf + sd * pdf
            following[Z, unit], following[S, unit] = mean, max(0.0, nu * cdf + mean * (mu - mean))
            outputs[CDF, unit], outputs[DENSITY, unit] = cdf, pdf / sd
    _layer_forward(layers[-1])
    return layers[-1].outputs[MU, 0], layers[-1].outputs[NU, 0]


@helper
def _backward(layers: tuple[Layer, ...], d_mu: float, d_nu: float) -> None:
    layers[-1].outputs[D_MU, 0], layers[-1].outputs[D_NU, 0] = d_mu, d_nu
    _layer_backward(layers[-1])
    for depth in range(len(layers) - 2, -1, -1):
        outputs, following = layers[depth].outputs, layers[depth + 1].inputs
        for i in range(0, outputs.shape[1], LANES):
            mean = load(following, (Z, i))
            d_mean = load(following, (QZ, i))
            d_variance = load(following, (D_S, i))
            cdf, density = load(outputs, (CDF, i)), load(outputs, (DENSITY, i))
            store(outputs, (D_MU, i), d_mean * cdf + 2 * d_variance * mean * (1 - cdf))
            store(outputs, (D_NU, i), d_mean * density * 0.5 + d_variance * (cdf - mean * density))
        _layer_backward(layers[depth])


@inline
def _log_evidence(residual: float, nu: float, shape: float, rate: float) -> float:
    variance = nu + rate / (shape - 1)
    return -(math.log(variance) + residual * residual / variance) / 2


@kernel
def _absorb(layers: tuple[Layer, ...], noise: np.ndarray, X: np.ndarray, y: np.ndarray) -> None:
    """Absorb the rows in order. `noise` holds the shape and rate of the noise precision's Gamma."""
    for row in range(len(X)):
        mu, nu = _forward(layers, X[row])
        (shape, rate), residual = noise, y[row] - mu
        variance = nu + rate / (shape - 1)
        d_mu = residual / variance
        _backward(layers, d_mu, (d_mu * d_mu - 1 / variance) / 2)
        middle = _log_evidence(residual, nu, shape + 1, rate)
        first = math.exp(middle - _log_evidence(residual, nu, shape, rate)) * shape / rate
        second = math.exp(_log_evidence(residual, nu, shape + 2, rate) - middle) * (shape + 1) / rate
        new_rate = 1 / (second - first)
        if first * new_rate > 1 and 0 < new_rate < math.inf:
            noise[0], noise[1] = first * new_rate, new_rate


@kernel
def _moments(layers: tuple[Layer, ...], X: np.ndarray) -> np.ndarray:
    """The output's mean and variance for each row, [2, N]."""
    out = np.empty((2, len(X)))
    for row in range(len(X)):
        out[MEAN, row], out[VARIANCE, row] = _forward(layers, X[row])
    return out


def _layers(posterior: Posterior) -> tuple[Layer, ...]:
    parts = ([posterior[f"{part}{depth}"] for part in ("weights", "q", "p")] for depth in range(LAYERS))
    return tuple(Layer(w, q, p, np.zeros((5, w.shape[2])), np.zeros((8, w.shape[1]))) for w, q, p in parts)


def absorb(posterior: Posterior, X: np.ndarray, y: np.ndarray) -> None:
    _absorb(_layers(posterior), posterior["noise"], X, y)


def output_moments(posterior: Posterior, X: np.ndarray) -> np.ndarray:
    return _moments(_layers(posterior), X)
