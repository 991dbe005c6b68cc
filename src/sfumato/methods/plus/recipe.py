"""The sizes and schedules of wcrps-plus. They depend on the rows, `effort` and held-out scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sfumato.methods.settings import Settings, within
from sfumato.training import Schedule
from sfumato.training.loop import cosine_rate, even_batches


@dataclass(frozen=True)
class PlusSettings(Settings):
    effort: float = within(1.0, 0.001, 100)  # training time is proportional to it
    folds: int = within(5, 2, 20)
    candidates: int = within(12, 1, 12)  # how many of the recipe's candidates compete
    finalists: int = within(4, 1, 20)
    refits: int = within(2, 0, 20)  # networks of each finalist that train on all rows
    embedding: bool = True
    sparsity: bool = True  # let candidates shut features out
    warps: bool = True  # let candidates reshape skewed features and targets
    muon: bool = True  # false: AdamW for every weight
    calibrate: bool = True  # choose the spread and the bandwidth out of fold
    atoms: bool = True  # put mass on repeated target values


class Candidate(NamedTuple):
    frequency: float  # the sd of the embedding's starting frequencies; 0 switches it off
    dropout: float
    rate_factor: float = 1.0  # multiplies the hidden layers' learning rate
    decay: float = 1.0  # multiplies their weight decay
    linear: bool = False  # add a linear function of the features to the location
    sparsity: float = 0.0  # the penalty that shuts features out
    warp_features: bool = False
    warp_targets: bool = False


_WARPED = {"warp_features": True, "warp_targets": True}
CANDIDATES = (
    Candidate(0.5, 0.03, linear=True, sparsity=1e-3),
    Candidate(0.0, 0.05, decay=10),
    Candidate(0.3, 0.0),
    Candidate(0.1, 0.15, decay=10, linear=True, sparsity=1e-2, warp_features=True),
    Candidate(0.0, 0.05, decay=10, linear=True, sparsity=3e-3, **_WARPED),
    Candidate(0.1, 0.15, decay=10, linear=True, sparsity=1e-3),
    Candidate(3.0, 0.1, **_WARPED),
    Candidate(20.0, 0.1),
    Candidate(0.0, 0.1, rate_factor=0.05),
    Candidate(0.5, 0.03, sparsity=3e-2),
    Candidate(0.0, 0.0, linear=True, sparsity=3e-3, **_WARPED),
    Candidate(0.5, 0.03, linear=True, sparsity=3e-3, **_WARPED),
)
BASE_STEPS = 450
SCREENING_ROWS = 400  # the candidates compete on as many folds as hold out this many rows, or on two
SCREENING_LENGTH = 0.5  # of BASE_STEPS
LEARNING_RATE = {"muon": 1.3e-2, "adamw": 6e-3}
WEIGHT_DECAY = 0.02
CHECKPOINTS = 16
PATIENCE = 8  # checkpoints; a network that has not improved for so long has overfitted


def allotment(settings: PlusSettings) -> tuple[Sequence[Candidate], int, float]:
    """The candidates, the number of finalists, and a factor on the steps. Their cost follows `effort`."""
    root = math.sqrt(settings.effort)
    places = max(1, round(settings.finalists * root))
    candidates = CANDIDATES[: min(settings.candidates, max(2, round(settings.candidates * root)))]
    return candidates, places, settings.effort * settings.finalists / places


def restricted(candidate: Candidate, settings: PlusSettings) -> Candidate:
    """Without the ingredients that the settings switch off."""
    return candidate._replace(
        frequency=candidate.frequency * settings.embedding,
        sparsity=candidate.sparsity * settings.sparsity,
        warp_features=candidate.warp_features and settings.warps,
        warp_targets=candidate.warp_targets and settings.warps,
    )


def widths(rows: int) -> tuple[int, ...]:
    """Of the trunk's layers, then of the head."""
    return (64, 64, 64, 16) if rows < 4000 else (128, 128, 128, 16) if rows < 20_000 else (192, 192, 192, 32)


def final_length(unexplained: float) -> float:
    """A factor on the steps, from the best candidate's score over that of ignoring the features.

    Where noise dominates, longer training only overfits. Where there is little, it keeps paying.
    """
    return float(np.clip(0.4 / max(unexplained, 1e-9), 0.5, 3))


def schedule(rows: int, effort: float, muon: bool) -> Schedule:
    """For networks that each fit `rows` rows."""
    batch = int(np.clip(rows // 3, 8, 128)) if rows < 4000 else 256 if rows < 16_000 else 512
    # Many rows need more steps.
    length = np.clip(math.sqrt(rows / 1500), 1, 10)
    steps = math.ceil(BASE_STEPS * effort * length)
    batches = even_batches(rows, batch)[: math.ceil(steps / CHECKPOINTS)]
    epochs = math.ceil(steps / len(batches))
    rate = cosine_rate(LEARNING_RATE["muon" if muon else "adamw"], epochs)
    return Schedule(
        epochs,
        batches,
        rate,
        WEIGHT_DECAY,
        (0.9, 0.95),
        patience=PATIENCE,
        validate_every=max(1, epochs // CHECKPOINTS),
    )
