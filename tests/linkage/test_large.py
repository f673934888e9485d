"""Sizes at which 32-bit products overflow. Run with `-m large`; they need 10 GB."""

import numpy as np
import pytest
from samples import make_sample
from scipy.spatial.distance import cdist
from spot_check import verify_sampled_merges

import thetalink as tl

pytestmark = [pytest.mark.large, pytest.mark.parametrize("n_rows", [46_342, 65_537])]


def test_condensed_matrix_and_its_linkage(n_rows):
    X = make_sample("clustered", n_rows, 128, 20)
    distances = tl.pdist(X, "jaccard", dtype="f4")
    for row in (0, n_rows // 2, n_rows - 300, n_rows - 2):
        start = row * (2 * n_rows - row - 1) // 2
        expected = cdist(X[row : row + 1], X[row + 1 :], "jaccard")[0].astype("f4")
        assert np.array_equal(distances[start : start + len(expected)], expected)
    for method in ("single", "complete"):
        from_bits = tl.linkage(X, method, "jaccard", algorithm="chain", max_memory="15GB")
        from_matrix = tl.linkage(distances, method, algorithm="chain", max_memory="15GB")
        assert np.array_equal(from_bits.astype("f4"), from_matrix)


@pytest.mark.parametrize("algorithm", ["chain", "heap"])
@pytest.mark.parametrize("method", ["average", "ward"])
def test_linkage_of_bits(n_rows, method, algorithm):
    X = make_sample("clustered", n_rows, 128, 20)
    Z = tl.linkage(X, method, "jaccard", algorithm=algorithm, max_memory="15GB")
    assert tl.last_run().store == ("rows" if algorithm == "chain" else "neighbours")
    assert verify_sampled_merges(np.packbits(X, axis=1), Z, method, n_samples=10).max_error < 1e-9
