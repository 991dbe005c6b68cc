"""Fitting wcrps-plus: screening the candidates, the finalists on every fold, the blend, then refits."""

import math
import re
import time
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from sfumato.methods.base import Progress, Workload, part_of
from sfumato.methods.cross_validated import Arrays, CrossValidated, Forecast
from sfumato.methods.network import network_state, restore_network
from sfumato.methods.plus import recipe
from sfumato.methods.plus.blend import Blend, find_atoms
from sfumato.methods.plus.draws import DRAWS, Draws, draw, draw_by_fold, greedy_picks, mean_score
from sfumato.methods.plus.network import PlusNetwork
from sfumato.methods.plus.stages import Stages, Task
from sfumato.methods.units import are_indicators
from sfumato.scoring import sample_score
from sfumato.training import Noise, Rows


class WcrpsPlus(CrossValidated):
    """Its stacks run over finalists, then folds (`network`) or stops (`refits`)."""

    defaults, version, uses_gpu = recipe.PlusSettings(), 3, True
    workload = Workload(3, fixed_seconds=5, fills_a_core=True)
    draws = DRAWS  # of each network, for a new row
    deadline = math.inf  # by `time.monotonic`; training is shortened to meet it

    def learn(self, X: np.ndarray, y: np.ndarray, progress: Progress) -> None:
        binary = are_indicators(X)
        binary[0] &= not binary.all()  # the embedding needs a column
        self.order, settings = binary.argsort(stable=True), self.settings
        rows = Rows(self._inputs(X), self.tensor(self.units.targets(y[None])[0]), self.structure.weights)
        stages = Stages(rows, int(binary.sum()), self.seed, settings)
        finalists, length = self._screen(stages, part_of(progress, 0, 0.25))
        tasks = self._on_folds(finalists, self.folds.needed)
        self.network, stops = stages.train("final", tasks, length, part_of(progress, 0.25, 0.8))
        scored = self.folds.all_scored()
        draws = self._held_out(self.network, rows.x[scored], scored, self.folds.needed)
        atoms = [find_atoms(column) if settings.atoms else np.empty(0) for column in y.T]
        self.blend = Blend.choose(draws, y[scored], atoms, *self.target_units, settings.calibrate)
        self.refits = None
        if settings.refits:
            tasks = self._on_all_rows(finalists, stops.reshape(len(finalists), -1), len(X))
            self.refits, _ = stages.train("refit", tasks, length, part_of(progress, 0.8, 1))

    def forecast(self, X: np.ndarray, rows: np.ndarray | None = None) -> Forecast:
        x, stacks = self._inputs(X), list(filter(None, [self.network, self.refits]))
        if rows is not None:
            return self.blend.of_one_fold(self._held_out(self.network, x, rows, self.folds.needed))
        return self.blend.of_all_networks(*(draw(stack, x, self.draws) for stack in stacks))

    def arrays(self) -> Arrays:
        refits = network_state(self.refits, "refits") if self.refits else {}
        return {"order": self.order} | self.blend.state("blend.") | network_state(self.network) | refits

    def load(self, arrays: Arrays) -> None:
        self.order, self.blend = arrays["order"], Blend.from_state(arrays, "blend.", *self.target_units)
        self.network = self._loaded(arrays, "network")
        self.refits = self._loaded(arrays, "refits") if self.settings.refits else None

    def _screen(self, stages: Stages, progress: Progress) -> tuple[list[recipe.Candidate], float]:
        """The finalists, and the length of their training."""
        settings, start = self.settings, time.monotonic()
        candidates, places, length = recipe.allotment(settings)
        folds = min(self.folds.needed, 1 + (len(self.folds.scored(0)) < recipe.SCREENING_ROWS))
        tasks, brief = self._on_folds(candidates, folds), length * recipe.SCREENING_LENGTH
        network, _ = stages.train("screening", tasks, brief, progress)
        scored = self.folds.all_scored(folds)
        draws, y = self._held_out(network, stages.rows.x[scored], scored, folds), stages.rows.y[scored]
        picks = greedy_picks(draws, y, places)
        others = y[:: 1 + len(y) // 200].expand(len(y), -1, -1)
        unexplained = mean_score(draws.values[picks[0]], draws.shares[picks[0]], y) / (
            sample_score(others, y).mean().item() or 1
        )
        rate = len(tasks) * brief / (time.monotonic() - start)  # of networks' lengths a second
        affordable = (
            0.75
            * rate
            * (self.deadline - time.monotonic())
            / (places * (self.folds.needed + settings.refits))
        )
        length = min(length * recipe.final_length(np.nan_to_num(unexplained, nan=1)), max(affordable, 0.001))
        return [candidates[pick] for pick in picks], length

    def _on_folds(self, candidates: Sequence[recipe.Candidate], count: int) -> list[Task]:
        cuts = [(self.folds.fitted(fold), self.folds.scored(fold)) for fold in range(count)]
        return [Task(candidate, *cut) for candidate in candidates for cut in cuts]

    def _on_all_rows(self, finalists: Sequence[recipe.Candidate], stops: np.ndarray, rows: int) -> list[Task]:
        """No rows are left to stop on, so refits stop at quantiles of where the folds [C, folds] did."""
        levels = (np.arange(self.settings.refits) + 0.5) / self.settings.refits
        return [
            Task(candidate, np.arange(rows), stop=stop)
            for candidate, own in zip(finalists, stops, strict=True)
            for stop in np.quantile(own, levels)
        ]

    def _held_out(self, network: PlusNetwork, x: Tensor, rows: np.ndarray, folds: int) -> Draws:
        return draw_by_fold(network, x, self.folds.of_row[rows], folds)

    def _inputs(self, X: np.ndarray) -> Tensor:
        return self.tensor(self.units.features(X, 0)[:, self.order])

    def _loaded(self, arrays: Arrays, name: str) -> PlusNetwork:
        (count, numeric, *_), features = arrays[f"{name}.waves"].shape, len(self.order)
        widths = [
            values.shape[-1]
            for part, values in sorted(arrays.items())
            if re.match(rf"{name}.hidden.*bias", part)
        ]
        widths.append(arrays[f"{name}.from_noise.bias"].shape[-1])
        init, blanks = Noise.seeded(range(count), "to be replaced"), recipe.CANDIDATES[:1] * count
        targets = self.units.y_mean.shape[-1]
        network = PlusNetwork(init, blanks, features, targets, widths, self.settings.muon, features - numeric)
        restore_network(network.to(self.device), arrays, name)
        return network
