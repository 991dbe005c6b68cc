"""What the methods that train a network share, with the paper's protocol as the default."""

import math
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sfumato.errors import InputError
from sfumato.forecasts.distributions import Distribution
from sfumato.joint import JointDistribution
from sfumato.methods.base import Method, Progress, no_progress
from sfumato.methods.settings import NetworkSettings, Settings
from sfumato.methods.units import Units
from sfumato.training import Noise, Rows, Schedule, Stack, train
from sfumato.training.loop import even_batches

FIT_SHARE = 0.8
TRAIN_SHARE = 0.9  # of a whole dataset, from whose size the paper takes its batch size
WARM_UP_EPOCHS = 10


class Predictor(Stack):
    """A stack that can also predict. A subclass supplies `loss` and `predict`.

    >>> import sfumato
    >>> class Level(Predictor):
    ...     def __init__(self, init):
    ...         super().__init__()
    ...         self.level = torch.nn.Parameter(init.normal(1, 1))  # [S, 1, 1]
    ...
    ...     def loss(self, x, y, noise):  # x [S, B, F], y [S, B, D]
    ...         return (y - self.level) ** 2
    ...
    ...     def predict(self, x, noise):
    ...         return sfumato.GaussianMixture(self.level[0].expand(x.shape[1], 1), 1.0)
    """

    def predict(self, x: Tensor, noise: Noise) -> Distribution | JointDistribution:
        """The law of the standardised target for x [1, B, F], from a stack of one split."""
        raise NotImplementedError


class NetworkMethod(Method):
    """The paper's protocol: fit the first 80% of the rows, and stop on the rest.

    A subclass supplies `build`. A split stops after more than `patience` epochs that improve no criterion of
    its network's `validate`, and gets back the weights of its best epoch.

    >>> from sfumato.methods.mdn import Mdn, MixtureSettings
    >>> method, X = Mdn(MixtureSettings(max_epochs=2)), np.linspace(0, 1, 60).reshape(3, 20, 1)
    >>> method.fit(X, X[..., 0], seeds=[0, 1, 2])
    >>> method.epochs, method.predict(2, X[2]).shape
    ([2, 2, 2], (20,))
    """

    defaults: Settings = NetworkSettings()
    clip: float | None = None  # on the norm of a split's gradient
    weighs_rows = True

    @abstractmethod
    def build(self, init: Noise, features: int, targets: int) -> Predictor:
        """A fresh stack of len(init) splits."""

    def fit(
        self, X: np.ndarray, y: np.ndarray, seeds: Sequence[int], progress: Progress = no_progress
    ) -> None:
        rows, validation = self.prepare(X, y, seeds, fitted=self.fit_count(X.shape[1]))
        schedule, self.epochs = self.schedule(X.shape[1]), [0] * len(X)

        def on_stop(split: int, epochs: int) -> None:
            self.epochs[split] = epochs
            self.on_fitted(split)

        self.epochs = train(self.network, rows, validation, schedule, seeds, progress, on_stop=on_stop).epochs

    def prepare(self, X: np.ndarray, y: np.ndarray, seeds: Sequence[int], fitted: int) -> tuple[Rows, Rows]:
        """Standardise on the first `fitted` rows and build the network. Returns those rows and the rest."""
        self._start(Units.of(X[:, :fitted], y[:, :fitted]), seeds)
        x, targets = self.tensor(self.units.features(X)), self.tensor(self.units.targets(y))
        rest, weights = np.arange(fitted, X.shape[1]), self.structure[:fitted].weights
        if weights is not None:
            weights, rest = (
                np.tile(weights, (len(X), 1)),
                self.structure.evenly(rest, 2 * len(rest)) if len(rest) else rest,
            )
        return Rows(x[:, :fitted], targets[:, :fitted], weights), Rows(x[:, rest], targets[:, rest])

    def fit_count(self, rows: int) -> int:
        if rows < 3:
            raise InputError(f"training needs at least 3 rows, and got {rows}")
        return self.structure.cut(int(FIT_SHARE * rows))

    def schedule(self, rows: int) -> Schedule:
        settings = self.settings
        batch_size = settings.batch_size or max(4, int(math.sqrt(round(rows / TRAIN_SHARE)) - 5))

        def learning_rate(epochs: np.ndarray) -> np.ndarray:
            return settings.learning_rate * np.interp(np.floor(epochs), [0, WARM_UP_EPOCHS], [0.1, 1])

        batches = even_batches(self.fit_count(rows), batch_size)
        return Schedule(
            settings.max_epochs,
            batches,
            learning_rate,
            settings.weight_decay,
            clip=self.clip,
            patience=settings.patience,
        )

    @torch.no_grad()
    def predict(self, split: int, X: np.ndarray) -> Distribution | JointDistribution:
        network = self.network.select([split])
        check_trained(network)
        noise = Noise.seeded([self.seeds[split]], "prediction", self.device)
        return self.units.restore(
            network.predict(self.tensor(self.units.features(X, split))[None], noise), split
        )

    def state(self) -> dict[str, np.ndarray]:
        return {"seeds": np.array(self.seeds)} | self.units.state() | network_state(self.network)

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self._start(Units.from_state(state), state["seeds"].tolist())
        restore_network(self.network, state)

    def _start(self, units: Units, seeds: Sequence[int]) -> None:
        self.units, self.seeds = units, list(seeds)
        init = Noise.seeded(seeds, "initial weights")
        self.network = self.build(init, units.x_mean.shape[-1], units.y_mean.shape[-1]).to(self.device)


def check_trained(network: Stack) -> None:
    if not all(value.isfinite().all() for value in network.parameters()):
        raise InputError("training diverged: the network's weights are not finite")


def network_state(network: Stack, name: str = "network") -> dict[str, np.ndarray]:
    return {f"{name}.{part}": value.numpy(force=True) for part, value in network.state_dict().items()}


def restore_network(network: Stack, state: dict[str, np.ndarray], name: str = "network") -> None:
    network.load_state_dict({part: torch.tensor(state[f"{name}.{part}"]) for part in network.state_dict()})
