"""Kernel for `methods.pool.forest`."""

import numpy as np

from sfumato.kernels.simd import kernel
from sfumato.methods.pool.forest import Trees


@kernel
def leaf_ranges(trees: Trees, X: np.ndarray, size: int) -> np.ndarray:
    """A tree at a time, which keeps it in cache. The conditions keep a damaged tree within its arrays."""
    out = np.empty((len(X), len(trees.roots), 2), np.int32)
    features, thresholds, rights, middles = trees.features, trees.thresholds, trees.rights, trees.middles
    nodes = min(len(features), len(thresholds), len(rights), len(middles))
    for tree, root in enumerate(trees.roots):
        for row in range(len(X)):
            node, start, end = root, 0, trees.rows.shape[1]
            while 0 <= node < nodes and 0 <= features[node] < X.shape[1] and end - start > size:
                if X[row, features[node]] <= thresholds[node]:
                    node, end = node + 1, middles[node]
                else:
                    node, start = max(rights[node], node + 1), middles[node]
            out[row, tree, 0], out[row, tree, 1] = start, end
    return out
