"""Flexible linkage and average linkage of squared distances, against reference implementations."""

import naive
import numpy as np
import pytest
from naive import POINTS, get_lowest_rows
from oracles import assert_closest_pairs
from samples import KINDS, make_sample
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

import thetalink as tl


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("beta", [-0.25, 0.4])
def test_flexible_joins_closest_pairs(kind, beta):
    X = make_sample(kind, 300, 70)
    Z = tl.linkage(X, "flexible", "jaccard", beta=beta)
    criteria, minima, _ = np.transpose(
        naive.replay_merges(pdist(X, "jaccard"), "flexible", get_lowest_rows(Z), beta)
    )
    np.testing.assert_allclose([criteria, minima], [Z[:, 2]] * 2, rtol=1e-11)


def test_flexible_on_bits_equals_flexible_on_distances():
    X = make_sample("clustered", 2500, 200)
    Z = tl.linkage(X, "flexible", "jaccard")
    assert np.array_equal(Z, tl.linkage(tl.pdist(X, "jaccard"), "flexible", beta=-0.25))


def test_mcquitty_and_zero_beta_equal_weighted():
    expected = hierarchy.linkage(POINTS, "weighted")
    assert np.array_equal(tl.linkage(POINTS, "mcquitty"), expected)
    np.testing.assert_allclose(tl.linkage(POINTS, "flexible", beta=0), expected, rtol=1e-14)


@pytest.mark.parametrize("kind", KINDS)
def test_squared_average_equals_scipy(kind):
    X = make_sample(kind, 900, 70)
    for y, metric, squared_distances in [
        (X, "jaccard", pdist(X, "jaccard") ** 2),
        (X, "euclidean", pdist(X, "sqeuclidean")),
        (pdist(X, "jaccard"), "jaccard", pdist(X, "jaccard") ** 2),
    ]:
        expected = hierarchy.linkage(squared_distances, "average")
        expected[:, 2] **= 0.5
        assert np.array_equal(tl.linkage(y, "average", metric, squared=True), expected)


def test_squared_average_on_neighbor_lists():
    X = make_sample("clustered", 2500, 200)
    Z = tl.linkage(X, "average", "jaccard", squared=True, max_memory="3MB", until_height=0.7)
    run_info = tl.last_run()
    assert run_info.store == "neighbours"
    assert 0.69 < Z[run_info.n_merges - 1, 2] <= 0.7 + 1e-12
    Z[:, 2] **= 2
    assert assert_closest_pairs(Z, pdist(X, "jaccard") ** 2, "average", run_info.n_merges) > 0.49
