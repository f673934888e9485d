"""The neighbor sweep with cluster bounds, checked against the unpruned sweep of all distances."""

from functools import cache

import numpy as np
import pytest
from bounded_jobs import run_bounded
from samples import make_sample
from scipy.spatial.distance import squareform

import thetalink as tl
from thetalink import _core
from thetalink._distance.inputs import Dataset, create_filled_source
from thetalink._runtime.context import execution_context
from thetalink._sweep.backend import run_sweep
from thetalink._sweep.backends.cpu import CpuBackend
from thetalink._sweep.clusters import ClusterSet
from thetalink._sweep.neighbor_lists import NeighborLists, NeighborSweep
from thetalink._sweep.tuning import SweepTuning

# One cluster exceeds a batch, and some exceed a query block or the members of one table.
SIZES = np.repeat([1100, 40, 17, 9, 8, 5, 3, 2, 1], [1, 3, 30, 60, 60, 150, 200, 200, 400])
OFFSETS = np.cumulative_sum(SIZES, include_initial=True)
N_ROWS, N_CLUSTERS = OFFSETS[-1], len(SIZES)


def make_families(rng, width, n_set, mutation_rate):
    """Return rows that resemble their cluster's prototype, which resembles a few others."""

    def mutate(X, rate):
        is_replaced = rng.random(X.shape) < rate
        return np.where(is_replaced, rng.random(X.shape) < X.mean(axis=1, keepdims=True), X)

    ancestors = rng.random((150, width)) < np.reshape(n_set, (-1, 1)) / width
    prototypes = mutate(ancestors[rng.integers(0, 150, N_CLUSTERS)], 2 * mutation_rate)
    return mutate(np.repeat(prototypes, SIZES, axis=0), mutation_rate)


@cache
def make_rows(kind):
    rng = np.random.default_rng(0)
    match kind:
        case "sparse":
            return make_families(rng, 1000, 30, 0.15)
        case "dense":
            return make_families(rng, 128, 64, 0.1)
        case "tied":
            return make_families(rng, 256, 3, 0.1)
        case "near-clonal":  # the bounds are tight, and nearly all features are complemented
            return np.hstack([np.ones((N_ROWS, 50), bool), make_families(rng, 300, 6, 0.01)])
        case "uneven":  # empty rows, and rows whose counts exceed 8 bits
            X = make_families(rng, 1024, rng.integers(1, 60, 150), 0.1)
            X[OFFSETS[[300, 900, 901]]] = False
            X[OFFSETS[500] : OFFSETS[502], :300] = True
            return X
    return make_sample(kind, N_ROWS, 512, 20)


def make_clusters(method, max_variance):
    rng = np.random.default_rng(1)
    weights = 2.0 ** rng.integers(0, 3 if method == "weighted" else 1, N_ROWS)
    weights /= np.repeat(np.add.reduceat(weights, OFFSETS[:-1]), SIZES)
    variances = (SIZES > 1) * rng.random(N_CLUSTERS) * max_variance
    members = np.arange(N_ROWS, dtype=np.int32)
    return ClusterSet(
        method, OFFSETS, members, weights, SIZES.astype(float), variances, max_index_bytes=10**8
    )


def assert_lists_match_matrix(kind, method, theta, kernel, threads):
    clusters, dataset = (
        make_clusters(method, 1e-6 if kind == "near-clonal" else 0.02),
        Dataset(tl.Bits(make_rows(kind)), "t_theta", theta, False),
    )
    with tl.use_kernel(kernel), execution_context(threads, None) as context:
        source = create_filled_source(context, dataset)
        condensed = np.empty(N_CLUSTERS * (N_CLUSTERS - 1) // 2)
        context.compute_distances(source, clusters, True, condensed)
        D = squareform(condensed)
        np.fill_diagonal(D, np.inf)
        # Each bound is the lowest that admits the third neighbor, unless many tie with that one.
        nearest = np.sort(D, axis=1)
        bounds = np.minimum(np.nextafter(nearest[:, 2], np.inf), nearest[:, 10])
        capacities = np.full(N_CLUSTERS, 24)
        buffer = np.empty(capacities.sum() * _core.NEIGHBOR_BYTES // 8)
        lists = NeighborLists.create_empty(capacities, buffer, bounds.copy())
        run_sweep(CpuBackend(context, SweepTuning()), NeighborSweep(source, clusters, lists))
    actual_bounds, counts, indices, distances = lists.pack_entries()
    actual = np.full_like(D, np.inf)
    actual[np.repeat(np.arange(N_CLUSTERS), counts), indices] = distances
    assert np.array_equal(actual, np.where(actual_bounds[:, None] > D, D, np.inf))
    assert np.array_equal(actual_bounds, bounds)
    assert len(indices) == np.isfinite(actual).sum() > N_CLUSTERS / 10


@pytest.mark.parametrize("method", ["complete", "average", "weighted", "ward"])
@pytest.mark.parametrize("kind", ["sparse", "dense", "tied", "near-clonal", "uneven", "baskets"])
def test_pruned_lists_have_unpruned_bytes(kind, method):
    for i, kernel in enumerate(tl.available_kernels()):
        assert_lists_match_matrix(kind, method, 1, kernel, 1 + 2 * i)


@pytest.mark.parametrize("method", ["complete", "average", "ward"])
@pytest.mark.parametrize("theta", [0.25, 0.5, 0.7, 2, 8])
@pytest.mark.parametrize("kind", ["sparse", "near-clonal"])
def test_bounds_hold_for_each_theta(kind, theta, method):
    assert_lists_match_matrix(kind, method, theta, tl.available_kernels()[0], 2)


@pytest.mark.parametrize("method", ["complete", "average", "weighted", "ward"])
def test_index_memory_does_not_change_the_tree(method, tmp_path):
    bits, options = tl.Bits(make_rows("sparse")), {"max_memory": "8MB", "metric": "jaccard"}
    expected = run_bounded(bits, method, plan_fields={"index_bytes": 0}, **options)
    assert expected.bounded_steps.count("neighbor_lists") > 1
    options |= {
        "plan_fields": {"index_bytes": 10**8},
        "tuning": SweepTuning(block_seconds=1e-3, min_block_members=1),
    }
    for checkpoint in None, tmp_path / "job":
        actual = run_bounded(bits, method, checkpoint=checkpoint, **options)
        assert np.array_equal(actual.linkage, expected.linkage)
