"""Fitting wcrps-plus: a short heat among the candidates, the final on every fold, then the blend."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sfumato.distributions import Samples
from sfumato.errors import InputError
from sfumato.inputs import in_chunks
from sfumato.joint import JointSamples
from sfumato.methods.base import Method, Progress, no_progress
from sfumato.methods.network import check_trained, network_state, restore_network
from sfumato.methods.plus import recipe
from sfumato.methods.plus.blend import Blend, Draws, find_atoms, greedy_picks
from sfumato.methods.plus.folds import Folds
from sfumato.methods.plus.network import PlusNetwork, soft_clip
from sfumato.methods.units import Units, as_columns
from sfumato.training import Noise, Rows, train
from sfumato.training.noise import generator

DRAWS = 128  # per network, to predict
_VALUES_AT_ONCE = {"cpu": 50_000_000, "cuda": 1_000_000_000}  # of training rows, over all networks of a stack


class WcrpsPlus(Method):
    """Its stacks run over splits, then candidates, then folds."""

    def fit(
        self, X: np.ndarray, y: np.ndarray, seeds: Sequence[int], progress: Progress = no_progress
    ) -> None:
        if X.shape[1] < 2:
            raise InputError(f"training needs at least 2 rows, and got {X.shape[1]}")
        settings, splits = self.settings, range(len(X))
        self._start(Units.of(X, y), seeds, X.shape[1])
        rows = Rows(
            self._inputs(X), torch.tensor(self.units.targets(y), dtype=torch.float32, device=self.device)
        )
        field = recipe.CANDIDATES[: settings.candidates]
        finalists = [field[:1] * settings.finalists for _ in splits]
        if len(field) > 1:
            folds = min(recipe.HEAT_FOLDS, self.folds[0].count)
            heat = self._train(
                rows, [field] * len(X), folds, recipe.HEAT_EFFORT, lambda done: progress(0.2 * done)
            )
            for split in splits:
                draws, scored = self._held_out(heat, rows.x, split, folds)
                picks = greedy_picks(draws, rows.y[split, scored], settings.finalists)
                finalists[split] = tuple(field[pick] for pick in picks)
        folds = self.folds[0].count
        self.network = self._train(rows, finalists, folds, 1, lambda done: progress(0.2 + 0.8 * done))
        self.blends = []
        for split, targets in enumerate(as_columns(y)):
            draws, scored = self._held_out(self.network, rows.x, split, folds)
            atoms = [find_atoms(column) if settings.atoms else np.empty(0) for column in targets.T]
            self.blends.append(
                Blend.choose(draws, targets[scored], atoms, *self._y_units(split), settings.calibrate)
            )

    def predict(self, split: int, X: np.ndarray) -> Samples | JointSamples:
        network, blend = self._of_split(self.network, split), self.blends[split]
        check_trained(network)
        # The folds' disagreement already supplies part of the spread that one fold's networks lack.
        return blend.distribution(_draw(network, self._inputs(X, split)), blend.stretch**0.5)

    def out_of_fold(self, split: int, X: np.ndarray, rows: np.ndarray) -> Samples | JointSamples:
        folds, blend = self.folds[split], self.blends[split]
        draws = _draw_by_fold(
            self._of_split(self.network, split), self._inputs(X, split), folds.of_row[rows], folds.count
        )
        return blend.distribution(draws, blend.stretch)

    def state(self) -> dict[str, np.ndarray]:
        state = {"seeds": np.array(self.seeds), "rows": np.array([self.rows])} | self.units.state()
        for split, blend in enumerate(self.blends):
            state |= blend.state(f"blend{split}.")
        return state | network_state(self.network)

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self._start(Units.from_state(state), state["seeds"].tolist(), int(state["rows"][0]))
        splits = range(len(self.seeds))
        self.blends = [Blend.from_state(state, f"blend{split}.", *self._y_units(split)) for split in splits]
        count = len(self.seeds) * self.settings.finalists * self.folds[0].count
        self.network = self._build([recipe.CANDIDATES[0]] * count, range(count))
        restore_network(self.network, state)

    def _start(self, units: Units, seeds: Sequence[int], rows: int) -> None:
        self.units, self.seeds, self.rows = units, list(seeds), rows
        self.folds = [Folds(rows, self.settings.folds, seed) for seed in seeds]

    def _build(self, candidates: Sequence[recipe.Candidate], seeds: Sequence[int]) -> PlusNetwork:
        if not self.settings.embedding:
            candidates = [candidate._replace(frequency=0) for candidate in candidates]
        sizes = self.units.x_mean.shape[-1], self.units.y_mean.shape[-1], recipe.widths(self.rows)
        return PlusNetwork(Noise.seeded(seeds, "initial weights"), candidates, *sizes, self.settings.muon).to(
            self.device
        )

    def _train(
        self,
        rows: Rows,
        fields: Sequence[Sequence[recipe.Candidate]],
        folds: int,
        effort: float,
        progress: Progress,
    ) -> PlusNetwork:
        """Train each split's candidates on its first `folds` folds."""
        entries = list(np.ndindex(len(fields), len(fields[0]), folds))
        per_split = len(entries) // len(fields)
        seeds = np.ravel(
            [generator(seed, f"stage {effort}").integers(2**32, size=per_split) for seed in self.seeds]
        )
        network = self._build([fields[split][place] for split, place, _ in entries], seeds.tolist())
        schedule = recipe.schedule(
            len(self.folds[0].fitted(0)), effort * self.settings.effort, self.settings.muon
        )
        at_once = max(1, _VALUES_AT_ONCE[rows.x.device.type] // rows.x[0].numel())
        if rows.x.is_cpu:  # one split's networks repay a step's overhead, and still fit in cache
            at_once = min(at_once, per_split)
        for start in range(0, len(entries), at_once):
            group = range(start, min(start + at_once, len(entries)))
            splits, _, inner = np.array(entries[start : group.stop]).T

            def report(done: float, group: range = group) -> None:
                progress((group.start + done * len(group)) / len(entries))

            picks = [
                np.stack([which(self.folds[split], fold) for split, fold in zip(splits, inner, strict=True)])
                for which in (Folds.fitted, Folds.scored)
            ]
            fitted, scored = (
                Rows(rows.x[splits[:, None], pick], rows.y[splits[:, None], pick]) for pick in picks
            )
            stack = network.select(group)
            train(stack, fitted, scored, schedule, seeds[group].tolist(), report)
            network.assign(group, stack, range(len(group)))
        return network

    def _held_out(self, network: PlusNetwork, x: Tensor, split: int, folds: int) -> tuple[Draws, np.ndarray]:
        """Each candidate's out-of-fold draws for some of a split's rows, and those rows."""
        scored = [self.folds[split].scored(fold) for fold in range(folds)]
        rows, fold_of_row = np.concatenate(scored), np.arange(folds).repeat(len(scored[0]))
        return _draw_by_fold(self._of_split(network, split), x[split, rows], fold_of_row, folds), rows

    def _of_split(self, network: PlusNetwork, split: int) -> PlusNetwork:
        count = len(network.rates) // len(self.seeds)
        return network.select(range(split * count, (split + 1) * count))

    def _inputs(self, X: np.ndarray, split: int | slice = slice(None)) -> Tensor:
        return torch.tensor(soft_clip(self.units.features(X, split)), dtype=torch.float32, device=self.device)

    def _y_units(self, split: int) -> tuple[np.ndarray, np.ndarray]:
        return self.units.y_mean[split, 0], self.units.y_sd[split, 0]


@torch.no_grad()
def _draw(network: PlusNetwork, x: Tensor) -> Draws:
    """Every network's draws for x [N, F]."""
    count = len(network.rates)

    def of_rows(x: Tensor) -> Tensor:
        values, shares = network.on_grid(x.expand(count, -1, -1), DRAWS)
        return torch.cat([values, shares[..., None]], -1).transpose(0, 1)

    both = in_chunks(of_rows, x, row_size=count * DRAWS * network.targets).transpose(0, 1)
    return Draws(both[..., :-1], both[..., -1])


def _draw_by_fold(network: PlusNetwork, x: Tensor, fold_of_row: np.ndarray, folds: int) -> Draws:
    """Each candidate's draws for x [N, F], each row's from its own fold's network."""
    stacks = {fold: network.select(range(fold, len(network.rates), folds)) for fold in np.unique(fold_of_row)}
    parts = [_draw(stack, x[fold_of_row == fold]) for fold, stack in stacks.items()]
    back = fold_of_row.argsort(stable=True).argsort()
    return Draws(*(torch.cat(part, 1)[:, back] for part in zip(*parts, strict=True)))
