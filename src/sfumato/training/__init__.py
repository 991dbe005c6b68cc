"""Stacked networks and the one loop that trains them. Every tensor's first axis is the split."""

from sfumato.training.layers import Linear, NormActivation
from sfumato.training.loop import Rows, Schedule, train
from sfumato.training.noise import Noise
from sfumato.training.stack import Stack

__all__ = ["Linear", "Noise", "NormActivation", "Rows", "Schedule", "Stack", "train"]
