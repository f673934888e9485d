"""Reference implementations of the methods that SciPy lacks, independent of the package.

A tree is a list of (lowest row of one cluster, lowest row of the other, distance, is_tied).
"""

import math
from fractions import Fraction
from itertools import combinations

import numpy as np
from oracles import update_distances
from scipy.spatial.distance import squareform

_RNG = np.random.default_rng(5)
POINTS = _RNG.normal(size=(120, 3)) + 4 * _RNG.integers(0, 2, (120, 3))
GRID = _RNG.integers(0, 7, (110, 2))


def get_lowest_rows(Z, n_merges=None):
    """Return the lowest row index in each of the two clusters of every merge in `Z`."""
    lowest, pairs = list(range(len(Z) + 1)), []
    for a, b in Z[:n_merges, :2].astype(int):
        pairs.append(tuple(sorted([lowest[a], lowest[b]])))
        lowest.append(pairs[-1][0])
    return pairs


def replay_merges(distances, method, pairs, beta=0.0):
    """Return (distance, minimum distance, is_tied) for each merge in `pairs`."""
    D = squareform(np.asarray(distances, float))
    np.fill_diagonal(D, np.inf)
    sizes, steps = np.ones(len(D)), []
    for x, y in pairs:
        h = D[x, y]
        steps.append((h, D.min(), np.count_nonzero(h * (1 + 1e-12) >= D) > 2))
        if method == "flexible":
            row = (1 - beta) * (D[x] + D[y]) / 2 + beta * h
        else:
            row = update_distances(method, D[x], D[y], h, sizes[x], sizes[y], sizes)
        row[[x, y]] = np.inf
        D[x] = D[:, x] = row
        D[y] = D[:, y] = np.inf
        sizes[x] += sizes[y]
    return steps


def replay_eml(points, pairs, penalty, n_dimensions):
    """Return each merge's criterion, the two lowest criteria, and the new sum of squares."""
    n, steps, sum_of_squares = len(points), [], 0.0
    means, sizes = np.array(points, float), np.ones(n)
    for x, y in pairs:
        active = np.flatnonzero(sizes)
        a, b = active[np.array(np.triu_indices(len(active), 1))]
        union_sizes = sizes[a] + sizes[b]
        increases = sizes[a] * sizes[b] / union_sizes * np.square(means[a] - means[b]).sum(axis=1)
        increases[increases < 1e-20] = 0
        entropy_terms = (
            union_sizes * np.log(union_sizes)
            - sizes[a] * np.log(sizes[a])
            - sizes[b] * np.log(sizes[b])
        )
        criteria = (
            n * n_dimensions * np.log1p(increases / (sum_of_squares or 1e-100))
            - penalty * entropy_terms
        )
        (index,) = np.flatnonzero((a == x) & (b == y))
        sum_of_squares += increases[index]
        steps.append((criteria[index], *np.sort(np.append(criteria, np.inf))[:2], sum_of_squares))
        means[x] = (sizes[x] * means[x] + sizes[y] * means[y]) / union_sizes[index]
        sizes[x], sizes[y] = union_sizes[index], 0
    return steps


def compute_inverse_densities(D, dim, k=None, radius=None):
    """Return the radii and exact 1 / density, up to a factor, for a square matrix of rationals."""
    radii = [radius if k is None else sorted(row)[k - 1] for row in D]
    counts = [sum(d <= r for d in row) for row, r in zip(D, radii, strict=True)]
    return radii, [Fraction(r) ** dim / m for r, m in zip(radii, counts, strict=True)]


def build_density_tree(D, radii, inverse_densities, mode=None, rows=None):
    edges = []
    for i, j in combinations(range(len(D)) if rows is None else rows, 2):
        if D[i][j] <= max(radii[i], radii[j]):
            endpoints = inverse_densities[i], inverse_densities[j]
            edges.append((sum(endpoints) / 2, max(endpoints), -j, -i))
    return run_kruskal([(-i, -j, value) for value, _, j, i in sorted(edges)], len(D), mode)


def run_kruskal(edges, n, mode):
    labels, tree = list(range(n)), []

    def get_cluster_pair(i, j, min_modal_size):
        is_allowed = min(labels.count(labels[i]), labels.count(labels[j])) < min_modal_size
        return (
            tuple(sorted([labels[i], labels[j]])) if is_allowed and labels[i] != labels[j] else None
        )

    for min_modal_size in (mode or math.inf, math.inf):
        for i, j, value in edges:
            if labels[i] != labels[j] and (merged_pair := get_cluster_pair(i, j, min_modal_size)):
                tied_pairs = {
                    get_cluster_pair(a, b, min_modal_size) for a, b, d in edges if d == value
                } - {None, merged_pair}
                tree.append((*merged_pair, value, bool(tied_pairs)))
                labels = [merged_pair[0] if label == merged_pair[1] else label for label in labels]
    return tree


def build_hybrid_tree(points, labels, mode=None):
    """Return the merges between the preliminary clusters given by `labels`."""
    n_dimensions = points.shape[1]
    clusters = [np.flatnonzero(labels == c) for c in np.unique(labels)]
    means = [points[rows].mean(axis=0) for rows in clusters]
    sum_of_squares = [np.square(points[r] - m).sum() for r, m in zip(clusters, means, strict=True)]
    squared_distances = [[np.square(a - b).sum() for a in means] for b in means]
    edges = []
    for k, m in combinations(range(len(clusters)), 2):
        if all(
            squared_distances[k][m] < squared_distances[k][j] + squared_distances[m][j]
            for j in range(len(clusters))
            if j not in (k, m)
        ):
            size = len(clusters[k]) + len(clusters[m])
            value = (
                sum_of_squares[k] + sum_of_squares[m] + size * squared_distances[k][m] / 4
            ) ** (n_dimensions / 2) / size ** (1 + n_dimensions / 2)
            edges.append((clusters[k][0], clusters[m][0], value))
    member_edges = [(rows[0], row, 0) for rows in clusters for row in rows[1:]]
    return run_kruskal(member_edges + sorted(edges, key=lambda e: e[2]), len(points), mode)[
        len(member_edges) :
    ]
