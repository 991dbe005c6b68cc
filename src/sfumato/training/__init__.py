"""Stacked networks and the one loop that trains them. Every tensor's first axis is the split."""

from sfumato.training.layers import Linear, NormGelu
from sfumato.training.loop import Rows, Schedule, train
from sfumato.training.noise import Noise
from sfumato.training.stack import Stack

__all__ = ["Linear", "Noise", "NormGelu", "Rows", "Schedule", "Stack", "train"]
