"""algorithm="heap": always a closest pair, with ties broken by the lowest rows."""

import numpy as np
import pytest
from bounded_jobs import run_bounded
from oracles import METHODS, assert_closest_pairs, compute_greedy_linkage, compute_scipy_pdist
from plans import run_linkage
from samples import KINDS, make_sample

import thetalink as tl
from thetalink._linkage.methods import Algorithm
from thetalink._linkage.plan import Store


def compute_expected_linkage(distances, method):
    expected = compute_greedy_linkage(distances, method)
    expected[:, 2] = np.maximum.accumulate(expected[:, 2])
    return expected


@pytest.mark.parametrize("method", METHODS[:5])
@pytest.mark.parametrize("kind", KINDS)
def test_heap_on_the_row_cache_follows_the_tie_rule(kind, method):
    X = make_sample(kind, 270, 24, 5)
    result = run_linkage(
        X, method, "dice", algorithm=Algorithm.HEAP, store=Store.ROW_CACHE, working_bytes=0
    )
    assert np.array_equal(
        result.linkage, compute_expected_linkage(compute_scipy_pdist(X, "dice"), method)
    )


@pytest.mark.parametrize("method", METHODS[:5])
@pytest.mark.parametrize("kind", KINDS)
def test_bounded_engine_follows_the_tie_rule_when_the_matrix_fits(kind, method):
    X = make_sample(kind, 100, 24, 5)
    distances = compute_scipy_pdist(X, "dice")
    expected = compute_expected_linkage(distances, method)
    for data, metric in (distances, "euclidean"), (X, "dice"):
        assert np.array_equal(tl.linkage(data, method, metric, algorithm="heap"), expected)
        assert tl.last_run()[:3] == ("heap", "rows", False)
        result = run_bounded(data, method, metric)
        assert result.bounded_steps == ("final_matrix",)
        assert np.array_equal(result.linkage, expected)


@pytest.mark.parametrize("method", METHODS)
def test_heap_merges_closest_pairs(method):
    X = make_sample("with_empty_rows", 2100, 70)
    Z = tl.linkage(X, method, "jaccard", algorithm="heap")
    assert_closest_pairs(Z, compute_scipy_pdist(X, "jaccard"), method, rtol=1e-13)
