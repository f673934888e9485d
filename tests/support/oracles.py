"""Reference implementations of SciPy's linkage methods, independent of the package."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

METHODS = ["single", "complete", "average", "weighted", "ward", "centroid", "median"]
BOUNDED_METHODS = ["complete", "average", "weighted", "ward"]


def compute_scipy_pdist(X, metric):
    """Return SciPy's distances, with 0 in place of its NaN for two empty rows."""
    distances = pdist(X, metric)
    return np.nan_to_num(distances) if metric in ("dice", "sokalsneath") else distances


def update_distances(method, p, q, h, u, v, w):
    """Return the distances to the union of two clusters, in SciPy's order of operations.

    The clusters have sizes u and v, are h apart, and are p and q from the others, of sizes w.
    """
    if method == "single":
        return np.minimum(p, q)
    if method == "complete":
        return np.maximum(p, q)
    if method == "average":
        return (u * p + v * q) / (u + v)
    if method == "weighted":
        return 0.5 * (p + q)
    if method == "ward":
        t = 1 / (u + v + w)
        return np.sqrt((w + u) * t * p * p + (w + v) * t * q * q - w * t * h * h)
    if method == "centroid":
        return np.sqrt((u * p * p + v * q * q - u * v * h * h / (u + v)) / (u + v))
    return np.sqrt(0.5 * (p * p + q * q) - 0.25 * h * h)


class DistanceMatrix:
    """The distances between all clusters. A cluster's index is that of its lowest row."""

    def __init__(self, distances, method):
        self.D = squareform(np.asarray(distances, float))
        np.fill_diagonal(self.D, np.inf)
        self.method = method
        self.sizes = np.ones(len(self.D))
        self.min_distances = self.D.min(axis=1)

    def merge(self, x, y):
        D, sizes = self.D, self.sizes
        is_stale = (np.minimum(D[x], D[y]) <= self.min_distances) & (sizes > 0)
        row = update_distances(self.method, D[x], D[y], D[x, y], sizes[x], sizes[y], sizes)
        row[[x, y]] = np.inf
        D[x] = D[:, x] = row
        D[y] = D[:, y] = np.inf
        sizes[x], sizes[y] = sizes[x] + sizes[y], 0
        self.min_distances = np.minimum(self.min_distances, row)
        is_stale[[x, y]] = True
        self.min_distances[is_stale] = D[is_stale].min(axis=1)


def assert_closest_pairs(Z, distances, method, n_merges=None, rtol=1e-9):
    """Assert that each merge of `Z` joins a closest pair and has the right height and size.

    Return the minimum distance between the clusters that remain after `n_merges` merges.
    """
    matrix = DistanceMatrix(distances, method)
    n = len(matrix.D)
    assert Z.shape == (n - 1, 4)
    power = 2 if method == "ward" else 1
    indices = dict(enumerate(range(n)))
    for k, (a, b, height, size) in enumerate(Z[:n_merges]):
        assert a < b, f"merge {k} has cluster ids {a} >= {b}"
        assert {a, b} <= indices.keys(), f"merge {k} references an inactive cluster"
        x, y = sorted([indices.pop(a), indices.pop(b)])
        expected, minimum = matrix.D[x, y] ** power, matrix.min_distances.min() ** power
        tolerance = rtol * abs(expected)
        assert abs(height**power - expected) <= tolerance, (
            f"merge {k} has height {height**power}, expected {expected}"
        )
        assert expected <= minimum + tolerance, f"merge {k} is above the minimum distance {minimum}"
        matrix.merge(x, y)
        assert size == matrix.sizes[x], f"merge {k} has size {size}, expected {matrix.sizes[x]}"
        indices[n + k] = x
    return matrix.min_distances.min()


def compute_greedy_linkage(distances, method):
    """Repeatedly merge the closest pair. Ties are ordered by the higher index, then the lower."""
    matrix = DistanceMatrix(distances, method)
    n = len(matrix.D)
    ids, Z = list(range(n)), []
    for k in range(n - 1):
        height = matrix.D.min()
        y, x = np.argwhere(np.tril(height == matrix.D))[0]
        matrix.merge(x, y)
        Z.append([*sorted([ids[x], ids[y]]), height, matrix.sizes[x]])
        ids[x] = n + k
    return np.array(Z)
