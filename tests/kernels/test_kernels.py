"""Each fused kernel against the plain definition that it stands behind."""

import shutil
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats
from torch.nn import functional

import sfumato
from sfumato import Samples
from sfumato.kernels.bridge import plain_definitions
from sfumato.methods import dropout, mdn, pbp_mv
from sfumato.methods.plus import network
from sfumato.registry.lookup import find
from sfumato.scoring import crps, energy_score
from sfumato.training import Noise, layers, losses
from sfumato.training.adamw import adamw_step, start_moments, step_coefficients
from sfumato.training.head import _head_loss, sampling_head
from sfumato.training.layers import Linear, NormActivation
from sfumato.training.muon import muon_step

KEYS = torch.tensor([5, 2**61 + 12345])


def weights(*shape, scale=1.0):
    return (scale * torch.randn(*shape)).requires_grad_()


def head_inputs(rows, draws, width, outputs, normalise):
    norm = [weights(2, 3, width), weights(2, 3, width)] if normalise else [None, None]
    layer = [weights(2, 3, width, outputs), weights(2, 3, outputs)]
    return weights(2, 3, rows, width), weights(2, 3, draws, width), *layer, *norm


def head(rows, draws, weight, bias, gain, shift):
    output, norm = Linear(Noise(torch.arange(2)), 3, 1, 1), NormActivation(Noise(torch.arange(2)), 3, 1)
    output._parameters |= {"weight": weight, "bias": bias}
    norm._parameters |= {"gain": gain, "shift": shift}
    return sampling_head(rows, draws, output, None if gain is None else norm)


CASES = {
    "affine": lambda n: (layers.affine, weights(2, 3, n, 7), weights(2, 3, 7, n + 1), weights(2, 3, n + 1)),
    "affine, no bias": lambda n: (layers.affine, weights(2, 1, 5, n), weights(2, 1, n, 2), None),
    "norm_gelu": lambda n: (
        layers.norm_gelu,
        weights(2, 3, 4, n + 2),
        weights(2, 3, n + 2),
        weights(2, 3, n + 2),
    ),
    "gelu_dropout": lambda n: (
        layers.gelu_dropout,
        weights(2, 1, 3, n, scale=4),
        torch.tensor([0, 0.3]),
        KEYS,
    ),
    "draw_weights": lambda n: (mdn.draw_weights, weights(2, 1, n), weights(2, 1, n, scale=4), KEYS),
    "embedding": lambda n: (network.periodic_embedding, weights(2, 3, 6, 16), torch.randn(2, n, 3)),
    "head": lambda n: (head, *head_inputs(3, n, n + 2, 2, True)),
    "head, no norm": lambda n: (head, *head_inputs(n, 19, 32, 2, False)),
    "head, three outputs": lambda n: (head, *head_inputs(n, 19, 32, 3, False)),
    "head and loss": lambda n: (
        _head_loss,
        *head_inputs(3, n + 1, n + 2, 2, True),
        torch.randn(2, 3, 3),
        True,
    ),
    "head and even loss": lambda n: (
        _head_loss,
        *head_inputs(n, 19, 32, 2, True),
        torch.randn(2, 3, n),
        False,
    ),
    "crps": lambda n: (losses.sample_loss, weights(5, n + 1, 1), torch.randn(5, 1), weights(5, n + 1)),
    "crps, many": lambda n: (
        losses.sample_loss,
        weights(5, 20 * n, 1),
        torch.randn(5, 1),
        weights(5, 20 * n),
    ),
    "crps, even": lambda n: (losses.sample_loss, weights(5, n + 1, 1), torch.randn(5, 1), None),
    "paired": lambda n: (network.paired_loss, weights(n, 2, 16, 1), weights(n, 2, 16), torch.randn(n, 1)),
    "paired, joint": lambda n: (
        network.paired_loss,
        weights(3, 2, 16, n),
        weights(3, 2, 16),
        torch.randn(3, n),
    ),
    "mixture": lambda n: (mdn.mixture_nll, weights(2, 4, 3 * n, scale=3), torch.randn(2, 4, 1)),
    "mixture, clamped": lambda n: (mdn.mixture_nll, weights(3, 60, scale=12), torch.randn(3, 1)),
}


def assert_close(ours, plain, tolerance=1e-4):
    torch.testing.assert_close(ours, plain, rtol=0, atol=tolerance * max(1, plain.abs().max().item()))


@pytest.mark.parametrize("size", [1, 16, 50, 131])
@pytest.mark.parametrize("case", CASES)
def test_values_and_gradients(case, size, answered):
    torch.manual_seed(size)
    function, *inputs = CASES[case](size)
    wanted = [value for value in inputs if getattr(value, "requires_grad", False)]
    fused = function(*inputs)
    assert answered - {"noise:uniform"}  # which the layers around the head start from
    with plain_definitions():
        plain = function(*inputs)
    assert_close(fused, plain)
    upstream = torch.randn_like(plain)
    for ours, theirs in zip(
        *(torch.autograd.grad(out, wanted, upstream) for out in (fused, plain)), strict=True
    ):
        assert_close(ours, theirs)


@pytest.mark.parametrize("outputs", [2, 3, 6])
def test_the_head_is_layer_norm_and_gelu_of_each_pair(outputs):
    torch.manual_seed(0)
    rows, draws, weight, bias, gain, shift = inputs = head_inputs(4, 9, 50, outputs, True)
    summed = rows[1, 2, :, None] + draws[1, 2]
    expected = (
        functional.gelu(functional.layer_norm(summed, [50], gain[1, 2], shift[1, 2])) @ weight[1, 2]
        + bias[1, 2]
    )
    assert_close(head(*inputs)[:, 1, 2].movedim(0, -1), expected)


@pytest.mark.parametrize("width", [5, 50, 100])
def test_dropout(width, answered):
    torch.manual_seed(0)
    x, net, rates = torch.randn(2, 21, 3), weights(2, 2, 6, width), torch.tensor([[0.01, 0.3], [0.1, 0.5]])
    step = x, torch.randn(2, 21, 1), KEYS, rates, torch.rand(2, 2), net
    passes = x[0], net[0, 0].detach(), torch.rand(3 + width, 70)
    fused = dropout._gradient(*step), dropout._passes(*passes)
    assert len(answered) == 2
    with plain_definitions():
        assert_close(fused[0], dropout._gradient(*step), 1e-5)
        assert_close(fused[1], dropout._passes(*passes), 1e-5)


@pytest.mark.parametrize("components", [1, 3, 500])
def test_drawing_components(components, answered):
    weights = np.random.default_rng(0).random((4, components)) ** 20 + (np.arange(components) == 0)
    law = Samples(np.tile(np.arange(components), (4, 1)), weights.round(2))
    with plain_definitions():
        plain = law.sample(2000)
    np.testing.assert_array_equal(law.sample(2000), plain)
    assert answered


def test_noise_is_the_same_on_both_paths_and_standard(answered):
    noise = Noise.seeded([0, 1], "test")
    normal, second, uniform = noise.normal(100_001), noise.normal(100_001), noise.uniform(100_001)
    assert len(answered) == 2
    with plain_definitions():
        again = noise.replay()
        assert_close(normal, again.normal(100_001))
        again.keys()
        assert torch.equal(uniform, again.uniform(100_001))
    assert stats.kstest(normal.flatten(), "norm").pvalue > 0.001
    assert stats.kstest(uniform.flatten(), "uniform").pvalue > 0.001
    series = torch.cat([normal, second, uniform, normal.roll(1, 1)])
    assert (torch.corrcoef(series) - torch.eye(8)).abs().max() < 0.012


@pytest.mark.parametrize("step", [adamw_step, adamw_step.__wrapped__], ids=["fused", "plain"])
def test_adamw_is_pytorchs_with_each_split_clipped_alone(step, answered):
    torch.manual_seed(0)
    values = [torch.randn(2, 3, 19), torch.randn(2, 5)]
    reference = [value[1].clone().requires_grad_() for value in values]
    optimiser, moments = torch.optim.AdamW(reference, 0.01, weight_decay=0.1), start_moments(values)
    for row in step_coefficients(np.arange(1, 8), np.full(7, 0.01), 0.1, (0.9, 0.999)):
        gradients = [torch.randn_like(value) * torch.rand(()) * 2 for value in values]
        gradients[0][0] = torch.nan
        step(torch.tensor(row).float(), values, gradients, moments, 5.0)
        for value, gradient in zip(reference, gradients, strict=True):
            value.grad = gradient[1]
        torch.nn.utils.clip_grad_norm_(reference, 5.0)
        optimiser.step()
    assert bool(answered) == (step is adamw_step)
    for ours, theirs in zip(values, reference, strict=True):
        assert_close(ours[1], theirs.detach(), 1e-6)


@pytest.mark.parametrize("shape", [(20, 70), (70, 20)])
def test_muon_takes_a_nearly_orthogonal_step(shape, answered):
    torch.manual_seed(0)
    gradient, results = torch.randn(2, 2, *shape), []
    for step in (muon_step, muon_step.__wrapped__):
        value = torch.zeros_like(gradient)
        step(torch.tensor([1.0, 1.0]), value, gradient, *start_moments([value]), torch.ones(2, 2))
        results.append(value)
    assert answered
    assert_close(*results, 1e-3)
    assert (torch.linalg.svdvals(results[0]) / (0.2 * 70**0.5) - 1).abs().max() < 0.13
    assert (results[0] * gradient).sum() < 0


def test_pbp_mv(answered):
    random = np.random.default_rng(0)
    fused, X = pbp_mv.start_posterior(random, 3, 19), random.normal(size=(30, 3))
    plain = deepcopy(fused)
    pbp_mv.absorb(fused, X, np.sin(X[:, 0]))
    moments = pbp_mv.output_moments(fused, X)
    with plain_definitions():
        pbp_mv.absorb(plain, X, np.sin(X[:, 0]))
        np.testing.assert_allclose(moments, pbp_mv.output_moments(plain, X), atol=1e-9)
    for name in fused:
        np.testing.assert_allclose(fused[name], plain[name], atol=1e-9)
    assert len(answered) == 2


@pytest.mark.parametrize("count", [70, 500])
def test_scores_and_densities(count, answered):
    torch.manual_seed(0)
    x, y, p = torch.randn(5, count, 3), torch.randn(5, 3), torch.rand(5, count)

    def answers():
        law, target = Samples(x[..., 0], p), y[:, 0]
        return torch.stack(
            [law.crps(target), law.log_prob(target), law.density().cdf(target), energy_score(x, y, p)]
        )

    fused = answers()
    with plain_definitions():
        assert_close(fused, answers())
    assert len(answered) == 5


def test_everything_works_without_the_kernels_and_scoring_needs_no_numba(tmp_path):
    package = Path(sfumato.__file__).parent
    shutil.copytree(package, tmp_path / "sfumato", ignore=shutil.ignore_patterns("kernels", "__pycache__"))
    program = """
import sys, numpy as np, sfumato
X = np.random.default_rng(0).normal(size=(30, 2))
for name in ["wcrps", "mdn-bnn", "dropout", "pbp-mv"]:
    assert np.isfinite(sfumato.Regressor(name, {"max_epochs": 1}).fit(X, X[:, 0]).crps(X, X[:, 0])).all()
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    subprocess.run(
        [sys.executable, "-c", "import sys, sfumato.scoring; assert 'numba' not in sys.modules"], check=True
    )


def test_equal_weights_and_ties(answered):
    x, y = torch.randn(4, 30).round(), torch.randn(4)
    fused = crps(x, y), losses.sample_loss(x[..., None], y[:, None])
    with plain_definitions():
        assert_close(torch.stack(fused), torch.stack([crps(x, y), crps(x, y, fair=True)]))
    assert len(answered) == 2


def test_leaves(answered):
    X = np.random.default_rng(0).normal(size=(200, 3))
    forest = find("forest").create({"effort": 0.2})
    forest.fit(X[None], X[None, :, 0], [0])
    fused = forest.predict(0, -X).values
    with plain_definitions():
        np.testing.assert_array_equal(fused, forest.predict(0, -X).values)
    assert "forest:leaf_ranges" in answered
