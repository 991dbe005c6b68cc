import numpy as np
import pytest
import torch

from sfumato.benchmarks.experiments.repeated import (
    bag_loss,
    bin_centres,
    histogram_distances,
    mean_sample_loss,
)
from sfumato.scoring import crps
from sfumato.training.losses import sample_loss


def normal(*shape, seed=0):
    return torch.tensor(np.random.default_rng(seed).normal(size=shape), requires_grad=True)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("targets", [1, 3])
def test_a_bag_has_the_mean_loss_and_gradient_of_its_targets(targets, weighted):
    values, bag = normal(4, 9, targets), normal(4, 6, targets, seed=1).detach()
    logits = normal(4, 9, seed=2) if weighted else None
    one_by_one = torch.stack([sample_loss(values, y, logits) for y in bag.unbind(1)]).mean(0)
    together = bag_loss(values, bag, logits)
    torch.testing.assert_close(together, one_by_one)
    inputs = [values, logits] if weighted else [values]
    torch.testing.assert_close(*(torch.autograd.grad(loss.sum(), inputs) for loss in (together, one_by_one)))


def test_histogram_distances_are_exact_inside_and_outside_the_frame():
    x, shares = normal(3, 200), normal(3, 7, seed=1).detach().softmax(-1)
    brute = (shares[:, None] * (x[..., None] - bin_centres(7, x)).abs()).sum(-1)
    fast = histogram_distances(x, shares)
    torch.testing.assert_close(fast, brute)
    torch.testing.assert_close(*(torch.autograd.grad(value.sum(), x) for value in (fast, brute)))


def test_stratified_samples_get_the_plug_in_score():
    x, logits, y = normal(3, 11), normal(3, 11, seed=1), normal(3, seed=2)
    loss = mean_sample_loss(x[..., None], (x - y[:, None]).abs(), logits, stratified=True)
    torch.testing.assert_close(loss, crps(x, y, logits.exp()))
