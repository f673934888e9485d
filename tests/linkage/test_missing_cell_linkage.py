"""Linkage of categorical rows and of bits with missing cells. Distance 0 is not transitive."""

import numpy as np
import pytest
from bounded_jobs import REDUCIBLE_METHODS, interrupt_job, run_bounded
from missing_cells import compute_pdist, make_rows
from oracles import METHODS, assert_closest_pairs
from plans import run_linkage
from scipy.cluster.hierarchy import linkage

import thetalink as tl
from thetalink._linkage.bounded.rounds import get_min_working_bytes
from thetalink._linkage.methods import Algorithm
from thetalink._linkage.plan import Store

# (kind of rows, metric, the formula of the reference)
METRICS = [
    ("categorical", "mismatches", "mismatches"),
    ("categorical", "hamming", "s_theta"),
    ("bits", "jaccard", "t_theta"),
    ("bits", "hamming", "s_theta"),
    ("bits", "simpson", "simpson"),
]


def make_case(seed):
    """Return rows, a metric and the reference distances. Over 512 rows are counted on tiles."""
    kind, metric, formula = METRICS[seed % 5]
    shape = [(150, 600), (600, 40), (540, 130)][seed % 3]
    cells, rows = make_rows(kind, *shape, [0, 0.01, 0.2, 0.6][seed % 4], seed)
    return rows, metric, compute_pdist(cells, formula)


def list_methods(methods, metric):
    return [m for m in methods if metric != "simpson" or m not in ("ward", "centroid", "median")]


@pytest.mark.parametrize("seed", range(20))
def test_keeps_scipys_bytes(kernel, seed):
    rows, metric, distances = make_case(seed)
    for method in list_methods(METHODS, metric):
        np.testing.assert_array_equal(tl.linkage(rows, method, metric), linkage(distances, method))
    for sqrt in (False, True):
        expected = linkage(np.sqrt(distances) if sqrt else distances, "single")
        for store in (Store.FRONTIER, Store.DENSE_PRIM):
            result = run_linkage(rows, "single", metric, sqrt=sqrt, store=store)
            np.testing.assert_array_equal(result.linkage, expected)


@pytest.mark.parametrize("seed", range(20))
def test_merges_closest_pairs_under_tiny_budget(seed):
    rows, metric, distances = make_case(seed)
    for method in list_methods(REDUCIBLE_METHODS, metric):
        trees = set()
        for threads, kernel in enumerate(tl.available_kernels(), 1):
            with tl.use_kernel(kernel):
                result = run_linkage(
                    rows, method, metric, threads=threads, **get_tiny_plan(len(rows))
                )
            trees.add(result.linkage.tobytes())
        assert len(trees) == 1
        assert_closest_pairs(result.linkage, distances, method)


def get_tiny_plan(n_rows):
    working_bytes = get_min_working_bytes(n_rows)
    return {
        "algorithm": Algorithm.BOUNDED,
        "store": Store.NEIGHBOR_LISTS,
        "working_bytes": working_bytes,
    }


def test_batch_of_unrelated_rows_among_clones():
    """The first rows have no close reference row, so their lists exceed the batch's buffer."""
    rng = np.random.default_rng(0)
    cells = rng.integers(1, 4, (4000, 1000), np.uint8)
    cells[600:] = np.where(rng.random((3400, 1000)) < 0.005, cells[600:], 1)
    rows = tl.Categorical(cells)
    expected = linkage(tl.pdist(rows), "single")
    actual = tl.linkage(rows, "single", algorithm="heap")
    np.testing.assert_array_equal(actual[:, 2], expected[:, 2])


@pytest.mark.parametrize("kind", ["bits", "categorical"])
@pytest.mark.parametrize(
    "options",
    [
        {"method": "flexible"},
        {"method": "diana"},
        {"method": "density", "n_neighbors": 300},
        {"method": "twostage", "n_neighbors": 300},
        {"method": "average", "squared": True},
        {"method": "average", "trim": 10, "n_neighbors": 300},
        {"method": "average", "until_k": 20},
    ],
)
def test_other_methods_equal_precomputed(kind, options):
    cells, rows = make_rows(kind, 520, 60, 0.1)
    expected = tl.linkage(compute_pdist(cells, "mismatches"), **options)
    np.testing.assert_array_equal(tl.linkage(rows, metric="mismatches", **options), expected)


def test_eml_takes_mismatches_as_squared_distances():
    cells, rows = make_rows("categorical", 80, 60, 0.1)
    expected = tl.linkage(np.sqrt(compute_pdist(cells, "mismatches")), "eml", dim=60)
    np.testing.assert_array_equal(tl.linkage(rows, "eml"), expected)


@pytest.mark.parametrize("kind", ["bits", "categorical"])
def test_canonical_ties_ignore_row_order(kind):
    _, rows = make_rows(kind, 200, 12, 0.3)
    shuffled = rows[np.random.default_rng(0).permutation(200)]
    first, second = (tl.linkage(y, "average", ties="canonical") for y in (rows, shuffled))
    np.testing.assert_array_equal(first[:, 2:], second[:, 2:])


@pytest.mark.parametrize("kind", ["bits", "categorical"])
def test_rejects_standardize(kind):
    with pytest.raises(ValueError, match="standardize"):
        tl.linkage(make_rows(kind, 20, 12, 0.3)[1], metric="hamming", standardize=True)


@pytest.mark.parametrize("kind", ["bits", "categorical"])
@pytest.mark.parametrize("method", ["single", "average"])
def test_checkpoint_resumes_only_the_same_cells(tmp_path, kind, method):
    cells, rows = make_rows(kind, 1200, 80, 0.1)
    path = tmp_path / "job.ckpt"
    interrupt_job(path, rows, method)
    cells.flat[np.flatnonzero(cells == 0)[-1]] = np.nan
    changed = tl.Bits(cells, missing="pairwise") if kind == "bits" else tl.Categorical(cells)
    with pytest.raises(ValueError, match="data"):
        run_bounded(changed, method, checkpoint=path)
    resumed = run_bounded(rows, method, checkpoint=path)
    np.testing.assert_array_equal(resumed.linkage, run_bounded(rows, method).linkage)
