"""MNIST: given a label, sample the 784 pixels.

Between raw pixels the energy score hardly tells a stroke from speckle of the same variance. So each label has
its own small network, which samples that label's principal components.
"""

from functools import partial

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from torch import Tensor, nn

from sfumato.benchmarks.experiments.fitting import as_stack, fit
from sfumato.benchmarks.experiments.repeated import bag_loss
from sfumato.benchmarks.experiments.settings import DigitSettings
from sfumato.datasets.images import DIGIT_SIDE, Digits
from sfumato.methods.wcrps import SamplingHead, WcrpsSettings
from sfumato.results.figures import Arrays, Scores
from sfumato.training import Linear, Noise, NormActivation, Rows, Stack
from sfumato.training.layers import for_members
from sfumato.training.noise import generator

LABELS, NOISE_INPUTS, TRAIN_DRAWS = 10, 4, 64
BAGS, BAG = 100, 256  # training rows, and the digits of each label in one
TEST_DRAWS = 1000  # for each label; also the most real digits that stand in for them
SHOWN = 10


class Codec:
    """One label's digits as principal components, and back."""

    def __init__(self, pixels: np.ndarray, components: int) -> None:
        self._pca = PCA(components, random_state=0).fit(pixels)
        self.codes = self._pca.transform(pixels)
        levels = np.linspace(0, 1, 1001)
        self._tones = [np.quantile(v, levels) for v in (self._pca.inverse_transform(self.codes), pixels)]

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Projection greys a digit; one tone curve gives the training digits their histogram back."""
        return np.interp(self._pca.inverse_transform(codes), *self._tones).astype(np.float32)


class DigitSampler(Stack):
    """A member for each label: a sampling head and one more hidden layer. The input is a constant."""

    def __init__(self, init: Noise, settings: DigitSettings) -> None:
        super().__init__()
        width = settings.width
        self.head = SamplingHead(
            init, 1, width, WcrpsSettings(width, members=LABELS, noise_inputs=NOISE_INPUTS)
        )
        self.rest = nn.Sequential(
            NormActivation(init, LABELS, width), Linear(init, LABELS, width, settings.components)
        )

    def forward(self, x: Tensor, draws: Tensor) -> Tensor:
        """Codes [S, 10, n, components] for x [S, 1, 1] and noise [S, 10, n, NOISE_INPUTS]."""
        hidden, _ = self.head.transform(for_members(x, LABELS), draws)
        return self.rest(hidden.flatten(2, 4))

    def loss(self, x: Tensor, y: Tensor, noise: Noise) -> Tensor:
        codes = self(x[:, :1], noise.normal(LABELS, TRAIN_DRAWS, NOISE_INPUTS))
        return bag_loss(codes, y.unflatten(2, (LABELS, BAG, -1)).transpose(1, 2).flatten(2, 3))


def run(training: Digits, held_out: Digits, settings: DigitSettings, device: str) -> tuple[Scores, Arrays]:
    codecs = [Codec(group, settings.components) for group in by_label(training)]
    bags = np.hstack([np.resize(codec.codes, (BAGS, BAG * settings.components)) for codec in codecs])
    rows = Rows(as_stack(np.ones((BAGS, 1)), device), as_stack(bags, device))
    network = fit("crps", partial(DigitSampler, settings=settings), rows, settings)
    draws = Noise.seeded([settings.seed], "prediction", device).normal(LABELS, TEST_DRAWS, NOISE_INPUTS)
    likeliest_first = draws.take_along_dim(draws.norm(dim=-1, keepdim=True).argsort(2), 2)
    with torch.no_grad():
        learnt = network(rows.x[:, :1], likeliest_first)[0].numpy(force=True)
    # Independent Gaussian components show how much of a score the codec earns without any network.
    spreads = np.array([codec.codes.std(0) for codec in codecs])[:, None]
    gaussian = generator(settings.seed, "baseline").normal(size=learnt.shape) * spreads
    samples = {
        name: [codec.decode(part) for codec, part in zip(codecs, codes, strict=True)]
        for name, codes in (("crps", learnt), ("gaussian", gaussian))
    }
    tenth = TEST_DRAWS // SHOWN
    shown = np.array(samples["crps"])[:, tenth // 2 :: tenth].reshape(LABELS, SHOWN, DIGIT_SIDE, DIGIT_SIDE)
    return score(samples, training, held_out), {"digits": (255 * shown).round().astype(np.uint8)}


def by_label(digits: Digits) -> list[np.ndarray]:
    return [digits.pixels[digits.labels == label] for label in range(LABELS)]


def score(samples: dict[str, list[np.ndarray]], training: Digits, held_out: Digits) -> Scores:
    """Of each method's samples, [n, 784] for each label, and of real digits in their place."""
    classifier = make_pipeline(PCA(50, random_state=0), SVC()).fit(*training)
    real = as_forecasts([group[:TEST_DRAWS] for group in by_label(training)], held_out)
    scores = {}
    for name, groups in samples.items():
        own = as_forecasts(groups, held_out)
        hits = [(classifier.predict(group) == label).mean() for label, group in enumerate(groups)]
        scores[name] = own | {
            "energy_ratio": own["energy"] / real["energy"],
            "recognised": float(np.mean(hits)),
        }
    return scores | {"real": real | {"recognised": classifier.score(*held_out)}}


def as_forecasts(groups: list[np.ndarray], held_out: Digits) -> dict[str, float]:
    """The fair energy score of each label's samples, and the mean distance between two of them."""
    rows = []
    for samples, targets in zip(groups, by_label(held_out), strict=True):
        x, y = torch.from_numpy(samples), torch.from_numpy(targets)
        energy = bag_loss(x, y).item()
        rows.append([energy, 2 * (torch.cdist(x, y).mean().item() - energy)])
    energy, variety = np.average(rows, 0, np.bincount(held_out.labels)).tolist()
    return {"energy": energy, "variety": variety}
