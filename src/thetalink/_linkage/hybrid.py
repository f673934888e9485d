"""Wong's (1982) hybrid method: density linkage between preliminary k-means clusters."""

import numpy as np
lazy from scipy.sparse import csr_array

from thetalink import _core
from thetalink._data.arrays import Array
from thetalink._distance.metrics import EUCLIDEAN
from thetalink._distance.nearest import find_kth_nearest
from thetalink._distance.pairwise import cdist
from thetalink._linkage.density import merge_close_values, run_kruskal
from thetalink._runtime.context import progress_range
from thetalink._runtime.portable_math import exp, log

_MAX_CLUSTERS = 2000  # _find_adjacent_pairs takes cubic time
_MAX_ITERATIONS = 20


def link_hybrid(
    context: _core.CoreContext,
    points: Array,
    clusters: int | Array,
    n_dimensions: float,
    min_modal_size: int,
    out: Array,
) -> Array:
    """Write the merges to `out`, and return their tie flags.

    `clusters` is the number of k-means clusters, or a label for each row. The rows of each
    preliminary cluster merge first, at height 0.
    """
    n = len(points)
    n_clusters = clusters if isinstance(clusters, int) else len(np.unique(clusters))
    if n_clusters > (max_clusters := min(n, _MAX_CLUSTERS)):
        raise ValueError(
            f"hybrid= specifies {n_clusters:,} clusters; the maximum for {n:,} rows is "
            f"{max_clusters:,}"
        )
    labels = _run_k_means(context, points, clusters) if isinstance(clusters, int) else clusters
    _, representatives, labels = np.unique(labels, return_index=True, return_inverse=True)
    means, sizes = _compute_means(points, labels), np.bincount(labels)
    sums_of_squares = np.bincount(labels, np.square(points - means[labels]).sum(axis=1))
    squared_distances = cdist(means, means, "sqeuclidean", threads=context.threads)

    # The length of a link is the inverse of the density midway between two adjacent means.
    a, b = _find_adjacent_pairs(squared_distances)
    union_sizes = sizes[a] + sizes[b]
    variances = (sums_of_squares[a] + sums_of_squares[b]) / union_sizes + squared_distances[
        a, b
    ] / 4
    log_lengths = n_dimensions / 2 * log(variances) - log(union_sizes)
    log_lengths = merge_close_values(log_lengths, n_dimensions)
    min_log_length = log_lengths[np.isfinite(log_lengths)].min(initial=np.finfo(float).max)
    heights = exp((log_lengths - min_log_length) / n_dimensions)
    links = np.sort(representatives[np.column_stack([a, b])], axis=1)
    order = np.lexsort((-links[:, 0], -links[:, 1], log_lengths))

    members = np.flatnonzero(representatives[labels] != np.arange(n))
    member_links = np.column_stack([representatives[labels[members]], members])
    links = np.concatenate([member_links, links[order]])
    heights = np.concatenate([np.zeros(len(members)), heights[order]])
    return run_kruskal(context, links, heights, n, min_modal_size, out)


def _run_k_means(context: _core.CoreContext, points: Array, k: int) -> Array:
    """Return the labels from Lloyd's algorithm, started deterministically at evenly spaced rows."""
    n, n_features = points.shape
    means, labels = points[np.arange(k) * n // k], np.full(n, -1)
    for i in range(_MAX_ITERATIONS):
        operands = (points, None, n), (means, None, len(means))
        source = _core.Source("points", *operands, n_features, str(EUCLIDEAN.formula), 1.0, 0)
        with progress_range(context, i / _MAX_ITERATIONS, (i + 1) / _MAX_ITERATIONS):
            _, nearest_means = find_kth_nearest(context, source, 1)
        new_labels = np.unique(nearest_means, return_inverse=True)[1]  # drops empty clusters
        if np.array_equal(new_labels, labels):
            break
        labels, means = new_labels, _compute_means(points, new_labels)
    return labels


def _compute_means(points: Array, labels: Array) -> Array:
    membership = csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    return np.ascontiguousarray(membership @ points / np.bincount(labels)[:, None])


def _find_adjacent_pairs(squared_distances: Array) -> tuple[Array, ...]:
    """Return the Gabriel graph: the pairs with d²(a, b) < d²(a, c) + d²(c, b) for all c."""
    # An infinite distance excludes c = a, c = b, and any mean that coincides with either.
    nonzero = np.where(squared_distances == 0, np.inf, squared_distances)
    is_adjacent = np.zeros(nonzero.shape, bool)
    for a in range(len(nonzero)):
        is_adjacent[a, :a] = squared_distances[a, :a] < (nonzero[:a] + nonzero[a]).min(axis=1)
    return np.nonzero(is_adjacent)
