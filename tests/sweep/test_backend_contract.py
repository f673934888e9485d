"""The CPU and Dask backends, checked against the reference backend in NumPy."""

import math
from contextlib import closing

import numpy as np
import pytest
from bounded_jobs import REDUCIBLE_METHODS
from numpy_backend import NumpyBackend, compute_cluster_distances
from oracles import assert_closest_pairs
from samples import make_sample
from scipy.spatial.distance import pdist, squareform

import thetalink as tl
from thetalink import _core
from thetalink._distance.duplicates import find_duplicate_representatives
from thetalink._distance.inputs import Dataset, create_filled_source
from thetalink._linkage.bounded.forest import Forest
from thetalink._linkage.bounded.limits import WorkLimits
from thetalink._linkage.bounded.rounds import BoundedEngine
from thetalink._linkage.early_stop import StopCriteria
from thetalink._runtime.context import execution_context
from thetalink._sweep.backend import run_sweep
from thetalink._sweep.backends.cpu import CpuBackend
from thetalink._sweep.clusters import ClusterSet
from thetalink._sweep.distances import DistanceSweep, RowSweep
from thetalink._sweep.neighbor_lists import NeighborLists, NeighborSweep
from thetalink._sweep.partition import find_boundaries, list_pair_blocks
from thetalink._sweep.tuning import SweepTuning

X = np.vstack([make_sample("giant", 200, 80), make_sample("duplicates", 400, 80)])
X = np.vstack([X, make_sample("clustered", 300, 80)])
D = squareform(pdist(X, "jaccard"))
SMALL_BLOCKS = SweepTuning(block_seconds=5e-6, min_block_members=1)


@pytest.fixture
def context():
    with execution_context(2, None) as context:
        yield context


@pytest.fixture
def source(context):
    return create_filled_source(context, Dataset(tl.Bits(X), "jaccard", None, False))


@pytest.fixture(params=["numpy", "cpu", "cpu in blocks", "dask"])
def backend(request, context, source):
    if request.param == "dask":
        client = request.getfixturevalue("client")
        from thetalink._sweep.backends.dask import DaskBackend

        with closing(DaskBackend(client, context, source, SMALL_BLOCKS)) as backend:
            yield backend
    elif request.param == "numpy":
        yield NumpyBackend(D)
    else:
        yield CpuBackend(context, SMALL_BLOCKS, split_sweeps=request.param == "cpu in blocks")


def run_engine(context, source, method, backend, limits):
    Z = np.empty((len(X) - 1, 4))
    stop = StopCriteria(math.inf, len(Z))
    engine = BoundedEngine(
        context, source, method, Z, stop=stop, working_bytes=200_000, limits=limits, backend=backend
    )
    assert engine.compute_merges() == len(Z)
    context.finalize_merges(_core.LABEL, Z, len(X))
    return Z, engine.steps


def make_clusters(context, source, method):
    """Return the clusters that remain after the first 700 merges of `method`."""
    Z = tl.linkage(X, method, "jaccard")
    forest = Forest(method, np.arange(len(X), dtype=np.int32), np.empty_like(Z))
    lowest_rows = list(range(len(X)))
    for first, second, height, _ in Z[:700]:
        first_row, second_row = sorted([lowest_rows[int(first)], lowest_rows[int(second)]])
        forest.add_merges(first_row, np.array([second_row]), height)
        lowest_rows.append(first_row)
    return forest.get_clusters(context, math.inf)


@pytest.mark.parametrize("method", REDUCIBLE_METHODS)
def test_engine_merges_closest_pairs_on_numpy_backend(context, source, method):
    assert (find_duplicate_representatives(source) != np.arange(len(X))).any()
    limits = WorkLimits(segment_pair_count=5e4, low_yield_fraction=0.2, max_neighbors_per_member=1)
    Z, steps = run_engine(context, source, method, NumpyBackend(D), limits)
    assert_closest_pairs(Z, squareform(D), method)
    assert steps[0] == ("boruvka" if method == "single" else "neighbor_lists")
    assert steps[-1] == "final_matrix"
    assert "chain_segment" in steps or method == "single"
    if method in ("single", "complete"):  # these have no rounding error
        expected, _ = run_engine(
            context, source, method, CpuBackend(context, SweepTuning()), limits
        )
        assert np.array_equal(Z, expected)


@pytest.mark.parametrize("max_bound", [np.inf, 0.6])
@pytest.mark.parametrize("method", [*REDUCIBLE_METHODS, "singletons"])
def test_lists_hold_each_neighbor_under_bound_once(context, source, backend, method, max_bound):
    if method == "singletons":
        rows = np.arange(len(X), dtype=np.int32)
        clusters = ClusterSet.from_members("ward", np.arange(len(X) + 1), rows, np.ones(len(X)))
    else:
        clusters = make_clusters(context, source, method)
    n = clusters.n_clusters
    lengths = 2 + np.arange(n) % 9
    buffer = np.empty(2 * lengths.sum() * _core.NEIGHBOR_BYTES // 8)
    lists = NeighborLists.create_empty(2 * lengths, buffer, np.full(n, max_bound))
    run_sweep(backend, NeighborSweep(source, clusters, lists))
    bounds, counts, indices, distances = lists.pack_entries()

    expected = compute_cluster_distances(D, clusters)
    rtol = 0 if method in ("single", "complete", "singletons") else 1e-9
    owners = np.repeat(np.arange(n), counts)
    entry_counts = np.zeros((n, n), int)
    np.add.at(entry_counts, (owners, indices), 1)
    assert entry_counts.max() == 1
    assert entry_counts[expected < bounds[:, None] * (1 - rtol)].all()
    assert (distances < bounds[owners]).all()
    np.testing.assert_allclose(distances, expected[owners, indices], rtol=rtol)
    # Without a sample, which takes more rows, each bound is the highest at which the list fits.
    expected_bounds = np.minimum(np.sort(expected)[np.arange(n), lengths], max_bound)
    np.testing.assert_allclose(bounds, expected_bounds, rtol=rtol)


@pytest.mark.parametrize("method", REDUCIBLE_METHODS)
def test_distances_match_reference(context, source, backend, method):
    clusters = make_clusters(context, source, method)
    expected, n = compute_cluster_distances(D, clusters), clusters.n_clusters
    matrix, rows = np.full(math.comb(n, 2), np.nan), np.full((3, n - 3), np.nan)
    run_sweep(backend, DistanceSweep(source, clusters, matrix))
    run_sweep(backend, RowSweep(source, clusters, rows))
    np.testing.assert_allclose(matrix, expected[np.triu_indices(n, 1)], rtol=1e-9)
    np.testing.assert_allclose(rows, expected[:3, 3:], rtol=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_blocks_contain_each_pair_once(seed):
    rng = np.random.default_rng(seed)
    member_counts = np.sort(rng.zipf(1.7, 80).clip(max=500))[::-1]
    offsets = np.cumulative_sum(member_counts, include_initial=True)
    boundaries = find_boundaries((offsets, rng.integers(1, 40)))
    block_counts = np.zeros((80, 80), int)
    for block in list_pair_blocks(boundaries, offsets, 1):
        block_counts[block.row_begin : block.row_end, block.column_begin : block.column_end] += 1
    assert (block_counts[np.triu_indices(80, 1)] == 1).all()
