"""Kouici and Khelladi's theorems on the T family, which must also hold in floating point."""

from itertools import pairwise

import numpy as np
import pytest
from samples import make_sample
from scipy.stats import rankdata

import thetalink as tl

THETAS = [1 / 8, 1 / 4, 0.3, 1 / 2, 0.7, 1, 2, 3, 7, 100]
pytestmark = pytest.mark.parametrize("kind", ["clustered", "baskets", "nested", "with_empty_rows"])


def test_theorem_1_distances_are_monotonic_in_theta(kind):
    X = make_sample(kind, 300, 90, 30)
    for low, high in pairwise(tl.pdist(X, theta=theta) for theta in THETAS):
        assert (low <= high).all()


def test_theorem_3_pair_ranks_are_independent_of_theta(kind):
    X = make_sample(kind, 300, 90, 30)
    for a, b in pairwise(rankdata(tl.pdist(X, theta=theta)) for theta in THETAS):
        assert np.array_equal(a, b)


@pytest.mark.parametrize("algorithm", ["chain", "heap"])
@pytest.mark.parametrize("method", ["single", "complete"])
def test_theorems_4_to_7_same_hierarchy_with_increasing_heights(kind, method, algorithm):
    X = make_sample(kind, 600, 90, 30)
    for low, high in pairwise(tl.linkage(X, method, theta=t, algorithm=algorithm) for t in THETAS):
        assert np.array_equal(low[:, [0, 1, 3]], high[:, [0, 1, 3]])
        is_interior = (low[:, 2] > 0) & (low[:, 2] < 1)
        assert (low[is_interior, 2] < high[is_interior, 2]).all()
        assert np.array_equal(low[~is_interior, 2], high[~is_interior, 2])
