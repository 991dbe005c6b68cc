"""The Mona Lisa experiment: each row of a picture is a law over columns, in proportion to brightness."""

from functools import partial

import numpy as np
import torch
from scipy.ndimage import gaussian_filter

from sfumato.benchmarks.experiments.fitting import as_stack, fit
from sfumato.benchmarks.experiments.picture_models import MODELS, build
from sfumato.benchmarks.experiments.settings import PictureSettings
from sfumato.datasets.images import shrink
from sfumato.results.figures import Arrays, Scores
from sfumato.training import Noise, Rows
from sfumato.training.noise import generator

DRAWS_PER_ROW = 5000
FREQUENCIES = 64
CORRELATION_SIDE = 125
PANEL_SIDE = 300  # pixels, as stored and drawn
SHOWN_ROW = 0.29  # of the way down: through the Mona Lisa's eyes


def run(brightness: np.ndarray, settings: PictureSettings, device: str) -> tuple[Scores, Arrays]:
    counts = draw_columns(brightness, settings.seed)
    rows = learn_rows(counts, settings, device)
    totals = brightness.sum(1, keepdims=True)
    pictures = {"original": brightness} | {name: shares * totals for name, shares in rows.items()}
    lit = np.flatnonzero(totals)
    shown = lit[int(SHOWN_ROW * len(lit))]
    arrays = {"row": np.array(shown)}
    for name, picture in pictures.items():
        panel = shrink(picture, PANEL_SIDE) * (255 / brightness.max())
        arrays[f"panel-{name}"] = panel.round().clip(0, 255).astype(np.uint8)
        arrays[f"row-{name}"] = (picture[shown] / totals[shown]).astype(np.float32)
    return {name: score(shares, brightness) for name, shares in rows.items()}, arrays


def draw_columns(brightness: np.ndarray, seed: int) -> np.ndarray:
    """How often each column is drawn in each row. A black row has no law, and no draws."""
    lit, counts = brightness.any(1), np.zeros(brightness.shape)
    laws = brightness[lit] / brightness[lit].sum(1, keepdims=True)
    counts[lit] = generator(seed, "draws").multinomial(DRAWS_PER_ROW, laws)
    return counts


def learn_rows(counts: np.ndarray, settings: PictureSettings, device: str) -> dict[str, np.ndarray]:
    """Each model's share of each column in each row, learnt from the draws alone."""
    (height, columns), lit = counts.shape, np.flatnonzero(counts.any(1)).tolist()
    x = as_stack(row_features(height), device)
    # Noise on the input row has the same expected loss as sharing each row's draws with its neighbours.
    shared = gaussian_filter(counts, (settings.row_blur * height, 0))[lit]
    rows = Rows(x[:, lit], as_stack(shared / shared.sum(1, keepdims=True), device))
    predicted = {}
    for name in MODELS:
        network = fit(name, partial(build, name, features=FREQUENCIES, width=settings.width), rows, settings)
        with torch.no_grad():
            shares = network.histograms(x, Noise.seeded([settings.seed], "prediction", device), columns)
        predicted[name] = shares.double().numpy(force=True)
    return predicted


def row_features(height: int) -> np.ndarray:
    """Cosines of the row's position, the faster ones fainter: [height, FREQUENCIES]."""
    frequencies = np.arange(1, FREQUENCIES + 1)
    features = np.cos(np.pi * np.outer((np.arange(height) + 0.5) / height, frequencies)) / frequencies**0.5
    return features / features.std()


def score(shares: np.ndarray, brightness: np.ndarray) -> dict[str, float]:
    """The mean total variation from the true rows, and the correlation of the two pictures at 125 x 125."""
    totals, lit = brightness.sum(1, keepdims=True), brightness.any(1)
    overlap = np.minimum(shares[lit], brightness[lit] / totals[lit]).sum(1)  # so lost mass counts in full
    small = [shrink(picture, CORRELATION_SIDE).ravel() for picture in (shares * totals, brightness)]
    return {"tv": float(1 - overlap.mean()), "correlation": float(np.corrcoef(small)[0, 1])}
