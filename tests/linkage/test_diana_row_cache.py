"""DIANA on tied data whose successive splinter groups take nearly their whole cluster."""

import numpy as np
import pytest
from scipy.spatial.distance import squareform

from thetalink._distance.precomputed import create_condensed_source
from thetalink._runtime.context import execution_context

N_ITEMS = 310


def make_hub_distances(seed):
    """Return integer distances for which an outlier, then a hub, then most other items move."""
    rng = np.random.default_rng(seed)
    n_pairs = N_ITEMS * (N_ITEMS - 1) // 2
    matrix = squareform(8.0 - (rng.random(n_pairs) < 0.3 / N_ITEMS))
    outlier, hub = rng.choice(N_ITEMS, 2, replace=False)
    matrix[outlier] = matrix[:, outlier] = 9
    matrix[hub] = matrix[:, hub] = rng.integers(2, 5, N_ITEMS)
    matrix[outlier, hub] = matrix[hub, outlier] = 1
    return squareform(matrix, checks=False)


def select_splinter_group(matrix):
    """Return the mask of the splinter group. Sums of integer distances are exact."""
    totals = matrix.sum(axis=1)
    is_splinter, splinter_sums = np.zeros(len(matrix), bool), np.zeros(len(matrix))
    item = totals.argmax()
    for n_splinter in range(1, len(matrix)):
        is_splinter[item] = True
        splinter_sums += matrix[item]
        n_others = max(len(matrix) - n_splinter - 1, 1)
        losses = splinter_sums / n_splinter - (totals - splinter_sums) / n_others
        losses[is_splinter] = np.inf
        tied = np.flatnonzero(losses < losses.min() + 1e-11)
        has_many_ties = len(tied) * len(matrix) > 16_384  # the rule in docs/methods.md
        item = tied[0] if has_many_ties else losses.argmin()
        if losses[item] >= 0:
            break
    return is_splinter


def run_plain_diana(matrix):
    """Return the set of clusters, and the largest number of successive large splinter groups."""
    clusters, stack, max_run_length = set(), [(np.arange(len(matrix)), 0)], 0
    while stack:
        items, run_length = stack.pop()
        max_run_length = max(max_run_length, run_length)
        if len(items) > 1:
            clusters.add(frozenset(items.tolist()))
            mask = select_splinter_group(matrix[np.ix_(items, items)])
            is_large = mask.sum() >= max(0.9 * len(items), 256)
            stack += [(items[~mask], 0), (items[mask], (run_length + 1) * is_large)]
    return clusters, max_run_length


def run_core_diana(distances, n_cached_values, threads=1):
    """Return the splits as merges, children first."""
    merges = np.empty((N_ITEMS - 1, 4))
    source = create_condensed_source(distances, N_ITEMS)
    row_buffer = np.full(n_cached_values, np.nan) if n_cached_values else None
    with execution_context(threads, False) as context:
        context.run_linkage(source, "diana", "complete", merges, row_buffer=row_buffer)
    return merges


def list_clusters(merges):
    members = [frozenset([item]) for item in range(N_ITEMS)]
    for first, second in merges[:, :2].astype(int):
        cluster = members[first] | members[second]
        for item in cluster:
            members[item] = cluster
        yield cluster


@pytest.mark.parametrize("seed", range(2))
def test_splits_match_plain_algorithm_for_any_cache_size(seed):
    distances = make_hub_distances(seed)
    expected, max_run_length = run_plain_diana(squareform(distances))
    assert max_run_length >= 5  # the cache is read from the fourth split on
    uncached = run_core_diana(distances, 0)
    assert set(list_clusters(uncached)) == expected
    for n_cached_values, threads in (1, 1), (N_ITEMS**2 // 3, 1), (N_ITEMS**2, 1), (N_ITEMS**2, 3):
        np.testing.assert_array_equal(run_core_diana(distances, n_cached_values, threads), uncached)
