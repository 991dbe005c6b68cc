"""Small moves on arrays of vectors, shared by the kernels."""

import numpy as np

from sfumato.kernels.simd import (
    LANES,
    Vec,
    helper,
    inline,
    lane_numbers,
    load,
    store,
    to_float,
    transposed,
)


@inline
def padded(count: int) -> int:
    """`count` rounded up to whole vectors."""
    return -(-count // LANES) * LANES


@inline
def inside(start: int, count: int) -> Vec:
    """Which lanes of the vector at `start` lie before `count`."""
    return to_float(lane_numbers()) < count - start


@inline
def add_to(array: np.ndarray, index: tuple, vector: Vec) -> None:
    store(array, index, load(array, index) + vector)


@helper
def scratch(rows: int, columns: int) -> np.ndarray:
    """float32 zeros that start on a cache line: a vector that straddles two costs double."""
    memory = np.zeros(rows * columns + LANES, np.float32)
    start = -(memory.ctypes.data // 4) % LANES
    return memory[start : start + rows * columns].reshape(rows, columns)


@helper
def transpose(source: np.ndarray, target: np.ndarray, block: np.ndarray) -> None:
    """target = source.T, cut or padded with zeros to fit. `block` is scratch, [LANES, LANES]."""
    rows, columns = min(source.shape[0], target.shape[1]), min(source.shape[1], target.shape[0])
    for row in range(0, rows, LANES):
        for column in range(0, columns, LANES):
            for i in range(LANES):
                within = row + i < rows
                store(block, (i,), load(source, (row + i, column) if within else (0, source.shape[1])))
            transposed(block)
            for i in range(min(LANES, columns - column)):
                store(target, (column + i, row), load(block, (i,)))
