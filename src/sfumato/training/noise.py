"""Random numbers as a pure function of a key per split.

No generator holds state, so a split's noise does not depend on its neighbours in the stack, is the same on
every device, and can be replayed inside a CUDA graph.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sfumato.acceleration import accelerated, on_cpu
from sfumato.training.compiled import compiled_on_gpu

MULTIPLIERS = (0x21F0AAAD, 0x735A2D97)
ANGLE_BITS = 10
KEY_LIMIT = 2**62
_STREAM_STRIDE = 0x1E3779B97F4A7C15
_LOW_BITS = 2**32 - 1


class Noise:
    """Each call gives fresh numbers, shaped [S, *shape]."""

    def __init__(self, keys: Tensor) -> None:
        self._keys, self._streams = keys, 0

    @classmethod
    def seeded(cls, seeds: Sequence[int], purpose: str, device: str | torch.device = "cpu") -> "Noise":
        keys = [generator(seed, purpose).integers(KEY_LIMIT) for seed in seeds]
        return cls(torch.tensor(keys, device=device))

    def __len__(self) -> int:
        return len(self._keys)

    def replay(self) -> "Noise":
        """The same numbers again, from the start."""
        return Noise(self._keys)

    def keys(self) -> Tensor:
        """The next stream's key for each split, for a function that draws its own numbers."""
        self._streams += 1
        return self._keys ^ (self._streams * _STREAM_STRIDE % KEY_LIMIT)

    def normal(self, *shape: int) -> Tensor:
        return normal(self.keys(), math.prod(shape)).view(len(self), *shape)

    def uniform(self, *shape: int) -> Tensor:
        """On [0, 1)."""
        return uniform(self.keys(), math.prod(shape)).view(len(self), *shape)


def generator(seed: int, purpose: str) -> np.random.Generator:
    """A NumPy generator whose numbers are unrelated to those of the same seed's other purposes."""
    return np.random.default_rng([seed, *purpose.encode()])


def _scramble(bits: Tensor) -> Tensor:
    bits = (bits ^ (bits >> 16)) * MULTIPLIERS[0] & _LOW_BITS
    bits = (bits ^ (bits >> 15)) * MULTIPLIERS[1] & _LOW_BITS
    return bits ^ (bits >> 15)


def _bits(keys: Tensor, positions: Tensor) -> Tensor:
    keys = keys[:, None]
    return _scramble((_scramble((positions ^ keys) & _LOW_BITS) + (keys >> 32)) & _LOW_BITS)


@accelerated("noise:uniform", when=on_cpu)
def uniform(keys: Tensor, count: int) -> Tensor:
    return _uniform_at(keys, torch.arange(count, device=keys.device))


@accelerated("noise:normal", when=on_cpu)
def normal(keys: Tensor, count: int) -> Tensor:
    return _normal_at(keys, torch.arange(count, device=keys.device))


@compiled_on_gpu(1, 1)
def _uniform_at(keys: Tensor, positions: Tensor) -> Tensor:
    return (_bits(keys, positions) >> 8).float() * 2.0**-24


@compiled_on_gpu(1, 1)
def _normal_at(keys: Tensor, positions: Tensor) -> Tensor:
    """Box and Muller's transform, with radius and angle cut from one 32-bit hash."""
    bits = _bits(keys, positions)
    radius = (-2 * (((bits >> ANGLE_BITS).float() + 0.5) * 2.0 ** (ANGLE_BITS - 32)).log()).sqrt()
    return radius * (((bits & (2**ANGLE_BITS - 1)).float() + 0.5) * (math.tau * 2.0**-ANGLE_BITS)).cos()
