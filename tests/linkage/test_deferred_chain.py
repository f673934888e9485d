"""The NN-chain that stores no rows for pairs gives SciPy's bytes, in less memory."""

import sys

import numpy as np
import pytest
from oracles import compute_scipy_pdist
from plans import run_linkage
from samples import KINDS, make_sample, measure_peak_memory
from scipy.cluster.hierarchy import linkage

import thetalink as tl

CHAIN_METHODS = ["complete", "average", "weighted", "ward"]


def assert_deferred_chain_equals_scipy(data, distances, *arguments, **options):
    for method in CHAIN_METHODS:
        result = run_linkage(data, method, *arguments, defer_pairs=True, **options)
        assert np.array_equal(result.linkage, linkage(distances, method)), method


@pytest.mark.parametrize("seed", range(96))
def test_equals_scipy_on_sparse_dense_tied_and_clonal_rows(seed):
    rng = np.random.default_rng(seed)
    n_rows = rng.choice([2, 3, 5, 47, 49, 130, 511, 513, 900])
    n_features = rng.choice([6, 12, 66, 167])
    X = make_sample(list(KINDS)[seed % len(KINDS)], n_rows, n_features, rng.integers(1, 90), seed)
    metric = ["jaccard", "hamming", "dice"][seed % 3]
    assert_deferred_chain_equals_scipy(X, compute_scipy_pdist(X, metric), metric)


@pytest.mark.parametrize("kind", ["clustered", "uniform", "giant", "baskets"])
@pytest.mark.parametrize("threads", [2, 5])
def test_equals_scipy_on_several_threads(kind, threads):
    bits = tl.Bits(make_sample(kind, 3000, 256, 20, threads))
    assert_deferred_chain_equals_scipy(bits, tl.pdist(bits), threads=threads)


@pytest.mark.parametrize("seed", range(30))
def test_member_radius_covers_rounding(seed):
    """Rounding can put a cluster nearer to an item than all of its members."""
    rng = np.random.default_rng(seed)
    n_rows = rng.integers(4, 200)
    groups = rng.integers(0, n_rows // 3, n_rows)
    first, second = np.triu_indices(n_rows, 1)
    near = 0.7 + np.spacing(0.7) * rng.integers(0, seed % 3 + 1, len(first))
    distances = np.where(groups[first] == groups[second], near, 0.8 + rng.random(len(first)))
    assert_deferred_chain_equals_scipy(distances, distances)


@pytest.mark.parametrize("scale", [1e-160, 1e-170, 1e-310])
def test_member_radius_covers_underflow(scale):
    distances = scale * np.random.default_rng(0).integers(1, 10**4, 60 * 59 // 2)
    assert_deferred_chain_equals_scipy(distances, distances)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_default_plan_reduces_peak_memory():
    bits = tl.Bits(make_sample("uniform", 12_000, 512, 30))
    stored_bytes, expected = measure_peak_memory(
        lambda: run_linkage(bits, "ward", defer_pairs=False).linkage
    )
    deferred_bytes, Z = measure_peak_memory(lambda: tl.linkage(bits, "ward"))
    assert np.array_equal(Z, expected)
    assert deferred_bytes < 0.6 * stored_bytes
