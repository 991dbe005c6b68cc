import numpy as np
import pytest
import torch
from torch import nn

from sfumato.training import Rows, Schedule, Stack, train
from sfumato.training.loop import even_batches


class Scripted(Stack):
    """Counts its epochs in a buffer, and reads its validation criteria from a script [S, epochs, C]."""

    def __init__(self, script):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(len(script)))
        self.register_buffer("script", torch.tensor(script))
        self.register_buffer("epoch", torch.zeros(len(script), dtype=torch.long))
        self.sizes = []

    def loss(self, x, y, noise):
        return self.weight

    def validate(self, x, y, noise):
        self.epoch += 1
        return self.script[torch.arange(len(x)), self.epoch - 1]


def run(script, patience):
    network, rows = Scripted(script), Rows(torch.zeros(len(script), 4, 1), torch.zeros(len(script), 4, 1))
    schedule = Schedule(len(script[0]), [4], np.ones_like, patience=patience)
    return train(network, rows, rows, schedule, range(len(script))), network


def test_each_split_stops_alone_and_keeps_its_best_weights():
    script = [[[v] for v in values] for values in ([3.0, 1, 2, 2, 2, 0, 0], [7.0, 6, 5, 4, 3, 2, 9])]
    trained, network = run(script, patience=2)
    assert trained == ([5, 7], [2, 6])
    assert network.weight.tolist() == pytest.approx([-2, -6], abs=1e-4)


def test_without_validation_each_split_ends_at_its_own_stop():
    network, rows = Scripted([[0.0]] * 3), Rows(torch.zeros(3, 4, 1), torch.zeros(3, 4, 1))
    reports = []
    trained = train(network, rows, None, Schedule(6, [4], np.ones_like), range(3), reports.append, [4, 0, 6])
    assert trained.epochs == [4, 1, 6]
    assert network.weight.tolist() == pytest.approx([-4, -1, -6], abs=1e-4)
    assert reports == sorted(reports)
    assert reports[-1] == 1


def test_a_second_criterion_resets_the_patience_but_saves_nothing():
    (epochs, _), network = run([[[1.0, 9], [2, 8], [2, 7], [2, 7], [2, 7], [0, 0]]], patience=1)
    assert (epochs, network.epoch.tolist()) == ([5], [1])


def test_a_split_that_never_scores_is_not_passed_off_as_trained():
    _, network = run([[[np.nan]] * 3, [[1.0]] * 3], patience=1)
    assert network.weight.isnan().tolist() == [True, False]


def test_an_epoch_shows_every_row_once_in_a_new_order():
    seen = []

    class Recorder(Scripted):
        def loss(self, x, y, noise):
            assert torch.equal(x, y)
            seen.append(x[0, :, 0])
            return self.weight

    x = torch.arange(23.0).view(1, 23, 1)
    train(Recorder([[0.0]]), Rows(x, x), None, Schedule(2, even_batches(23, 5), np.ones_like), [0])
    first, second = torch.cat(seen).view(2, 23).tolist()
    assert [len(batch) for batch in seen[:4]] == [6, 6, 6, 5]
    assert sorted(first) == sorted(second) == list(range(23))
    assert first != second
