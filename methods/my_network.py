"""An example of a torch network that gets batched training, early stopping and CUDA graphs from sfumato."""

from torch import nn
from torch.nn import functional

import sfumato
from sfumato.methods.network import NetworkMethod, Predictor
from sfumato.methods.settings import NetworkSettings
from sfumato.training import Linear


class GaussianNetwork(Predictor):
    """Tensors are [split, member, row, ...]. Rows arrive standardised."""

    def __init__(self, init, features, width):
        super().__init__()
        self.body = nn.Sequential(Linear(init, 1, features, width), nn.Tanh(), Linear(init, 1, width, 2))

    def forward(self, x):
        mean, raw_sd = self.body(x[:, None])[:, 0].split(1, -1)
        return mean, functional.softplus(raw_sd) + 1e-3

    def loss(self, x, y, noise):
        mean, sd = self(x)
        return sd.log() + ((y - mean) / sd) ** 2 / 2

    def predict(self, x, noise):
        mean, sd = self(x)
        return sfumato.GaussianMixture(mean[0], sd[0])


@sfumato.register("my-network")
class MyNetwork(NetworkMethod):
    """One tanh layer that predicts a Gaussian."""

    defaults = NetworkSettings(learning_rate=3e-3)

    def build(self, init, features, targets):
        return GaussianNetwork(init, features, self.settings.width)
