"""A reference SweepBackend in NumPy, which states the contract for all backends."""

import numpy as np

from thetalink._sweep.sweep import BlockResult


def compute_cluster_distances(D, clusters):
    """Return the square matrix of linkage distances, given that of the rows."""
    method, offsets, members, weights, sizes, variances = clusters[:6]
    terms = D[np.ix_(members, members)]
    reduction = {"single": np.minimum, "complete": np.maximum}.get(method, np.add)
    if reduction is np.add:
        terms = terms ** (2 if method == "ward" else 1) * np.outer(weights, weights)
    distances = reduction.reduceat(reduction.reduceat(terms, offsets[:-1], axis=1), offsets[:-1])
    if method == "ward":
        factors = 2 * np.outer(sizes, sizes) / np.add.outer(sizes, sizes)
        distances = np.sqrt(factors * (distances - np.add.outer(variances, variances)).clip(0))
    np.fill_diagonal(distances, np.inf)
    return distances


class NumpyBackend:
    """Computes each sweep as one block, from the square matrix `D` of the rows' distances."""

    def __init__(self, D):
        self.D = D

    def partition(self, sweep):
        return sweep.create_partition(np.array([0, sweep.clusters.n_clusters]), 1)

    def compute_neighbors(self, sweep, partition):
        """List i gets every j with d(i, j) < bounds[i], where the bound is low enough to fit."""
        sample_block, block = partition.pending
        yield sample_block, []
        distances = compute_cluster_distances(self.D, sweep.clusters)
        n = len(distances)
        lengths = np.minimum(np.diff(sweep.lists.offsets) // 2, n - 1)
        bounds = np.minimum(sweep.lists.bounds, np.sort(distances)[np.arange(n), lengths])
        is_listed = distances < bounds[:, None]
        arrays = bounds, is_listed.sum(axis=1), is_listed.nonzero()[1], distances[is_listed]
        yield block, [BlockResult((0, n), arrays)]

    def compute_distances(self, sweep, partition):
        distances = compute_cluster_distances(self.D, sweep.clusters)
        for block in partition.pending:
            rows, columns = np.ogrid[slice(*block[:2]), slice(*block[2:])]
            yield block, [BlockResult(block, (distances[rows, columns][rows < columns],))]
