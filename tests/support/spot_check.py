"""Verification of sampled merges of a tree that is too large to replay, with NumPy and SciPy.

For each cluster of a sampled merge with at most MAX_CHECKED_SIZE rows, the Jaccard linkage distance
to every cluster active before that merge is recomputed from the bits. Its sibling must be the
nearest, at the recorded height. Ward's distance also needs each cluster's variance, which is
recomputed for the two merged clusters and taken from the tree's heights for the rest.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

CHUNK_ROWS = 20_000
MAX_CHECKED_SIZE = 400
MAX_VARIANCE_SIZE = 5000


class CheckResult(NamedTuple):
    n_checked: int
    max_error: float  # relative error of a height, or margin by which another cluster is nearer
    last_merge: int


def _iter_distances(X, popcounts, rows, columns=slice(None)):
    """Yield each of `rows` with its Jaccard distances to `columns`."""
    column_rows = X[columns] if not isinstance(columns, slice) else X
    for offset in range(0, len(rows), 16):
        batch = rows[offset : offset + 16]
        intersections = column_rows @ X[batch].T.toarray()
        for row, a in zip(batch, intersections.T, strict=True):
            unions = popcounts[columns] + popcounts[row] - a
            yield row, (unions - a) / np.maximum(unions, 1)


def _find_roots(Z, k):
    """Return the root of each node after `k` merges, and the depth of each leaf."""
    n = len(Z) + 1
    parents = np.arange(n + k)
    parents[Z[:k, :2].astype(int)] = np.arange(n, n + k)[:, None]
    depths = (parents != np.arange(n + k)).astype(int)
    while (parents != parents[parents]).any():
        depths, parents = depths + depths[parents], parents[parents]
    return parents, depths[:n]


def _compute_linkage_distances(X, popcounts, Z, k, method, cluster_id, sibling_id):
    """Return the distances from `cluster_id` to every cluster before merge `k` (Ward: squared)."""
    n = len(Z) + 1
    roots, depths = _find_roots(Z, k)
    labels, sizes = roots[:n], np.bincount(roots[:n], minlength=n + k)
    weights = 0.5**depths if method == "weighted" else 1 / sizes[labels]
    rows = _iter_distances(X, popcounts, np.flatnonzero(labels == cluster_id))
    if method in ("single", "complete"):
        reduction, identity = (np.minimum, np.inf) if method == "single" else (np.maximum, 0.0)
        reduced, result = np.full(n, identity), np.full(n + k, identity)
        for _, distances in rows:
            reduction(reduced, distances, out=reduced)
        reduction.at(result, labels, reduced)
    else:
        reduced = sum(weights[row] * d ** (2 if method == "ward" else 1) for row, d in rows)
        result = np.bincount(labels, weights * reduced, minlength=n + k)
    if method == "ward":
        sums_of_squares = np.bincount(roots[n:], Z[:k, 2] ** 2 / 2, minlength=n + k)
        variances = sums_of_squares / np.maximum(sizes, 1)
        for cluster in (cluster_id, sibling_id):
            if len(members := np.flatnonzero(labels == cluster)) <= MAX_VARIANCE_SIZE:
                total = sum(
                    (d**2).sum() for _, d in _iter_distances(X, popcounts, members, members)
                )
                variances[cluster] = total / len(members) ** 2 / 2
        size_factors = 2 * sizes[cluster_id] * sizes / (sizes[cluster_id] + sizes)
        result = size_factors * (result - variances[cluster_id] - variances)
    result[sizes == 0] = result[cluster_id] = np.inf
    return result


def verify_sampled_merges(packed, Z, method, n_samples=20, seed=0):
    """`packed` is uint8 rows or a sparse matrix. Sampling favors the last merges."""
    if isinstance(packed, np.ndarray):
        chunks = (
            np.unpackbits(packed[i : i + CHUNK_ROWS], axis=1)
            for i in range(0, len(packed), CHUNK_ROWS)
        )
        packed = vstack([csr_array(chunk) for chunk in chunks])
    X = csr_array(packed, dtype=np.float32)
    popcounts, n = X.sum(axis=1, dtype=np.float64), len(Z) + 1
    sizes = np.concatenate([np.ones(n), Z[:, 3]])[Z[:, :2].astype(int)]
    feasible = np.flatnonzero(sizes.min(axis=1) <= MAX_CHECKED_SIZE)
    weights = 1 / (len(feasible) - np.arange(len(feasible))) ** 0.85
    sampled = np.random.default_rng(seed).choice(
        feasible, n_samples, replace=False, p=weights / weights.sum()
    )
    max_error = 0.0
    for k in sampled:
        height = Z[k, 2] ** (2 if method == "ward" else 1)
        for side in np.flatnonzero(sizes[k] <= MAX_CHECKED_SIZE):
            cluster_id, sibling_id = int(Z[k, side]), int(Z[k, 1 - side])
            distances = _compute_linkage_distances(
                X, popcounts, Z, k, method, cluster_id, sibling_id
            )
            error = max(abs(distances[sibling_id] - height), height - distances.min())
            max_error = max(max_error, error / max(height, 1e-6))
    return CheckResult(len(sampled), max_error, int(sampled.max()))
