"""EML linkage, against its definition and against Ward linkage."""

import naive
import numpy as np
import pytest
from naive import GRID, POINTS, get_lowest_rows
from samples import KINDS, make_sample
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

import thetalink as tl


@pytest.mark.parametrize("penalty", [0, 2, 30])
@pytest.mark.parametrize("name", ["points", "grid", "large_grid", *KINDS])
def test_eml_minimizes_criterion(name, penalty):
    large_grid = np.random.default_rng(0).integers(0, 40, (280, 2))
    X = (
        make_sample(name, 70, 12)
        if name in KINDS
        else {"points": POINTS, "grid": GRID}.get(name, large_grid)
    )
    tree = tl.cluster(X, "eml", "euclidean", penalty=penalty)
    steps = naive.replay_eml(X, get_lowest_rows(tree.linkage), penalty, X.shape[1])
    criteria, minima, second, sums_of_squares = np.transpose(steps)
    np.testing.assert_allclose(criteria, minima, rtol=1e-10, atol=1e-9)
    np.testing.assert_allclose(tree.linkage[:, 2], sums_of_squares, rtol=1e-10, atol=1e-12)
    assert np.array_equal(tree.history()["tie"], np.isclose(second, minima, 1e-11, 1e-10))


def test_eml_with_zero_penalty_equals_ward():
    X = np.random.default_rng(1).normal(size=(2500, 4))
    Z, ward = tl.linkage(X, "eml", penalty=0), hierarchy.linkage(X, "ward")
    assert np.array_equal(Z[:, [0, 1, 3]], ward[:, [0, 1, 3]])


def test_eml_uses_square_root_of_jaccard():
    X = make_sample("clustered", 200, 40)
    expected = tl.linkage(np.sqrt(pdist(X, "jaccard")), "eml", dim=40)
    assert np.array_equal(tl.linkage(X, "eml", "jaccard"), expected)
