"""The k nearest rows seen so far, for each query."""

from dataclasses import dataclass

import numpy as np

from eegclf._core.arrays import Floats, Indices
from eegclf.distances._simd import compiled, inlined


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Both arrays are (n_queries, k). Each row is a heap with its worst neighbour first."""

    distances: Floats
    indices: Indices

    @classmethod
    def empty(cls, n_queries: int, k: int) -> "Neighbours":
        """Neighbours that any row will displace."""
        return cls(np.full((n_queries, k), np.inf), np.zeros((n_queries, k), np.intp))

    def of(self, queries: slice) -> "Neighbours":
        """A view of some queries' neighbours."""
        return Neighbours(self.distances[queries], self.indices[queries])

    def offer(self, queries: Indices, first_row: int, distances: Floats) -> None:
        """Consider the rows from `first_row` on, at `distances` (len(queries), n_rows)."""
        _offer_all(queries, first_row, distances, self.distances, self.indices)

    def offer_pairs(self, queries: Indices, rows: Indices, distances: Floats) -> None:
        """Consider each of `rows` for the query beside it, at the distance beside it."""
        _offer_pairs(queries, rows, distances, self.distances, self.indices)

    def in_order(self) -> tuple[Floats, Indices]:
        """Distances and indices, nearest first, and among equals the lowest index first."""
        order = np.lexsort((self.indices, self.distances))
        distances = np.take_along_axis(self.distances, order, axis=1)
        return distances, np.take_along_axis(self.indices, order, axis=1)


@compiled
def _offer_all(
    queries: Indices, first_row: int, offered: Floats, distances: Floats, indices: Indices
) -> None:
    for n in range(len(queries)):
        query = queries[n]
        worst = distances[query, 0]
        for row in range(offered.shape[1]):
            if offered[n, row] <= worst:
                offer(offered[n, row], first_row + row, distances[query], indices[query])
                worst = distances[query, 0]


@compiled
def _offer_pairs(
    queries: Indices, rows: Indices, offered: Floats, distances: Floats, indices: Indices
) -> None:
    for n in range(len(queries)):
        offer(offered[n], rows[n], distances[queries[n]], indices[queries[n]])


@inlined
def offer(distance: float, index: int, distances: Floats, indices: Indices) -> None:
    """Put a row into one query's heap, in place of the worst, if it is better."""
    if not _is_worse(distances[0], indices[0], distance, index):
        return
    slot = 0
    while 2 * slot + 1 < len(distances):
        child = 2 * slot + 1
        other = min(child + 1, len(distances) - 1)
        if _is_worse(distances[other], indices[other], distances[child], indices[child]):
            child = other
        if not _is_worse(distances[child], indices[child], distance, index):
            break
        distances[slot], indices[slot] = distances[child], indices[child]
        slot = child
    distances[slot], indices[slot] = distance, index


@inlined
def _is_worse(distance: float, index: int, other_distance: float, other_index: int) -> bool:
    return distance > other_distance or (distance == other_distance and index > other_index)
