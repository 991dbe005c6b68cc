"""Extra trees (Geurts et al., 2006). A forecast is the training targets that share a row's leaves."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from sklearn.tree import ExtraTreeRegressor

from sfumato.acceleration import accelerated
from sfumato.joint import samples_forecast
from sfumato.methods.base import Progress
from sfumato.methods.cross_validated import Arrays, CrossValidated, Forecast, by_label
from sfumato.methods.plus.warp import fit_warps, warped
from sfumato.methods.pool.residuals import LearnerSettings
from sfumato.scoring import sample_score
from sfumato.training.noise import generator

TREES = 20  # for each fold
MAX_ROWS = 10_000  # of a tree
LEAF_SIZES = (1, 3, 6, 12, 25, 50, 100, 200)
POINTS = 200  # of a forecast


class Trees(NamedTuple):
    """Nodes are numbered depth first, so a left child follows its parent, and a node's rows lie together."""

    roots: np.ndarray  # [T]
    features: np.ndarray  # [nodes]; negative in a leaf
    thresholds: np.ndarray  # [nodes]
    rights: np.ndarray  # [nodes]
    middles: np.ndarray  # [nodes]: where the right child's rows start, among its tree's
    rows: np.ndarray  # [T, R], in the order of their leaves

    @classmethod
    def of(cls, trees: Sequence[Any], X: np.ndarray, rows: Sequence[np.ndarray]) -> Self:
        """From scikit-learn's trees, each filled with its own of the rows of X."""
        roots, parts, orders = np.cumsum([0, *(tree.node_count for tree in trees)])[:-1], [], []
        for tree, root, own in zip(trees, roots, rows, strict=True):
            leaves = tree.apply(X[own])
            order = leaves.argsort(stable=True)
            middles = np.searchsorted(leaves[order], tree.children_right)
            parts.append((tree.feature, tree.threshold, root + tree.children_right, middles))
            orders.append(own[order])
        features, thresholds, rights, middles = map(np.concatenate, zip(*parts, strict=True))
        whole = [part.astype(np.int32) for part in (roots, features, rights, middles, np.stack(orders))]
        return cls._make([*whole[:2], thresholds.astype(np.float32), *whole[2:]])


@accelerated("forest:leaf_ranges", when=lambda *args: True)
def leaf_ranges(trees: Trees, X: np.ndarray, size: int) -> np.ndarray:
    """[N, T, 2]: the start and end, among each tree's rows, of the first node with at most `size` of them."""
    nodes = np.tile(trees.roots, (len(X), 1))
    starts, ends = np.zeros_like(nodes), np.full_like(nodes, trees.rows.shape[1])
    while (going := (trees.features[nodes] >= 0) & (ends - starts > size)).any():
        left = np.take_along_axis(X, trees.features[nodes].clip(0), 1) <= trees.thresholds[nodes]
        starts = np.where(going & ~left, trees.middles[nodes], starts)
        ends = np.where(going & left, trees.middles[nodes], ends)
        nodes = np.where(going, np.where(left, nodes + 1, trees.rights[nodes]), nodes)
    return np.stack([starts, ends], -1)


class Forest(CrossValidated):
    """Each fold grows its trees fully, and held-out scores choose where they end. Then all rows fill them."""

    defaults = LearnerSettings()

    def learn(self, X: np.ndarray, y: np.ndarray, progress: Progress) -> None:
        x, standard, folds = self._inputs(X), self.units.targets(y[None])[0], self.folds
        self.y, random = y, generator(self.seed, "forest")
        # Rounded, so that the last digits, which depend on the units, break no tie between splits.
        targets = warped(standard, fit_warps(standard)).astype(np.float32)
        count = math.ceil(TREES * 5 / folds.needed * np.clip(self.settings.effort, 0.2, 9) ** 0.5)
        share = min(1.0, max(0.33, 8 / x.shape[1]))  # of the features, for each split
        trees, self.fold_trees, fillings = [], [], []
        for fold in range(folds.needed):
            fitted, own = np.unique(folds.fitted(fold)), []
            for _ in range(count):
                own.append(self.structure.evenly(random.permutation(fitted), min(len(fitted), MAX_ROWS)))
                tree = ExtraTreeRegressor(max_features=share, random_state=random.integers(2**31))
                trees.append(tree.fit(x[own[-1]], targets[own[-1]], check_input=False).tree_)
                progress(len(trees) / (count * folds.needed))
            self.fold_trees.append(Trees.of(trees[-count:], x, own))
            fillings += own
        scored = folds.all_scored()
        scores = []
        for self.size in LEAF_SIZES:
            points = torch.from_numpy(standard[self._held_out_picks(x[scored], scored)])
            scores.append(sample_score(points[:, ::2], torch.from_numpy(standard[scored])).mean().item())
        self.size = LEAF_SIZES[np.argmin(scores)]
        if len(x) <= MAX_ROWS and self.structure.weights is None:
            fillings = [np.arange(len(x))] * len(trees)
        self.trees = Trees.of(trees, x, [np.resize(rows, max(map(len, fillings))) for rows in fillings])

    def forecast(self, X: np.ndarray, rows: np.ndarray | None = None) -> Forecast:
        x = self._inputs(X)
        picks = self._picks(self.trees, x) if rows is None else self._held_out_picks(x, rows)
        return samples_forecast(torch.from_numpy(self.y[picks]), None).rescaled(0, 1)

    def arrays(self) -> Arrays:
        return self.trees._asdict() | {"y": self.y, "size": np.array([self.size])}

    def load(self, arrays: Arrays) -> None:
        self.trees, self.y, self.size = (
            Trees(*map(arrays.__getitem__, Trees._fields)),
            arrays["y"],
            int(arrays["size"][0]),
        )

    def _inputs(self, X: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self.units.features(X, 0), np.float32)

    def _held_out_picks(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return by_label(self.folds.of_row[rows], lambda fold, own: self._picks(self.fold_trees[fold], x[own]))

    def _picks(self, trees: Trees, x: np.ndarray) -> np.ndarray:
        """Training rows [N, POINTS], spread evenly over the trees and over each one's leaf."""
        tree, level = np.arange(POINTS) % len(trees.roots), (np.arange(POINTS) + 0.5) / POINTS
        starts, ends = leaf_ranges(trees, x, self.size)[:, tree].transpose(2, 0, 1)
        return trees.rows[
            tree, (starts + level * (ends - starts)).astype(int).clip(max=trees.rows.shape[1] - 1)
        ]
