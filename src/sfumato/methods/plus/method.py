"""Fitting wcrps-plus: screening the candidates, the finalists on every fold, the blend, then refits."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from sfumato.errors import InputError
from sfumato.forecasts.distributions import Samples
from sfumato.joint import JointSamples
from sfumato.methods.base import Method, Progress, Workload, no_progress
from sfumato.methods.folds import Folds
from sfumato.methods.network import check_trained, network_state, restore_network
from sfumato.methods.plus import recipe
from sfumato.methods.plus.blend import Blend, find_atoms
from sfumato.methods.plus.draws import Draws, draw, draw_by_fold, greedy_picks
from sfumato.methods.plus.network import PlusNetwork
from sfumato.methods.plus.stages import Stages, Task
from sfumato.methods.units import Units, as_columns
from sfumato.training import Noise, Rows

Chosen = Sequence[Sequence[recipe.Candidate]]  # each split's candidates


class WcrpsPlus(Method):
    """Its stacks run over splits, then candidates, then folds (`network`) or stops (`refits`)."""

    defaults, version = recipe.PlusSettings(), 2
    workload = Workload(9, fixed_seconds=20, fills_a_core=True)
    cross_validates = weighs_rows = several_targets = True

    def fit(
        self, X: np.ndarray, y: np.ndarray, seeds: Sequence[int], progress: Progress = no_progress
    ) -> None:
        if X.shape[1] < 2:
            raise InputError(f"training needs at least 2 rows, and got {X.shape[1]}")
        self._start(Units.of(X, y), seeds, X.shape[1])
        rows = Rows(
            self.tensor(self.units.features(X)), self.tensor(self.units.targets(y)), self.structure.weights
        )
        stages, folds = Stages(rows, seeds, self.settings), self.folds[0].needed
        finalists = self._screen(stages, lambda done: progress(0.25 * done))
        self.network, stops = stages.train(
            "final", self._on_folds(finalists, folds), 1, lambda done: progress(0.25 + 0.55 * done)
        )
        self.blends = []
        for split, targets in enumerate(as_columns(y)):
            draws, scored = self._held_out(self.network, rows.x, split, folds)
            atoms = [find_atoms(column) if self.settings.atoms else np.empty(0) for column in targets.T]
            self.blends.append(
                Blend.choose(draws, targets[scored], atoms, *self._y_units(split), self.settings.calibrate)
            )
        self.refits = None
        if self.settings.refits:
            tasks = self._on_all_rows(finalists, stops.reshape(len(X), -1, folds))
            self.refits, _ = stages.train("refit", tasks, 1, lambda done: progress(0.8 + 0.2 * done))

    def predict(self, split: int, X: np.ndarray) -> Samples | JointSamples:
        x, blend = self.tensor(self.units.features(X, split)), self.blends[split]
        groups = []
        for stack in filter(None, [self.network, self.refits]):
            network = self._of_split(stack, split)
            check_trained(network)
            groups.append(draw(network, x))
        return blend.of_all_networks(*groups)

    def held_out_rows(self, split: int) -> np.ndarray:
        return np.flatnonzero(self.folds[split].of_row < self.folds[split].needed)

    def out_of_fold(self, split: int, X: np.ndarray, rows: np.ndarray) -> Samples | JointSamples:
        x, folds = self.tensor(self.units.features(X, split)), self.folds[split]
        draws = draw_by_fold(self._of_split(self.network, split), x, folds.of_row[rows], folds.needed)
        return self.blends[split].of_one_fold(draws)

    def state(self) -> dict[str, np.ndarray]:
        state = {"seeds": np.array(self.seeds), "rows": np.array([self.rows])} | self.units.state()
        for split, blend in enumerate(self.blends):
            state |= blend.state(f"blend{split}.")
        return (
            state
            | network_state(self.network)
            | (network_state(self.refits, "refits") if self.refits else {})
        )

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self._start(Units.from_state(state), state["seeds"].tolist(), int(state["rows"][0]))
        splits = range(len(self.seeds))
        self.blends = [Blend.from_state(state, f"blend{split}.", *self._y_units(split)) for split in splits]
        self.network = self._restored(state, "network")
        self.refits = self._restored(state, "refits") if self.settings.refits else None

    def _start(self, units: Units, seeds: Sequence[int], rows: int) -> None:
        self.units, self.seeds, self.rows = units, list(seeds), rows
        self.folds = [Folds(rows, self.settings.folds, seed, self.structure) for seed in seeds]

    def _screen(self, stages: Stages, progress: Progress) -> Chosen:
        """Each split's finalists."""
        candidates, places = recipe.CANDIDATES[: self.settings.candidates], self.settings.finalists
        if len(candidates) == 1:
            return [candidates * places for _ in self.seeds]
        folds = min(recipe.SCREENING_FOLDS, self.folds[0].needed)
        tasks = self._on_folds([candidates] * len(self.seeds), folds)
        screening, _ = stages.train("heat", tasks, recipe.SCREENING_EFFORT, progress)
        finalists = []
        for split, targets in enumerate(stages.rows.y):
            draws, scored = self._held_out(screening, stages.rows.x, split, folds)
            finalists.append([candidates[pick] for pick in greedy_picks(draws, targets[scored], places)])
        return finalists

    def _on_folds(self, chosen: Chosen, count: int) -> list[Task]:
        """Each candidate on its split's first `count` folds."""
        tasks = []
        for split, (candidates, folds) in enumerate(zip(chosen, self.folds, strict=True)):
            cuts = [(folds.fitted(fold), folds.scored(fold)) for fold in range(count)]
            tasks += [Task(split, candidate, *cut) for candidate in candidates for cut in cuts]
        return tasks

    def _on_all_rows(self, chosen: Chosen, stops: np.ndarray) -> list[Task]:
        """No rows are left to stop on, so refits stop at quantiles of where the folds [S, C, folds] did."""
        levels = (np.arange(self.settings.refits) + 0.5) / self.settings.refits
        everything = np.arange(self.rows)
        return [
            Task(split, candidate, everything, stop=stop)
            for split, candidates in enumerate(chosen)
            for candidate, own in zip(candidates, stops[split], strict=True)
            for stop in np.quantile(own, levels)
        ]

    def _held_out(self, network: PlusNetwork, x: Tensor, split: int, folds: int) -> tuple[Draws, np.ndarray]:
        """Each candidate's out-of-fold draws for some of a split's rows, and those rows."""
        scored = [self.folds[split].scored(fold) for fold in range(folds)]
        rows, fold_of_row = np.concatenate(scored), np.arange(folds).repeat(len(scored[0]))
        return draw_by_fold(self._of_split(network, split), x[split, rows], fold_of_row, folds), rows

    def _restored(self, state: dict[str, np.ndarray], name: str) -> PlusNetwork:
        count = len(state[f"{name}.rates"])
        sizes = self.units.x_mean.shape[-1], self.units.y_mean.shape[-1], recipe.widths(self.rows)
        init, blanks = Noise.seeded(range(count), "to be replaced"), recipe.CANDIDATES[:1] * count
        network = PlusNetwork(init, blanks, *sizes, self.settings.muon).to(self.device)
        restore_network(network, state, name)
        return network

    def _of_split(self, network: PlusNetwork, split: int) -> PlusNetwork:
        count = len(network.rates) // len(self.seeds)
        return network.select(range(split * count, (split + 1) * count)) if len(self.seeds) > 1 else network

    def _y_units(self, split: int) -> tuple[np.ndarray, np.ndarray]:
        return self.units.y_mean[split, 0], self.units.y_sd[split, 0]
