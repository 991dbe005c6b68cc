import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.datasets import load_digits

from sfumato.benchmarks.experiments import digits, paraboloid, picture, picture_models
from sfumato.benchmarks.experiments.settings import DigitSettings, ParaboloidSettings, PictureSettings
from sfumato.datasets.images import Digits
from sfumato.scoring import energy_score
from sfumato.training import Noise


@pytest.mark.parametrize("name", picture_models.MODELS)
def test_every_picture_model_starts_flat_on_the_same_trunk(name):
    network, first = (picture_models.build(n, Noise.seeded([0], "a"), 3, 8) for n in (name, "mdn"))
    trunk = network.body[0] if name == "mdn" else network.trunk
    torch.testing.assert_close(trunk.state_dict(), first.body[0].state_dict())
    with torch.no_grad():
        shares = network.histograms(torch.ones(1, 2, 3), Noise.seeded([0], "b"), 10)
    np.testing.assert_allclose(shares, 0.1, atol=0.005)


def test_every_picture_model_learns_the_rows(band):
    scores, arrays = picture.run(
        band.astype(float), PictureSettings(steps=400, batch_size=8, width=32), "cpu"
    )
    flat = picture.score(np.full(band.shape, 1 / 32), band)
    assert list(scores) == ["mdn", "simple", "weighted", "mh", "lmh"]
    for name, own in scores.items():
        assert own["tv"] < 0.7 * flat["tv"], name
        assert not arrays[f"panel-{name}"][5].any()
    assert scores["lmh"]["correlation"] > 0.9


def test_draws_follow_brightness(band):
    counts = picture.draw_columns(band, seed=0)
    assert counts.sum(1).tolist() == [5000] * 5 + [0] + [5000] * 18
    assert stats.chisquare(counts[0], 5000 * (band[0] / band[0].sum())).pvalue > 0.01


def test_picture_scores_by_hand():
    brightness = np.array([[1.0, 3], [0, 0], [2, 2]])
    assert picture.score(brightness / 4, brightness) == pytest.approx({"tv": 0, "correlation": 1})
    half_lost = np.array([[0.5, 0.5], [0.5, 0.5], [0.25, 0.25]])
    assert picture.score(half_lost, brightness)["tv"] == pytest.approx((0.25 + 0.5) / 2)


def circle(turns, radius=1.0):
    return radius * np.stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)], 1)


def test_ring_scores_by_hand():
    turns = np.arange(1000) / 1000
    assert paraboloid.ring_scores(circle(turns, 0.9)) == pytest.approx(
        {"radial_error": 0.1, "angle_error": 0.001}
    )
    assert paraboloid.ring_scores(circle(turns / 4 + 0.4))["angle_error"] == pytest.approx(0.75, abs=0.001)


def test_the_paraboloid_is_learnt_and_held_out_rows_steer_nothing():
    (scores, arrays), (_, other) = (
        paraboloid.run(ParaboloidSettings(steps=150, width=16, mdn_rate=0.01, held_out=rows), "cpu")
        for rows in (40, 110)
    )
    radii = np.hypot(*paraboloid.disc(40, paraboloid.generator(0, "held-out rows")).T)
    unit = energy_score(circle(np.arange(2000) / 2000), np.array([1.0, 0]))
    assert scores.pop("truth")["energy"] == pytest.approx(unit * radii.mean(), rel=1e-4)
    assert all(0.9 < own["energy_ratio"] < 1.1 for own in scores.values())
    np.testing.assert_equal(arrays, other)


@pytest.fixture(scope="module")
def small_digits():
    """scikit-learn's 8 x 8 digits, enlarged to MNIST's size."""
    bundle = load_digits()
    large = np.pad(np.kron(bundle.images / 16, np.ones((3, 3))), ((0, 0), (2, 2), (2, 2)))
    pixels = large.reshape(-1, 784).astype(np.float32)
    return Digits(pixels[::2], bundle.target[::2]), Digits(pixels[1::8], bundle.target[1::8])


def test_digits_are_learnt_and_held_out_digits_steer_nothing(small_digits, monkeypatch):
    monkeypatch.setattr(digits, "TEST_DRAWS", 50)
    training, held_out = small_digits
    settings = DigitSettings(steps=100, width=16, components=12)
    scores, arrays = digits.run(training, held_out, settings, "cpu")
    assert scores["crps"]["recognised"] > 0.9
    assert scores["crps"]["energy_ratio"] < 1.1
    assert scores["crps"]["variety"] > 0.7 * scores["real"]["variety"]
    other_scores, other = digits.run(training, held_out._replace(pixels=1 - held_out.pixels), settings, "cpu")
    np.testing.assert_equal(arrays, other)
    assert other_scores["crps"]["energy"] > 2 * scores["crps"]["energy"]


def test_the_digits_energy_score_is_the_public_fair_one(small_digits):
    training, held_out = small_digits
    groups = [group[:20] for group in digits.by_label(training)]
    expected = energy_score(np.array(groups)[held_out.labels], held_out.pixels, fair=True).mean()
    assert digits.as_forecasts(groups, held_out)["energy"] == pytest.approx(expected, rel=1e-5)
