import tracemalloc
from contextlib import nullcontext

import numpy as np
import pytest
import scoringrules
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torchnaut import crps as naut

from sfumato import InputError
from sfumato.kernels.bridge import plain_definitions
from sfumato.methods.plus.network import paired_loss
from sfumato.scoring import crps, energy_score
from sfumato.training.losses import sample_loss


@pytest.fixture(params=[nullcontext, plain_definitions], ids=["fused", "plain"])
def path(request):
    with request.param():
        yield


def by_definition(x, y, weights, fair):
    """For x [..., n, d]."""
    p = weights / weights.sum(-1, keepdims=True)
    pairs = np.linalg.norm(x[..., None, :] - x[..., None, :, :], axis=-1)
    spread = np.einsum("...i,...ij,...j", p, pairs, p) / (1 - (p**2).sum(-1) if fair else 1)
    return (p * np.linalg.norm(x - y[..., None, :], axis=-1)).sum(-1) - spread / 2


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.integers(0, 99), st.integers(2, 150), st.integers(1, 5), st.booleans(), st.booleans(), st.booleans()
)
def test_scores_equal_their_definition(seed, n, d, weighted, fair, ties):
    random = np.random.default_rng(seed)
    x, y = random.standard_t(3, (2, 3, n, d)).round(0 if ties else 15), random.normal(size=(2, 3, d))
    weights = random.exponential(size=(2, 3, n)) if weighted else None
    expected = by_definition(x, y, weights if weighted else np.ones((2, 3, n)), fair)
    for path in (nullcontext, plain_definitions):
        with path():
            np.testing.assert_allclose(energy_score(x, y, weights, fair), expected, atol=1e-9)
            if d == 1:
                np.testing.assert_allclose(crps(x[..., 0], y[..., 0], weights, fair), expected, atol=1e-9)


def test_scores_agree_with_scoringrules():
    random = np.random.default_rng(0)
    x, y, w = random.normal(size=(6, 40, 3)), random.normal(size=(6, 3)), random.dirichlet(np.ones(40), 6)
    for estimator, fair in [("nrg", False), ("fair", True)]:
        for weights in (None, w):
            theirs = scoringrules.crps_ensemble(
                y[:, 0], x[..., 0], ens_w=weights, estimator=estimator, backend="numpy"
            )
            np.testing.assert_allclose(crps(x[..., 0], y[:, 0], weights, fair), theirs, atol=1e-9)
        theirs = scoringrules.es_ensemble(y, x, estimator=estimator, backend="numpy")
        np.testing.assert_allclose(energy_score(x, y, fair=fair), theirs, atol=1e-9)


def test_training_losses_agree_with_torchnaut():
    torch.manual_seed(0)
    x, y, logits = (torch.randn(*shape).double() for shape in [(6, 20, 3), (6, 3), (6, 20)])
    w = 20 * logits.softmax(-1)
    pairs = [
        (sample_loss(x[..., :1], y[:, :1]), naut.crps_loss(x[..., 0], y[:, :1])),
        (sample_loss(x[..., :1], y[:, :1], logits), naut.crps_loss_weighted(x[..., 0], w, y[:, :1])),
        (sample_loss(x, y), naut.crps_loss_mv(x, y)),
        (sample_loss(x, y, logits), naut.crps_loss_mv_weighted(x, w, y)),
    ]
    for ours, theirs in pairs:
        torch.testing.assert_close(ours, theirs.reshape(6), atol=1e-7, rtol=0)


def paper_loss(x, weights, y):
    x, weights, y = (torch.tensor(v, dtype=torch.float32) for v in (x, weights, [y]))
    return sample_loss(x[None, :, None], y[None], weights.log()[None]).item()


def test_known_values(path):
    assert crps([0, 1, 3], 2) == pytest.approx(2 / 3)
    assert crps([0, 1, 3], 2, fair=True) == pytest.approx(1 / 3)
    assert crps([1], 3) == 2
    assert crps(np.linspace(0, 1, 100_001), 0.5, fair=True) == pytest.approx(0.0833325, abs=1e-7)


@pytest.mark.parametrize("scale", [1, 10, 1e-300, 8e307])
def test_weights_have_any_scale(path, scale):
    assert crps([0, 1, 3], 2, np.array([2, 1, 1]) * scale) == pytest.approx(0.875)


def test_the_papers_loss_can_be_negative_and_the_score_cannot(path):
    assert paper_loss([0, 1, 3], [20, 10, 10], 2) == pytest.approx(0.5625)
    assert paper_loss([0, 8], [1.5, 0.5], 0) == pytest.approx(-1)
    assert crps([0, 8], 0, [1.5, 0.5]) == pytest.approx(0.5)


def test_the_paired_loss_is_unbiased_and_never_negative(path):
    torch.manual_seed(0)
    x, y = torch.randn(20_000, 2, 16, 1), torch.full((20_000, 1), 0.5)
    exact = scoringrules.crps_normal(0.5, 0.0, 1.0)
    assert paired_loss(x, torch.zeros(20_000, 2, 16), y).mean() == pytest.approx(exact, abs=0.002)
    assert paired_loss(x**7, 5 * torch.randn(20_000, 2, 16), y).min() > -1e-4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([0, 1], 0, [1, -1]), "negative"),
        (([0, 1], 0, [0, 0]), "all zero"),
        (([0, 1], 0, [1, np.nan]), "weights contain NaN"),
        (([0, np.nan], 0), "samples contain NaN"),
        (([0, np.inf], 0), "infinite"),
        (([0, 1], np.nan), "targets contain NaN"),
        (([], 0), "empty"),
        ((["a"], 0), "numbers"),
        (([1], 3, None, True), "at least two"),
        (([1, 2], 3, [1, 0], True), "at least two"),
        ((np.zeros((3, 4)), np.zeros(4)), "shape"),
        ((np.zeros((3, 4)), np.zeros(3), np.ones(3)), "shape"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        crps(*arguments)


def test_square_input_is_scored_row_by_row():
    x, y = np.random.default_rng(0).normal(size=(4, 4)), np.arange(4.0)
    expected = [crps(row, target) for row, target in zip(x, y, strict=True)]
    np.testing.assert_allclose(crps(x, y), expected)
    np.testing.assert_allclose(crps(x, y[:, None]), expected)


def test_no_rows_give_no_scores(path):
    assert crps(np.zeros((0, 5)), np.zeros(0), np.ones(5)).shape == (0,)
    assert energy_score(np.zeros((0, 5, 2)), np.zeros((0, 2))).shape == (0,)


def test_large_offsets_cost_no_precision(path):
    x = np.float32([[0, 0], [3, 4]]).repeat(15, 0) + np.float32(1e6)
    assert energy_score(x, x[0], fair=True) == pytest.approx(1.206897, abs=1e-5)
    assert crps(x[:, 0], x[0, 0], fair=True) == pytest.approx(1.206897 * 0.6, abs=1e-5)


def test_tensors_differentiate(path):
    torch.manual_seed(0)
    x, y, w = (
        torch.rand(*shape, dtype=torch.float64, requires_grad=True) for shape in [(2, 5, 2), (2, 2), (2, 5)]
    )
    assert torch.autograd.gradcheck(lambda *a: energy_score(*a, fair=True), (x, y, w))
    assert torch.autograd.gradcheck(lambda x, y, w: crps(x[..., 0], y[:, 0], w, fair=True), (x, y, w))


def test_coincident_samples_have_finite_gradients(path):
    x = torch.ones(6, 2, requires_grad=True)
    energy_score(x, torch.ones(2)).backward()
    assert x.grad.isfinite().all()


def test_the_energy_score_stores_no_pairs():
    x = np.random.default_rng(0).normal(size=(4, 2000, 10))
    energy_score(x[:1, :5], x[:1, 0])
    tracemalloc.start()
    energy_score(x, x[:, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * x.nbytes
