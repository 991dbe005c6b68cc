"""Elementary functions on float32 vectors. The coefficients are Chebyshev or minimax fits."""

import math

from sfumato.kernels.simd import Vec, from_bits, inline, maximum, minimum, rint, to_bits, to_float, where

_LOG2 = math.log(2)
_SQRT_HALF_BITS = 0x3F3504F3


@inline
def _polynomial(x: Vec, coefficients: tuple) -> Vec:
    """Horner's rule, highest power first."""
    value = x * coefficients[0] + coefficients[1]
    for i in range(2, len(coefficients)):
        value = value * x + coefficients[i]
    return value


@inline
def exp(x: Vec) -> Vec:
    """For x < 88. Zero below -60, which keeps slow denormal numbers out of later products."""
    power = x * (1 / _LOG2)
    whole = rint(power)
    fraction = _polynomial(
        power - whole, (0.00133908634, 0.00967603192, 0.0555035711, 0.240221075, _LOG2, 1.0)
    )
    return where(x < -60, 0, fraction * from_bits(to_bits(whole + (2.0**23 + 127)) << 23))


@inline
def _twice_atanh(t: Vec) -> Vec:
    """log((1 + t) / (1 - t)) for |t| <= 1/3."""
    return t * _polynomial(t * t, (2 / 11, 2 / 9, 2 / 7, 2 / 5, 2 / 3, 2.0))


@inline
def log(x: Vec) -> Vec:
    """For finite x > 0; zero gives -88."""
    exponent = (to_bits(x) - _SQRT_HALF_BITS) & -(1 << 23)
    mantissa = from_bits(to_bits(x) - exponent)
    return to_float(exponent) * (_LOG2 / 2**23) + _twice_atanh((mantissa - 1) / (mantissa + 1))


@inline
def softplus(x: Vec) -> tuple[Vec, Vec]:
    """log(1 + exp(x)) and its slope."""
    small = exp(-abs(x))
    return maximum(x, 0) + _twice_atanh(small / (2 + small)), where(x > 0, 1, small) / (1 + small)


@inline
def cos_sin(turns: Vec) -> tuple[Vec, Vec]:
    """Cosine and sine of 2 pi turns."""
    t = turns - rint(turns)
    cos = _polynomial(t * t, (6.52770596, -25.9668846, 60.1674298, -85.4501134, 64.9391159, -19.7392045, 1.0))
    sin = _polynomial(
        t * t, (3.23778009, -14.8995784, 42.0258515, -76.7030056, 81.6051308, -41.3417004, 6.2831853)
    )
    return cos, t * sin


@inline
def normal_cdf_and_gelu_slope(x: Vec) -> tuple[Vec, Vec]:
    """Phi(x) to 2e-6 and (x Phi(x))' to 2e-5, as rational functions that share one division."""
    z = minimum(maximum(x, -5), 5)
    s = z * z
    ratio = z / _polynomial(s, (3.73498616e-5, 0.00215950557, 0.0328266305, 0.271340203, 1.0))
    cdf = _polynomial(s, (9.54393694e-7, 0.000171447313, 0.00507112275, 0.0417265328, 0.398949796))
    slope = _polynomial(
        s, (-1.10976804e-7, 1.17791705e-5, -0.000257022394, 0.0137544715, -0.0493044026, 0.797832491)
    )
    return ratio * cdf + 0.5, ratio * slope + 0.5


@inline
def gelu(x: Vec) -> tuple[Vec, Vec]:
    """x Phi(x) and its slope."""
    cdf, slope = normal_cdf_and_gelu_slope(x)
    return x * cdf, slope
